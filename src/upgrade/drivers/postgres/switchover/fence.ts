import { randomBytes } from 'node:crypto';
import { DATABASES, type Server } from '../connection/server.js';
import { APPLICATION_NAME_PREFIX, literal } from '../connection/session.js';

// A superuser passes CONNECTION LIMIT 0, and ALLOW_CONNECTIONS would shut out replication and us. So each database is
// told to load a library that does not exist into every new session. That fails for all roles alike, with its name as
// the message. Only a superuser who overrides the setting gets in. One transaction sets it, and it outlasts a restart.

export const FENCE_LIBRARY = 'fenced by rollwright';

/** For each database, the token of its fence, or null. Every raising of the fence has another. */
export const FENCE_TOKENS = `select oid, datname as name, (
    select substring(setting from '^session_preload_libraries="?${FENCE_LIBRARY} ([0-9a-f]+)')
    from pg_db_role_setting, unnest(setconfig) setting
    where setdatabase = d.oid and setrole = 0 and starts_with(setting, 'session_preload_libraries=')
  ) as token
  from pg_database d where datallowconn and datname in (${DATABASES}) order by datname`;

export const CLIENT_SESSIONS = `select * from pg_stat_activity where backend_type = 'client backend' and state is distinct from 'starting'
  and datname in (${DATABASES}) and not starts_with(application_name, ${literal(APPLICATION_NAME_PREFIX)})`;

function inEachDatabase(change: string): string {
  return `do $$ declare name text; begin
    for name in ${DATABASES} loop execute format('alter database %I ', name) || ${literal(change)}; end loop;
  end $$`;
}

// A session that is starting may have read the settings before the fence, and shows only by its lock on the database.
// One that was told to end may still be committing, so this waits until they are gone.
const END_SESSIONS = `do $$ declare doomed int[]; begin
  doomed := array(select pid from pg_locks
    where locktype = 'object' and classid = 'pg_database'::regclass and mode = 'RowExclusiveLock' and pid <> pg_backend_pid());
  doomed := doomed || array(select pid from (${CLIENT_SESSIONS}) clients);
  perform pg_terminate_backend(pid) from unnest(doomed) pid;
  loop
    perform pg_stat_clear_snapshot();
    exit when not exists (select from pg_locks where pid = any(doomed)) and not exists (select from pg_stat_activity where pid = any(doomed));
    perform pg_sleep(0.001);
  end loop;
end $$`;

/** It is one message, so the server ends the sessions even if this process dies. Resolves to the token. */
export async function raiseFence({ control }: Server): Promise<string> {
  const token = randomBytes(6).toString('hex');
  await control.release();
  await control.rows(
    `begin; ${inEachDatabase(`set session_preload_libraries = '${FENCE_LIBRARY} ${token}'`)}; commit; ${END_SESSIONS}`,
  );
  return token;
}

export async function lowerFence({ control }: Server): Promise<void> {
  await control.rows(inEachDatabase('reset session_preload_libraries'));
  // Logins that have waited go on, and find no fence.
  await control.release();
}

export async function terminateClients({ control }: Server): Promise<number> {
  await control.release();
  return (await control.rows(`select pg_terminate_backend(pid) from (${CLIENT_SESSIONS}) clients`)).length;
}
