import type { Clock } from '../../../../base/clock.js';
import { type DriverContext, EngineError, type Pair } from '../../driver.js';
import { delay } from '../../timing.js';
import { applySettings, readSettings } from '../connection/config.js';
import type { Info } from '../connection/info.js';
import { infoOf, type Server } from '../connection/server.js';
import { readStatus } from '../observe.js';
import { seal } from '../switchover/fence.js';
import { canCatchUp, fullSyncMayWipe, isFullSyncPending, isInSync, mayReconnect } from '../view.js';
import type { FullSyncAttempts } from './full-sync-attempts.js';
import { readSyncError } from './log.js';
import { PAUSED_USER, REPLICATION_USER } from './overrides.js';
import { addressOf, prepareReplication } from './prepare.js';

// A replica connects again by itself, at once and for ever, and takes a full sync whenever it cannot resume. No setting
// allows the one and forbids the other. But a login that fails stops both, harms neither side, and leaves a link that is
// up alone. So where a full sync would do harm, the replica has a valid login only while we watch.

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

const awaitLink = (replica: Server) => poll(replica.clock, async () => (await infoOf(replica, 'replication')).isLinkUp);

/** For a side that has a valid login and that a full sync may wipe. If it does not resume in time, it may be due one. */
async function pauseOnceLinked(replica: Server): Promise<boolean> {
  const isLinkUp = await awaitLink(replica);
  await logInAs(replica, PAUSED_USER);
  if (!isLinkUp) await seal(replica);
  return isLinkUp;
}

/** For the side that has just been told to follow the one that took over from it. */
export async function protectOldPrimary(source: Server, replica: Server): Promise<void> {
  const sections = ['server', 'replication', 'modules'];
  const [own, theirs] = await Promise.all([infoOf(replica, ...sections), infoOf(source, ...sections)]);
  if (fullSyncMayWipe(own, theirs)) await pauseOnceLinked(replica);
}

/** Resolves to whether the source has accepted it. */
async function startFullSync(source: Server, replica: Server, connect: () => Promise<void>): Promise<boolean> {
  const [before, syncDelay] = await Promise.all([
    infoOf(source, 'stats'),
    readSettings(source.connection, 'repl-diskless-sync-delay'),
  ]);
  let latest: Info = before;
  const hasRisen = (name: string) => latest.number(name) > before.number(name);
  try {
    await applySettings(source.connection, { 'repl-diskless-sync-delay': '0' });
    await connect();
    // A copy can fail between two reads of the replica. It can also take two connections, which the fork waits for.
    const hasBegun = await poll(replica.clock, async () => {
      latest = await infoOf(source, 'stats');
      return (hasRisen('sync_full') && hasRisen('total_forks')) || (await infoOf(replica, 'replication')).isLinkUp;
    });
    return hasBegun || hasRisen('sync_full');
  } finally {
    await Promise.all([applySettings(source.connection, syncDelay), logInAs(replica, PAUSED_USER)]);
  }
}

/** Sets the stream up, makes one try where that is due, and leaves the replica the login that it should have. */
export async function replicateFrom(
  context: DriverContext,
  source: Server,
  replica: Server,
  pair: Pair,
  attempts: FullSyncAttempts,
): Promise<void> {
  const [own, theirs] = await Promise.all([readStatus(replica), readStatus(source)]);
  if (!canCatchUp(own, theirs))
    throw new EngineError(`${replica.connection.where} cannot load the data of ${source.connection.where}`);
  const address = addressOf(pair.from);
  const isConfigured = own.info.isReplicaOf(address, pair.port);
  const needsFullSync = !isInSync(own.info, theirs.info);
  await prepareReplication(
    source,
    replica,
    pair,
    mayReconnect(own.info, theirs.info, attempts) ? REPLICATION_USER : PAUSED_USER,
  );
  if (isConfigured && own.info.isLinkUp) return;

  if (isConfigured && needsFullSync && !isFullSyncPending(own.info, theirs.info))
    attempts.error = (await readSyncError(context, replica)) ?? attempts.error;
  if (isConfigured && isFullSyncPending(own.info, theirs.info)) {
    if (!own.isPaused) attempts.recordStart();
    return;
  }
  if (needsFullSync && !attempts.isDue) return;

  const connect = async () => {
    await logInAs(replica, REPLICATION_USER);
    // The count of this command is what shows a CONFIG RESETSTAT, so it is not sent without need.
    if (!isConfigured) await replica.connection.send('REPLICAOF', address, pair.port);
  };
  let isAccepted: boolean;
  if (needsFullSync) {
    isAccepted = await startFullSync(source, replica, connect);
    if (isAccepted) attempts.recordStart();
  } else {
    await connect();
    isAccepted = await (fullSyncMayWipe(own.info, theirs.info) ? pauseOnceLinked(replica) : awaitLink(replica));
  }
  if (isAccepted) return;
  const cause = await readSyncError(context, replica);
  throw new EngineError(
    `statefulset/${pair.to.name} cannot replicate from statefulset/${pair.from.name}: ${cause ?? 'it does not connect'}`,
  );
}
