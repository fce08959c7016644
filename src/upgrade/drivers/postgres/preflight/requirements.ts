import { DATABASES, type Server } from '../connection/server.js';
import { FULL_NAME, USER_RELATIONS } from '../replication/ddl-guard.js';
import { SUPERUSER_CALLS } from '../replication/run-as-owner.js';

// What logical replication cannot carry. Each query gives one sentence for each case, with what cures it.

const tables = (sentence: string, condition: string) =>
  `select format('${sentence}', ${FULL_NAME}) from ${USER_RELATIONS} and c.relkind = 'r' and ${condition}`;

const IS_KEY = `indrelid = c.oid and indisvalid and indimmediate
  and case c.relreplident when 'd' then indisprimary when 'i' then indisreplident end`;

const IN_A_DATABASE = [
  tables(
    'the table %1$s has no replica identity; add a primary key, or run: ALTER TABLE %1$s REPLICA IDENTITY FULL',
    `c.relpersistence = 'p' and c.relreplident <> 'f' and not exists (select from pg_index where ${IS_KEY})`,
  ),
  tables(
    'the table %1$s has no key, and a column whose values cannot be compared; add a primary key, and run: ALTER TABLE %1$s REPLICA IDENTITY DEFAULT',
    `c.relreplident = 'f' and not exists (select from pg_index where indrelid = c.oid and indisprimary and indimmediate)
      and exists (select from pg_attribute where attrelid = c.oid and not attisdropped and atttypid::regtype::text ~ '^(json|xml|point|line|lseg|box|path|polygon|circle)(\\[\\])?$')`,
  ),
  tables(
    'the table %1$s has a generated column in its replica identity, which stops updates from 18 on; give it a primary key without one, and run: ALTER TABLE %1$s REPLICA IDENTITY DEFAULT',
    `exists (select from pg_attribute where attrelid = c.oid and attgenerated <> '' and not attisdropped and (c.relreplident = 'f'
      or exists (select from pg_index where ${IS_KEY} and attnum = any(indkey))))`,
  ),
  tables('the table %1$s is unlogged; drop it, or run: ALTER TABLE %1$s SET LOGGED', "c.relpersistence = 'u'"),
  `select format('the trigger %1$I would fire again on the copy; run: ALTER TABLE %2$s ENABLE TRIGGER %1$I', tgname, tgrelid::regclass)
    from pg_trigger where tgenabled in ('A', 'R')`,
  `select format('it holds %s large objects; move them to bytea columns, and run: SELECT lo_unlink(oid) FROM pg_largeobject_metadata', count(*))
    from pg_largeobject_metadata having count(*) > 0`,
  SUPERUSER_CALLS,
];

const LEFTOVERS = `select 'it has a schema or publication named rollwright; if an earlier upgrade left it, run: ' || case
    when to_regproc('rollwright.uninstall') is null then 'DROP SCHEMA rollwright CASCADE; DROP PUBLICATION rollwright'
    else 'CALL rollwright.uninstall()' end
  where to_regnamespace('rollwright') is not null or exists (select from pg_publication where pubname = 'rollwright')`;

const ON_THE_SERVER = [
  "select 'it is a standby; upgrade its primary' where pg_is_in_recovery()",
  `select format('the transaction %1$L is prepared; run in the database %2$I: COMMIT PREPARED %1$L', gid, database) from pg_prepared_xacts`,
  `select format('the replication slot %1$I would be left behind; stop its reader, and run: SELECT pg_drop_replication_slot(%1$L)', slot_name) from pg_replication_slots`,
  `select format('the standby at %s would be left behind; stop it first', client_addr) from pg_stat_replication
    where pid not in (select active_pid from pg_replication_slots where active)`,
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

/** Each side both publishes and subscribes, with one stream for each database that has tables, and one to copy with. */
export async function settingErrors(
  { control, where }: Server,
  streams: number,
  side: 'blue' | 'green',
): Promise<string[]> {
  const rows = await control.rows<Record<'name' | 'setting' | 'source', string>>(
    'select name, setting, source from pg_settings',
  );
  const settings = new Map(rows.map(({ name, setting }) => [name, setting]));
  const copiers = Math.max(Number(settings.get('max_sync_workers_per_subscription')), 1);
  const workers = Math.min(Number(settings.get('max_logical_replication_workers')), streams * (1 + copiers));
  const least = {
    max_logical_replication_workers: streams + 1,
    max_sync_workers_per_subscription: 1,
    max_worker_processes: streams + 2,
    max_replication_slots: Math.max(workers, streams + 1),
    max_wal_senders: Math.max(workers, streams + 1),
    max_active_replication_origins: Math.max(workers, streams + 1),
  };
  const wanted = [
    ...(settings.get('wal_level') === 'logical' ? [] : [['wal_level', 'logical']]),
    ...Object.entries(least).filter(([name, number]) => Number(settings.get(name) ?? number) < number),
  ];
  // Arguments would replace the start script of some images, such as Bitnami's. ALTER SYSTEM works with all.
  const cure = (name: string, value: string) => {
    if (side === 'green') return `give it ${name} = ${value} with --patch, where its arguments or files set that`;
    return rows.find((row) => row.name === name)?.source === 'command line'
      ? `make that "-c ${name}=${value}" where its command line is given, and restart it`
      : `run: ALTER SYSTEM SET ${name} = ${value}; and restart it`;
  };
  return wanted.map(
    ([name, value]) => `${where} has ${name} = ${settings.get(`${name}`)}; ${cure(`${name}`, `${value}`)}`,
  );
}
