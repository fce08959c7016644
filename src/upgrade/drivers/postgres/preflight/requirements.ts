import { DATABASES, type Server } from '../connection/server.js';
import { planTables } from '../replication/publications.js';
import { SUPERUSER_CALLS } from '../replication/run-as-owner.js';
import { LARGE_OBJECT_BYTES, pauseProblem } from '../switchover/unreplicated.js';

// What logical replication cannot carry. Each query gives one sentence for each case, with what cures it.

const IN_A_DATABASE = [
  `select format('the trigger %1$I would fire again on the copy; run: ALTER TABLE %2$s ENABLE TRIGGER %1$I', tgname, tgrelid::regclass)
    from pg_trigger where tgenabled in ('A', 'R')`,
  `select format('the event trigger %1$I would fire for what the upgrade creates; run: ALTER EVENT TRIGGER %1$I ENABLE', evtname)
    from pg_event_trigger where evtenabled in ('A', 'R') and not starts_with(evtname, 'rollwright_')`,
  SUPERUSER_CALLS,
];

const LEFTOVERS = `select 'it has a schema or publication named rollwright; if an earlier upgrade left it, run: ' || case
    when to_regproc('rollwright.uninstall') is null then 'DROP SCHEMA rollwright CASCADE; DROP PUBLICATION rollwright'
    else 'CALL rollwright.uninstall()' end
  where to_regnamespace('rollwright') is not null or exists (select from pg_publication where pubname = 'rollwright')`;

const ON_THE_SERVER = [
  `select format('the transaction %1$L is prepared; run in the database %2$I: COMMIT PREPARED %1$L', gid, database) from pg_prepared_xacts`,
  `select format('the replication slot %1$I would be left behind; stop its reader, and run: SELECT pg_drop_replication_slot(%1$L)', slot_name) from pg_replication_slots
    where slot_type = 'logical' or not active`,
  `select format('the subscription %1$I would write past the fence; run: DROP SUBSCRIPTION %1$I', subname) from pg_subscription`,
  `select format('the database %1$I takes no connections; drop it, or run: ALTER DATABASE %1$I ALLOW_CONNECTIONS true', datname) from (${DATABASES} and not datallowconn) closed`,
  `select format('a setting of session_preload_libraries would undo the fence; run: ALTER ROLE %s%s RESET session_preload_libraries',
      coalesce(nullif(setrole, 0)::regrole::text, 'ALL'), (select format(' IN DATABASE %I', datname) from pg_database where oid = setdatabase))
    from pg_db_role_setting, unnest(setconfig) setting where starts_with(setting, 'session_preload_libraries=')`,
  `select format('%s runs jobs that would write past the fence; take it out of shared_preload_libraries', library[1])
    from regexp_matches(current_setting('shared_preload_libraries'), '(pg_cron|timescaledb|pg_partman_bgw|citus)', 'g') library`,
  "select 'the role rollwright_link exists; if an earlier upgrade left it, run: DROP ROLE rollwright_link' from pg_roles where rolname = 'rollwright_link'",
  // Only a file in which no rule could match. Any other failure shows when green first logs in.
  `select 'pg_hba.conf does not admit the role that the sides log in as; add the line "host all rollwright_link all scram-sha-256" at its top, and run: SELECT pg_reload_conf()'
    where not exists (select from pg_hba_file_rules, unnest(user_name) name where type <> 'local' and auth_method in ('scram-sha-256', 'md5', 'password', 'trust')
      and address !~ '^(127\\.|::1$|localhost$)' and (name in ('all', 'rollwright_link') or starts_with(name, '/')))`,
];

const union = (queries: readonly string[]) => queries.map((query) => `(${query})`).join(' union all ');

/** `isUntouched`: we have not yet put anything of ours there. */
export async function databaseErrors(
  server: Server,
  databases: readonly string[],
  isUntouched: boolean,
): Promise<string[]> {
  const sql = union([...IN_A_DATABASE, ...(isUntouched ? [LEFTOVERS] : [])]);
  const found = await server.inEachDatabase(databases, async (session, name) =>
    (await session.column(sql)).map((text) => `in the database "${name}", ${text}`),
  );
  return found.flat();
}

export function serverErrors({ control }: Server): Promise<string[]> {
  return control.column(union(ON_THE_SERVER));
}

/** For what no stream can carry, and does not fit behind the fence either. */
export async function tableErrors(server: Server, databases: readonly string[], maxPause: number): Promise<string[]> {
  const errors: string[] = [];
  const found = await server.inEachDatabase(databases, async (session, database) => {
    const { bytes } = await session.row<{ bytes: number }>(`select ${LARGE_OBJECT_BYTES} as bytes`);
    const objects = { name: 'the large objects', bytes, cure: 'move the large objects to bytea columns' };
    const { behindFence, keylessRoots } = await planTables(session);
    for (const root of keylessRoots)
      errors.push(
        `in the database "${database}", ${root} is partitioned by the hash of an enum; give it a primary key, and logged partitions`,
      );
    return [...behindFence, objects].map((one) => ({ ...one, database }));
  });
  const all = found.flat().sort((a, b) => b.bytes - a.bytes);
  const problem = pauseProblem(
    all.reduce((sum, { bytes }) => sum + bytes, 0),
    maxPause,
  );
  const [largest] = all;
  if (problem && largest)
    errors.push(
      `no stream can carry ${largest.name} in the database "${largest.database}", so ${problem}. Or ${largest.cure}`,
    );
  return errors;
}
