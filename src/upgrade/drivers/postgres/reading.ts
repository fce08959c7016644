import { CLIENTS, FENCES } from './fence.js';
import { IS_GUARDED, RELATIONS } from './guard.js';
import { levelMark } from './level.js';
import type { Server } from './servers.js';
import type { Session } from './session.js';
import { LINK_ROLE, SUBSCRIPTION } from './streams.js';

/** In seconds. A switch ends every session, so it waits for one whose transaction has been writing for longer. */
const LONG = 2;

export interface DatabaseReading {
  name: string;
  /** Of its fence. */
  token: string | null;
  /** Materialized views count, since the marks of their refreshes need a stream. */
  tables: number;
  bytes: number;
  largeObjects: boolean;
  /** The marks that say for which fences of the other side it has everything. */
  levels: string[];
  subscription: { isRunning: boolean; tables: number; copied: number } | null;
}

export interface Reading {
  /** It changes only with the data directory. A restart forgets nothing. */
  identity: string;
  hasLinkRole: boolean;
  databases: DatabaseReading[];
  slots: { name: string; isLost: boolean; lag: number | null }[];
  longTransaction: { pid: number; user: string } | null;
}

export const namesOf = (databases: readonly DatabaseReading[]) => databases.map(({ name }) => name);

const SERVER = `select
  (select system_identifier::text from pg_control_system()) as identity,
  exists (select from pg_roles where rolname = '${LINK_ROLE}') as "hasLinkRole",
  (select coalesce(json_agg(fences), '[]') from (${FENCES}) fences) as databases,
  (select coalesce(json_agg(json_build_object('name', slot_name, 'isLost', wal_status = 'lost', 'lag', pg_current_wal_lsn() - write_lsn)), '[]')
    from pg_replication_slots left join pg_stat_replication on pid = active_pid) as slots,
  (select json_build_object('pid', pid, 'user', usename) from (${CLIENTS}) clients
    where backend_xid is not null and xact_start < now() - interval '${LONG} s' order by xact_start limit 1) as "longTransaction"`;

const database = (isHurried: boolean) => `select
  count(*)::int as tables, coalesce(sum(${isHurried ? 0 : 'pg_relation_size(c.oid)'}), 0)::float8 as bytes,
  exists (select from pg_largeobject_metadata) as "largeObjects",
  ${IS_GUARDED} as "isGuarded",
  (select json_build_object(
      'isRunning', exists (select from pg_stat_subscription s where subid = ours.oid and relid is null and s.pid is not null and latest_end_lsn is not null),
      'tables', (select count(*) from pg_subscription_rel where srsubid = ours.oid),
      'copied', (select count(*) from pg_subscription_rel where srsubid = ours.oid and srsubstate = 'r'))
    from (select oid from ${SUBSCRIPTION}) ours) as subscription
  from ${RELATIONS} and c.relkind in ('r', 'm')`;

type Inside = Omit<DatabaseReading, 'name' | 'token' | 'levels'>;

async function readInside(
  session: Session,
  isFenced: boolean,
  isHurried: boolean,
): Promise<Inside & { levels: string[] }> {
  const { isGuarded, ...inside } = await session.row<Inside & { isGuarded: boolean }>(database(isHurried));
  const marks = `select id from rollwright.marks where starts_with(id, '${levelMark('')}')`;
  return { ...inside, levels: isGuarded && isFenced ? await session.texts(marks) : [] };
}

export async function read(server: Server, isHurried: boolean): Promise<Reading> {
  const { databases, ...own } = await server.home.row<
    Omit<Reading, 'databases'> & { databases: Pick<DatabaseReading, 'name' | 'token'>[] }
  >(SERVER);
  const inside = async ({ name, token }: (typeof databases)[number]) => ({
    name,
    token,
    ...(await readInside(await server.in(name), token !== null, isHurried)),
  });
  return { ...own, databases: await Promise.all(databases.map(inside)) };
}
