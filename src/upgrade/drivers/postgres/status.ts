import { allDone } from '../../../base/all-done.js';
import { FREE_CONNECTIONS, type Server } from './connection/server.js';
import {
  FULL_NAME,
  HAS_TRUNCATED_PARTITION,
  IS_PUBLISHED,
  UNPUBLISHED,
  USER_RELATIONS,
} from './replication/relations.js';
import { REPLICATION_ROLE } from './replication/subscriptions.js';
import { CLOSE_STANDBYS } from './standbys.js';
import { DRAINED_TOKEN } from './switchover/drain.js';
import { CLIENT_SESSIONS, FENCE_TOKENS } from './switchover/fence.js';

/** In seconds. A switch ends every session, so it waits for one whose transaction has been writing for longer. */
const LONG_TRANSACTION = 2;
/** In milliseconds: how often a database is looked into that we hold no connection to. */
const CONTENTS_MAX_AGE = 5000;

/** What only a session in the database can tell. */
interface Contents {
  /** Materialized views count, since the markers of their refreshes need a stream. */
  tables: number;
  bytes: number;
  /** The tables that no stream carries, once there is a publication. */
  unpublished: string[] | null;
  /** Whether a partition has been emptied in a way that its root's stream may not have carried. */
  hasTruncatedPartition: boolean;
  subscribedTables: number;
  copiedTables: number;
}

interface DatabaseSummary {
  oid: string;
  name: string;
  /** Of its fence. */
  token: string | null;
  subscription: { oid: string; isRunning: boolean } | null;
}

/** What the shared catalogs tell, in one query. */
export interface SharedStatus {
  /** It changes only with the data directory. A restart forgets nothing. */
  identity: string;
  hasReplicationRole: boolean;
  /** The fence of the other side for which it has everything. */
  drainedToken: string | null;
  freeConnections: number;
  closeStandbys: number;
  /** Of the tables that are being copied to it just now. */
  rowsInFlight: number;
  databases: DatabaseSummary[];
  slots: { name: string; isLost: boolean; lag: number | null }[];
  longTransaction: { pid: number; user: string } | null;
}

export type DatabaseStatus = DatabaseSummary & Contents;
export interface ServerStatus extends SharedStatus {
  databases: DatabaseStatus[];
}

export const namesOf = (databases: readonly { name: string }[]) => databases.map(({ name }) => name);

// A worker that meets a change which it cannot apply is started again every few seconds, and runs for a moment.
const HAS_SETTLED = `and (select apply_error_count = 0 or backend_start < now() - interval '2 s'
  from pg_stat_subscription_stats stats, pg_stat_get_activity(worker.pid) where stats.subid = s.oid)`;

const serverQuery = (major: number) => `select
  (select system_identifier::text from pg_control_system()) as identity,
  exists (select from pg_roles where rolname = '${REPLICATION_ROLE}') as "hasReplicationRole",
  (${DRAINED_TOKEN}) as "drainedToken",
  ${FREE_CONNECTIONS} as "freeConnections",
  ${CLOSE_STANDBYS} as "closeStandbys",
  (select coalesce(sum(tuples_processed), 0)::float8 from pg_stat_progress_copy where command = 'COPY FROM') as "rowsInFlight",
  (select coalesce(json_agg(databases), '[]') from (select *, (
      select json_build_object('oid', s.oid, 'isRunning', exists (select from pg_stat_subscription worker
        where subid = s.oid and relid is null and latest_end_lsn is not null ${major >= 15 ? HAS_SETTLED : ''}))
      from pg_subscription s where subname = 'rollwright' and subdbid = fences.oid
    ) as subscription from (${FENCE_TOKENS}) fences) databases) as databases,
  (select coalesce(json_agg(json_build_object('name', slot_name, 'isLost', wal_status = 'lost', 'lag', pg_current_wal_lsn() - write_lsn)), '[]')
    from pg_replication_slots left join pg_stat_replication on pid = active_pid) as slots,
  (select json_build_object('pid', pid, 'user', usename) from (${CLIENT_SESSIONS}) clients
    where backend_xid is not null and xact_start < now() - interval '${LONG_TRANSACTION} s' order by xact_start limit 1) as "longTransaction"`;

const SUBSCRIBED =
  "pg_subscription_rel where srsubid in (select oid from pg_subscription where subname = 'rollwright')";
const CONTENTS = `select
  count(*)::int as tables, coalesce(sum(pg_relation_size(c.oid)), 0)::float8 as bytes,
  case when ${IS_PUBLISHED} then array(select ${FULL_NAME} from ${UNPUBLISHED}) end as unpublished,
  ${HAS_TRUNCATED_PARTITION} as "hasTruncatedPartition",
  (select count(*)::int from ${SUBSCRIBED}) as "subscribedTables",
  (select count(*)::int from ${SUBSCRIBED} and srsubstate = 'r') as "copiedTables"
  from ${USER_RELATIONS} and c.relkind in ('r', 'm')`;

export function readSharedStatus({ control, major }: Server): Promise<SharedStatus> {
  return control.row<SharedStatus>(serverQuery(major));
}

/** Reads servers, and remembers what was in each database, so that an observation needs no connection to every one. */
export class StatusReader {
  readonly #seen = new WeakMap<Server, Map<string, { contents: Contents; at: number }>>();

  async read(server: Server): Promise<ServerStatus> {
    return this.addContents(server, await readSharedStatus(server), 'fresh');
  }

  async addContents(server: Server, state: SharedStatus, age: 'fresh' | 'recent' | 'any'): Promise<ServerStatus> {
    const seen = this.#seen.get(server) ?? new Map<string, { contents: Contents; at: number }>();
    this.#seen.set(server, seen);
    const add = async (database: DatabaseSummary): Promise<DatabaseStatus> => {
      const key = `${database.oid} ${database.subscription?.oid}`;
      const known = seen.get(key);
      const isRecent =
        known && !server.isConnectedTo(database.name) && server.clock.monotonic() - known.at < CONTENTS_MAX_AGE;
      if (known && (age === 'any' || (age === 'recent' && isRecent))) return { ...database, ...known.contents };
      const contents = await server.withSession(database.name, (session) => session.row<Contents>(CONTENTS));
      seen.set(key, { contents, at: server.clock.monotonic() });
      return { ...database, ...contents };
    };
    // One may be dropped between the two reads, as after the test of a backup.
    const unlessDropped = async (error: unknown, { name }: DatabaseSummary) =>
      (await server.databases()).includes(name) ? Promise.reject(error) : [];
    const found = await allDone(
      state.databases.map((one) => add(one).catch((error: unknown) => unlessDropped(error, one))),
    );
    return { ...state, databases: found.flat() };
  }
}
