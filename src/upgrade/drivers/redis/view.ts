import { plural } from '../../../base/wording.js';
import type { DriverState, Side, SideView } from '../driver.js';
import { CLOSE_BYTES } from '../driver.js';
import { replicaCount } from '../replicas.js';
import type { Info } from './connection/info.js';
import type { CommandTable } from './connection/server.js';
import { errorsSince, initialStateOf } from './notes.js';
import type { FullSyncAttempts } from './replication/full-sync-attempts.js';
import { canLoadRdb, versionOf } from './versions.js';

/** A replica of this is sealed: nothing can listen on port 0. */
export const UNREACHABLE_PRIMARY = ['127.0.0.1', 0] as const;

export interface ServerStatus {
  info: Info;
  hasReplicationUser: boolean;
  /** Whether it lacks a valid login to the other side. */
  isPaused: boolean;
  commands: CommandTable;
}

type Attempts = Pick<FullSyncAttempts, 'count' | 'error' | 'isDue'>;

function acceptsWrites(info: Info): boolean {
  return info.isPrimary || info.text('slave_read_only') === '0';
}

export function isSealed(info: Info): boolean {
  return info.isReplicaOf(...UNREACHABLE_PRIMARY) && !acceptsWrites(info);
}

function isInFullSync(info: Info): boolean {
  return info.isLoading || info.number('master_sync_in_progress') === 1;
}

export function hasCaughtUp(replica: Info, source: Info): boolean {
  return replica.replicationId === source.replicationId && replica.offset >= source.offset && !isInFullSync(replica);
}

/** The test that the source applies to PSYNC. */
function canPartialResync(replica: Info, source: Info): boolean {
  const next = replica.offset + 1;
  const sharesReplicationId =
    replica.replicationId === source.replicationId ||
    (replica.replicationId === source.text('master_replid2') && next <= source.number('second_repl_offset'));
  const isInBacklog =
    source.number('repl_backlog_active') === 1 && next >= source.number('repl_backlog_first_byte_offset');
  return sharesReplicationId && isInBacklog && !isInFullSync(replica);
}

export function canFollow(replica: Info, source: Info): boolean {
  return canPartialResync(replica, source) || canLoadRdb(versionOf(replica), versionOf(source));
}

/** Whether it needs no full sync. */
export function isInSync(replica: Info, source: Info): boolean {
  return canPartialResync(replica, source) || (replica.isLinkUp && replica.replicationId === source.replicationId);
}

/** Whether a full sync is under way, or about to be. */
export function isFullSyncPending(replica: Info, source: Info): boolean {
  return isInFullSync(replica) || (source.hasWaitingReplica && !isInSync(replica, source));
}

/** A snapshot can hold the data of any module of the source. */
export function isRdbCompatible(replica: Info, source: Info): boolean {
  const hasModules = source.modules.every((name) => replica.modules.includes(name));
  return hasModules && canLoadRdb(versionOf(replica), versionOf(source));
}

/**
 * Whether a full sync could leave it empty. With a module that is not made for `swapdb`, which a server does not tell, it
 * drops its data and overwrites its dump before it finds that it cannot read the snapshot.
 */
export function fullSyncMayWipe(replica: Info, source: Info): boolean {
  return replica.modules.length > 0 && !isRdbCompatible(replica, source);
}

/** Whether it may be left to repair a broken link by itself. */
export function mayReconnect(replica: Info, source: Info, { count }: Attempts): boolean {
  return isInSync(replica, source) && !fullSyncMayWipe(replica, source) && count <= 1;
}

/** As `canFollow`, but not by a full sync once clients have written with a module that it lacks. */
export function canCatchUp(own: ServerStatus, source: ServerStatus): boolean {
  if (!canFollow(own.info, source.info)) return false;
  const isReadable = isRdbCompatible(own.info, source.info) || unknownWrites(own.commands, source).length === 0;
  return isReadable || canPartialResync(own.info, source.info);
}

function needsReplicate(own: ServerStatus, source: Info, attempts: Attempts): boolean {
  const { info, isPaused } = own;
  if (isPaused === mayReconnect(info, source, attempts)) return true;
  return isPaused && !info.isLinkUp && !isFullSyncPending(info, source) && (attempts.isDue || isInSync(info, source));
}

/** A replica loses its backlog when it drops its data for a full sync, and a restart loses it too. */
function isWiped(info: Info): boolean {
  return info.number('loading') === 1 || (!info.hasKeys && info.number('repl_backlog_active') === 0);
}

/** After a full sync the append-only file is of no use until it has been rewritten. */
function awaitsAofRewrite(info: Info): boolean {
  const hasResumed = info.number('second_repl_offset') > 0;
  const isRewriting = info.number('aof_rewrite_in_progress') + info.number('aof_rewrite_scheduled') > 0;
  const hasFailed = info.text('aof_last_bgrewrite_status') === 'err';
  return info.number('aof_enabled') === 1 && !hasResumed && (isRewriting || hasFailed);
}

function streamOf(info: Info, source: ServerStatus | undefined, attempts: Attempts): SideView['stream'] {
  if (source && !source.hasReplicationUser) return 'none';
  if (isInFullSync(info)) return 'copying';
  if (!source) return info.isLinkUp ? 'behind' : 'connecting';
  if (!info.isLinkUp) {
    // Between two tries at a copy, it must not look as if it only had to connect.
    const isBetweenTries = !canFollow(info, source.info) || (attempts.count > 0 && !isInSync(info, source.info));
    return isBetweenTries ? 'copying' : 'connecting';
  }
  if (info.replicationId !== source.info.replicationId) return 'connecting';
  return source.info.offset - info.offset > CLOSE_BYTES || awaitsAofRewrite(info) ? 'behind' : 'close';
}

export function unknownWrites(reader: CommandTable, writer: Pick<ServerStatus, 'info' | 'commands'>): string[] {
  return writer.info.commandsRun
    .filter((name) => writer.commands.writes.has(name) && !reader.known.has(name))
    .map((name) => name.toUpperCase().replace('|', ' '))
    .sort();
}

function failedWritesOf(count: number, own: ServerStatus, source: ServerStatus | undefined): string | undefined {
  if (count === 0) return undefined;
  const unknown = source ? unknownWrites(own.commands, source) : [];
  const detail =
    unknown.length > 0 ? `${versionOf(own.info).label} does not know ${unknown.join(', ')}` : 'see its log';
  return `could not apply ${plural(count, 'write')} (${detail})`;
}

/** Only our REPLICAOF can have made it follow what it does, so a count that lacks that command has been reset. */
function resetStatsProblem(info: Info, isOurs: boolean): string | undefined {
  return isOurs && !info.commandsRun.includes('replicaof')
    ? 'may lack writes: CONFIG RESETSTAT has erased the count of those that it could not apply'
    : undefined;
}

/** Of the full sync that is under way. A snapshot that goes through the disk is first received and then loaded. */
function fullSyncBytes(info: Info): [received: number, loaded: number] {
  return [info.number('master_sync_read_bytes'), info.number('loading_loaded_bytes')];
}

/** More than any snapshot. */
const WHOLE_FULL_SYNC = 2 ** 42;

/** The primary's copy and then those of the other pods. One copy that starts over counts anew, and later ones not at all. */
export function copyPositionOf(primary: Info, replicas: Info[], { count }: Attempts): number {
  const share = (info: Info) =>
    info.isLinkUp ? WHOLE_FULL_SYNC : fullSyncBytes(info).reduce((sum, bytes) => sum + bytes);
  if (!primary.isLinkUp) return count > 2 ? 0 : count * WHOLE_FULL_SYNC + share(primary);
  const own = replicas.filter((replica) => !replica.isLinkUp || replica.replicationId === primary.replicationId);
  return own.reduce((sum, replica) => sum + share(replica), 3 * WHOLE_FULL_SYNC);
}

function progressOf(info: Info, source: Info): SideView['progress'] {
  const bytesCopied = info.isLinkUp ? info.number('total_net_repl_input_bytes') : Math.max(...fullSyncBytes(info));
  if (info.isLinkUp) {
    const lagBytes = Math.max(0, source.offset - info.offset);
    return { bytesCopied, bytesTotal: bytesCopied + lagBytes, lagBytes };
  }
  // A snapshot that is streamed has no known size. The memory that the data takes is a generous guess.
  const left = info.number('master_sync_left_bytes');
  return {
    bytesCopied,
    bytesTotal: Math.max(bytesCopied, left > 0 ? bytesCopied + left : source.number('used_memory_dataset')),
  };
}

/** `replicas` has an entry for each of the other pods that answered. */
export function replicaSyncState(
  side: Side,
  primary: Info,
  replicas: Info[],
  { port }: DriverState,
): SideView['replicas'] {
  if (replicas.some((replica) => !replica.isReplicaOf(side.address, port) && !replica.isLoading)) return 'detached';
  const isCaughtUp = (replica: Info) =>
    replica.isLinkUp &&
    replica.replicationId === primary.replicationId &&
    primary.offset - replica.offset <= CLOSE_BYTES;
  return replicas.filter(isCaughtUp).length >= replicaCount(side) ? 'inSync' : 'syncing';
}

export function viewOf(
  own: ServerStatus & Pick<Side, 'name'>,
  other: { address: string | undefined; status: ServerStatus | undefined },
  state: DriverState,
  attempts: Attempts = { count: 0, error: undefined, isDue: true },
): Omit<SideView, 'replicas'> {
  const { info, commands } = own;
  const source = other.status;
  const isConfigured = info.isReplicaOf(other.address, state.port);
  return {
    runId: info.text('run_id'),
    acceptsWrites: acceptsWrites(info),
    tookWrites: info.commandsRun.some((name) => commands.writes.has(name)),
    isEmpty: !info.hasKeys && !info.isLoading,
    isWiped: isWiped(info),
    stream: isConfigured ? streamOf(info, source, attempts) : 'none',
    streamError: info.isLinkUp && attempts.count <= 1 ? undefined : attempts.error,
    needsReplicate: isConfigured && !!source && needsReplicate(own, source.info, attempts),
    isAttached: !info.isPrimary && !info.isReplicaOf(...UNREACHABLE_PRIMARY),
    canFollow: !!source && canCatchUp(own, source),
    hasAll: !!source && isSealed(source.info) && hasCaughtUp(info, source.info),
    dropped:
      failedWritesOf(errorsSince(initialStateOf(own, state), info), own, source) ??
      resetStatsProblem(info, isConfigured || info.isReplicaOf(...UNREACHABLE_PRIMARY)),
    progress: isConfigured && source ? progressOf(info, source.info) : undefined,
  };
}
