import type { SideView } from '../driver.js';
import { CLOSE_BYTES } from '../driver.js';
import { levelMark } from './level.js';
import type { DatabaseReading, Reading } from './reading.js';
import { slotOf } from './streams.js';

const sum = (numbers: readonly number[]) => numbers.reduce((total, number) => total + number, 0);
const find = ({ databases }: Reading, name: string) => databases.find((database) => database.name === name);
const slotFor = ({ slots }: Reading, { name }: DatabaseReading) => slots.find((slot) => slot.name === slotOf(name));

export const streamed = ({ databases }: Reading) => databases.filter(({ tables }) => tables > 0);
export const isFenced = ({ databases }: Reading) =>
  databases.length > 0 && databases.every(({ token }) => token !== null);

/** What `source` holds that no stream will bring to a side which has been given its schema. */
export function lackOf(own: Reading, source: Reading): string | undefined {
  const created = source.databases.find(({ name }) => !find(own, name));
  if (created) return `lacks the database "${created.name}", which was created during the upgrade`;
  const withObjects = source.databases.find(({ largeObjects }) => largeObjects);
  if (withObjects) return `lacks the large objects that were made in the database "${withObjects.name}"`;
  const lost = streamed(source).find((database) => slotFor(source, database)?.isLost);
  return lost && `fell so far behind in the database "${lost.name}" that max_slot_wal_keep_size ended its slot`;
}

function streamOf(own: Reading, source: Reading): Pick<SideView, 'stream' | 'awaits' | 'progress'> {
  const subscriptions = streamed(source).map(({ name }) => find(own, name)?.subscription);
  const { longTransaction: long } = source;
  const held = long && {
    stream: 'behind' as const,
    awaits: `a long transaction to end (process ${long.pid} of "${long.user}")`,
  };
  if (!isFenced(own) || lackOf(own, source) || !subscriptions.every(Boolean))
    return (!own.hasLinkRole && held) || { stream: 'none' };

  const lags = streamed(source).map((database) => slotFor(source, database)?.lag ?? Number.NaN);
  const [bytesCopied = 0, bytes = 0] = [own, source].map(({ databases }) => sum(databases.map((one) => one.bytes)));
  // One table of each subscription is ours.
  const tables = sum(subscriptions.map((one) => (one?.tables ?? 1) - 1));
  const left = sum(subscriptions.map((one) => (one?.tables ?? 0) - (one?.copied ?? 0)));
  if (!subscriptions.every((one) => one?.isRunning) || lags.some(Number.isNaN)) return { stream: 'connecting' };
  if (left > 0) {
    const awaits = `the copy, with ${Math.max(tables - left, 0)} of ${tables} tables done`;
    return { stream: 'copying', awaits, progress: { bytesCopied, bytesTotal: Math.max(bytes, bytesCopied) } };
  }
  const lagBytes = Math.max(0, ...lags);
  return {
    stream: lagBytes > CLOSE_BYTES ? 'behind' : 'close',
    ...held,
    progress: { bytesCopied, bytesTotal: bytesCopied, lagBytes },
  };
}

/** `isFollower`: whether it is the side that does not serve, outside of a switch. */
export function viewOf(own: Reading, source: Reading | undefined, isFollower: boolean): SideView {
  const isLevel = ({ name, token }: DatabaseReading) =>
    token !== null && find(own, name)?.levels.includes(levelMark(token));
  return {
    incarnation: own.identity,
    acceptsWrites: !isFenced(own),
    isSealed: own.databases.some(({ token }) => token !== null),
    tookWrites: false,
    // Only a new data directory lacks our role.
    isEmpty: !own.hasLinkRole,
    ...(source ? streamOf(own, source) : { stream: 'connecting' }),
    isAttached: false,
    canFollow: source?.hasLinkRole === true && streamed(source).every((database) => slotFor(source, database)),
    hasAll: source !== undefined && isFenced(source) && source.databases.every(isLevel),
    dropped: source && isFollower && own.hasLinkRole ? lackOf(own, source) : undefined,
    members: 'together',
  };
}
