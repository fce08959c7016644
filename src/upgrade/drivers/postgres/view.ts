import type { SideView } from '../driver.js';
import { CLOSE_BYTES } from '../driver.js';
import { slotNameOf } from './replication/subscriptions.js';
import type { DatabaseStatus, ServerStatus, SharedStatus } from './status.js';

const sum = (numbers: readonly number[]) => numbers.reduce((total, number) => total + number, 0);
const find = ({ databases }: ServerStatus, name: string) => databases.find((database) => database.name === name);
const slotFor = ({ slots }: ServerStatus, { name }: DatabaseStatus) =>
  slots.find((slot) => slot.name === slotNameOf(name));

export const replicatedDatabases = ({ databases }: ServerStatus) => databases.filter(({ tables }) => tables > 0);
export const isFenced = ({ databases }: SharedStatus) =>
  databases.length > 0 && databases.every(({ token }) => token !== null);

/** This passes once it is dropped again, as after the test of a backup. */
function createdSince(own: ServerStatus, source: ServerStatus): string | undefined {
  const created = source.databases.find(({ name }) => !find(own, name));
  if (created) return `lacks the database "${created.name}", which was created during the upgrade`;
  // EXPLAIN ANALYZE CREATE TABLE AS fires no event trigger.
  return source.databases.flatMap(({ name, unpublished }) => {
    const table = unpublished?.find((one) => find(own, name)?.unpublished?.includes(one) === false);
    return table
      ? `lacks the table ${table} of the database "${name}", which was created during the upgrade; a superuser can run: SET rollwright.ours = on; DROP TABLE ${table}`
      : [];
  })[0];
}

/** What `source` holds that no stream will bring to a side which has been given its schema. */
export function missingDataOf(own: ServerStatus, source: ServerStatus): string | undefined {
  return createdSince(own, source) ?? permanentLossOf(source);
}

function permanentLossOf(source: ServerStatus): string | undefined {
  const truncated = source.databases.find(({ hasTruncatedPartition }) => hasTruncatedPartition);
  if (truncated)
    return `may have missed a TRUNCATE of a partition that is hashed by an enum, in the database "${truncated.name}"`;
  const lost = replicatedDatabases(source).find((database) => slotFor(source, database)?.isLost);
  return lost && `fell so far behind in the database "${lost.name}" that max_slot_wal_keep_size ended its slot`;
}

type Stream = Pick<SideView, 'stream' | 'streamProblem' | 'awaits' | 'progress' | 'copyPosition'>;

function streamOf(own: ServerStatus, source: ServerStatus, hasSwitched: boolean): Stream {
  const created = createdSince(own, source);
  if (created && hasSwitched) return { stream: 'connecting', streamProblem: created };
  const copies = replicatedDatabases(source).map(({ name }) => find(own, name));
  const { longTransaction: long } = source;
  const held = long && {
    stream: 'behind' as const,
    awaits: `a long transaction to end (process ${long.pid} of "${long.user}")`,
  };
  if (!isFenced(own) || missingDataOf(own, source) || !copies.every((copy) => copy?.subscription))
    return (!own.hasReplicationRole && held) || { stream: 'none' };

  const lags = replicatedDatabases(source).map((database) => slotFor(source, database)?.lag ?? Number.NaN);
  const [bytesCopied = 0, bytes = 0] = [own, source].map(({ databases }) => sum(databases.map((one) => one.bytes)));
  // One table of each subscription is ours.
  const tables = sum(copies.map((copy) => (copy?.subscribedTables ?? 1) - 1));
  const left = sum(copies.map((copy) => (copy?.subscribedTables ?? 0) - (copy?.copiedTables ?? 0)));
  const stopped = copies.find((copy) => !copy?.subscription?.isRunning);
  if (stopped) {
    const streamProblem = `has stopped applying the changes to the database "${stopped.name}"; its log says why`;
    return { stream: 'connecting', streamProblem };
  }
  if (lags.some(Number.isNaN)) return { stream: 'connecting' };
  if (left > 0) {
    const awaits = `the copy, with ${Math.max(tables - left, 0)} of ${tables} tables done`;
    // Live writes and a copy that starts over both add bytes.
    const copyPosition = own.rowsInFlight - left * 2 ** 40;
    return {
      stream: 'copying',
      awaits,
      copyPosition,
      progress: { bytesCopied, bytesTotal: Math.max(bytes, bytesCopied) },
    };
  }
  const lagBytes = Math.max(0, ...lags);
  return {
    stream: lagBytes > CLOSE_BYTES ? 'behind' : 'close',
    ...held,
    progress: { bytesCopied, bytesTotal: bytesCopied, lagBytes },
  };
}

export function viewOf(
  own: ServerStatus,
  source: ServerStatus | undefined,
  side: 'blue' | 'green',
  hasSwitched: boolean,
  standbys = 0,
): SideView {
  const isSubscriber = hasSwitched === (side === 'blue');
  return {
    runId: own.identity,
    acceptsWrites: !isFenced(own),
    isSealed: own.databases.some(({ token }) => token !== null),
    tookWrites: false,
    // Only a new data directory lacks our role.
    isEmpty: !own.hasReplicationRole,
    ...(source ? streamOf(own, source, hasSwitched) : { stream: 'connecting' }),
    isAttached: false,
    canFollow:
      source?.hasReplicationRole === true &&
      replicatedDatabases(source).every((database) => slotFor(source, database) || !find(own, database.name)),
    hasAll:
      source !== undefined && isFenced(source) && source.databases.every(({ token }) => token === own.drainedToken),
    dropped:
      source && isSubscriber && own.hasReplicationRole
        ? hasSwitched
          ? permanentLossOf(source)
          : missingDataOf(own, source)
        : undefined,
    replicas: own.closeStandbys < standbys ? 'syncing' : 'inSync',
  };
}
