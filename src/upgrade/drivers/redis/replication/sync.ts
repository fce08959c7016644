import type { Clock } from '../../../../base/clock.js';
import { type DriverContext, EngineError, type Pair } from '../../driver.js';
import { delay } from '../../timing.js';
import { applySettings, readSettings } from '../connection/config.js';
import type { Info } from '../connection/info.js';
import { infoOf, type Server } from '../connection/server.js';
import { read } from '../observe.js';
import { seal } from '../switchover/fence.js';
import { canCatchUp, isFragile, isInStep, isSyncing, mayReconnect } from '../view.js';
import type { CopyAttempts } from './full-sync-attempts.js';
import { addressOf, readyLink } from './link.js';
import { readSyncError } from './log.js';
import { LINK_USER, PAUSED_USER } from './overrides.js';

// A replica connects again by itself, at once and for ever, and takes a full copy whenever it cannot resume. No setting
// allows the one and forbids the other. But a login that fails stops both, harms neither side, and leaves a link that is
// up alone. So where a full copy would do harm, the replica has a valid login only while we watch.

/** In milliseconds. It is longer than a replica's wait after a failed login, and shorter than the source's before a fork. */
const CONNECT_LIMIT = 2000;
const POLL = 10;

const logInAs = ({ connection }: Server, masteruser: string) => applySettings(connection, { masteruser });

async function poll(clock: Clock, isDone: () => Promise<boolean>): Promise<boolean> {
  const deadline = clock.monotonic() + CONNECT_LIMIT;
  while (!(await isDone())) {
    if (clock.monotonic() > deadline) return false;
    await delay(clock, POLL);
  }
  return true;
}

const awaitLink = (follower: Server) =>
  poll(follower.clock, async () => (await infoOf(follower, 'replication')).isLinked);

/** For a fragile side that has a valid login. One that has not resumed in time may be in line for a full copy. */
async function pauseOnceLinked(follower: Server): Promise<boolean> {
  const isLinked = await awaitLink(follower);
  await logInAs(follower, PAUSED_USER);
  if (!isLinked) await seal(follower);
  return isLinked;
}

/** For the side that has just been told to follow the one that took over from it. */
export async function protectRetired(source: Server, follower: Server): Promise<void> {
  const sections = ['server', 'replication', 'modules'];
  const [own, theirs] = await Promise.all([infoOf(follower, ...sections), infoOf(source, ...sections)]);
  if (isFragile(own, theirs)) await pauseOnceLinked(follower);
}

/** Resolves to whether the source has accepted it. */
async function beginFullCopy(source: Server, follower: Server, connect: () => Promise<void>): Promise<boolean> {
  const [before, syncDelay] = await Promise.all([
    infoOf(source, 'stats'),
    readSettings(source.connection, 'repl-diskless-sync-delay'),
  ]);
  let latest: Info = before;
  const hasRisen = (name: string) => latest.number(name) > before.number(name);
  try {
    await applySettings(source.connection, { 'repl-diskless-sync-delay': '0' });
    await connect();
    // A copy can fail between two looks at the replica. It can also take two connections, which the fork waits for.
    const hasBegun = await poll(follower.clock, async () => {
      latest = await infoOf(source, 'stats');
      return (hasRisen('sync_full') && hasRisen('total_forks')) || (await infoOf(follower, 'replication')).isLinked;
    });
    return hasBegun || hasRisen('sync_full');
  } finally {
    await Promise.all([applySettings(source.connection, syncDelay), logInAs(follower, PAUSED_USER)]);
  }
}

/** Sets the stream up, makes one try where that is due, and leaves the replica the login that it should have. */
export async function follow(
  surroundings: DriverContext,
  source: Server,
  follower: Server,
  pair: Pair,
  attempts: CopyAttempts,
): Promise<void> {
  const [own, theirs] = await Promise.all([read(follower), read(source)]);
  if (!canCatchUp(own, theirs))
    throw new EngineError(`${follower.connection.where} cannot load the data of ${source.connection.where}`);
  const address = addressOf(pair.from);
  const isPointed = own.info.follows(address, pair.port);
  const needsCopy = !isInStep(own.info, theirs.info);
  await readyLink(source, follower, pair, mayReconnect(own.info, theirs.info, attempts) ? LINK_USER : PAUSED_USER);
  if (isPointed && own.info.isLinked) return;

  if (isPointed && needsCopy && !isSyncing(own.info, theirs.info))
    attempts.error = (await readSyncError(surroundings, follower)) ?? attempts.error;
  if (isPointed && isSyncing(own.info, theirs.info)) {
    if (!own.isPaused) attempts.noteBegun();
    return;
  }
  if (needsCopy && !attempts.isDue) return;

  const connect = async () => {
    await logInAs(follower, LINK_USER);
    // The count of this command is what shows a CONFIG RESETSTAT, so it is not sent without need.
    if (!isPointed) await follower.connection.send('REPLICAOF', address, pair.port);
  };
  let isAccepted: boolean;
  if (needsCopy) {
    isAccepted = await beginFullCopy(source, follower, connect);
    if (isAccepted) attempts.noteBegun();
  } else {
    await connect();
    isAccepted = await (isFragile(own.info, theirs.info) ? pauseOnceLinked(follower) : awaitLink(follower));
  }
  if (isAccepted) return;
  const cause = await readSyncError(surroundings, follower);
  throw new EngineError(
    `statefulset/${pair.to.name} cannot follow statefulset/${pair.from.name}: ${cause ?? 'it does not connect'}`,
  );
}
