import { plural } from '../../../base/wording.js';
import type { DriverState, Side, SideView } from '../driver.js';
import { CLOSE_BYTES } from '../driver.js';
import type { Info } from './connection/info.js';
import type { Vocabulary } from './connection/server.js';
import { errorsSince, originOf } from './notes.js';
import type { CopyAttempts } from './replication/full-sync-attempts.js';
import { canLoad, versionOf } from './versions.js';

/** A replica of this is sealed: nothing can listen on port 0. */
export const NOWHERE = ['127.0.0.1', 0] as const;

export interface Reading {
  info: Info;
  hasLinkUser: boolean;
  /** Whether it lacks a valid login to the other side. */
  isPaused: boolean;
  commands: Vocabulary;
}

type Attempts = Pick<CopyAttempts, 'count' | 'error' | 'isDue'>;

function acceptsWrites(info: Info): boolean {
  return info.isPrimary || info.text('slave_read_only') === '0';
}

export function isSealed(info: Info): boolean {
  return info.follows(...NOWHERE) && !acceptsWrites(info);
}

function isCopying(info: Info): boolean {
  return info.isLoading || info.number('master_sync_in_progress') === 1;
}

export function hasCaughtUp(follower: Info, source: Info): boolean {
  return follower.history === source.history && follower.offset >= source.offset && !isCopying(follower);
}

/** The test that the source applies to PSYNC. */
function canResume(follower: Info, source: Info): boolean {
  const next = follower.offset + 1;
  const sharesHistory =
    follower.history === source.history ||
    (follower.history === source.text('master_replid2') && next <= source.number('second_repl_offset'));
  const isInBacklog =
    source.number('repl_backlog_active') === 1 && next >= source.number('repl_backlog_first_byte_offset');
  return sharesHistory && isInBacklog && !isCopying(follower);
}

export function canFollow(follower: Info, source: Info): boolean {
  return canResume(follower, source) || canLoad(versionOf(follower), versionOf(source));
}

/** Whether it needs no full copy. */
export function isInStep(follower: Info, source: Info): boolean {
  return canResume(follower, source) || (follower.isLinked && follower.history === source.history);
}

/** Whether a full copy is under way, or about to be. */
export function isSyncing(follower: Info, source: Info): boolean {
  return isCopying(follower) || (source.hasWaitingReplica && !isInStep(follower, source));
}

/** A snapshot can hold the data of any module of the source. */
export function isSureToLoad(follower: Info, source: Info): boolean {
  const hasModules = source.modules.every((name) => follower.modules.includes(name));
  return hasModules && canLoad(versionOf(follower), versionOf(source));
}

/**
 * Whether a full copy could leave it empty. With a module that is not made for `swapdb`, which a server does not tell, it
 * drops its data and overwrites its dump before it finds that it cannot read the snapshot.
 */
export function isFragile(follower: Info, source: Info): boolean {
  return follower.modules.length > 0 && !isSureToLoad(follower, source);
}

/** Whether it may be left to mend a broken link by itself. */
export function mayReconnect(follower: Info, source: Info, { count }: Attempts): boolean {
  return isInStep(follower, source) && !isFragile(follower, source) && count <= 1;
}

/** As `canFollow`, but not by a full copy once clients have written with a module that it lacks. */
export function canCatchUp(own: Reading, source: Reading): boolean {
  if (!canFollow(own.info, source.info)) return false;
  const isReadable = isSureToLoad(own.info, source.info) || unknownWrites(own.commands, source).length === 0;
  return isReadable || canResume(own.info, source.info);
}

function needsReplicate(own: Reading, source: Info, attempts: Attempts): boolean {
  const { info, isPaused } = own;
  if (isPaused === mayReconnect(info, source, attempts)) return true;
  return isPaused && !info.isLinked && !isSyncing(info, source) && (attempts.isDue || isInStep(info, source));
}

/** A replica loses its backlog when it drops its data for a full copy, and a restart loses it too. */
function isWiped(info: Info): boolean {
  return info.number('loading') === 1 || (!info.hasKeys && info.number('repl_backlog_active') === 0);
}

/** After a full copy the append-only file is of no use until it has been rewritten. */
function isUnsaved(info: Info): boolean {
  const hasResumed = info.number('second_repl_offset') > 0;
  const isRewriting = info.number('aof_rewrite_in_progress') + info.number('aof_rewrite_scheduled') > 0;
  const hasFailed = info.text('aof_last_bgrewrite_status') === 'err';
  return info.number('aof_enabled') === 1 && !hasResumed && (isRewriting || hasFailed);
}

function streamOf(info: Info, source: Reading | undefined, attempts: Attempts): SideView['stream'] {
  if (source && !source.hasLinkUser) return 'none';
  if (isCopying(info)) return 'copying';
  if (!source) return info.isLinked ? 'behind' : 'connecting';
  if (!info.isLinked) {
    // Between two tries at a copy, it must not look as if it only had to connect.
    const isBetweenTries = !canFollow(info, source.info) || (attempts.count > 0 && !isInStep(info, source.info));
    return isBetweenTries ? 'copying' : 'connecting';
  }
  if (info.history !== source.info.history) return 'connecting';
  return source.info.offset - info.offset > CLOSE_BYTES || isUnsaved(info) ? 'behind' : 'close';
}

export function unknownWrites(reader: Vocabulary, writer: Pick<Reading, 'info' | 'commands'>): string[] {
  return writer.info.commandsRun
    .filter((name) => writer.commands.writes.has(name) && !reader.known.has(name))
    .map((name) => name.toUpperCase().replace('|', ' '))
    .sort();
}

function droppedOf(count: number, own: Reading, source: Reading | undefined): string | undefined {
  if (count === 0) return undefined;
  const unknown = source ? unknownWrites(own.commands, source) : [];
  const detail =
    unknown.length > 0 ? `${versionOf(own.info).label} does not know ${unknown.join(', ')}` : 'see its log';
  return `could not apply ${plural(count, 'write')} (${detail})`;
}

/** Only our REPLICAOF can have made it follow what it does, so a count that lacks that command has been reset. */
function hiddenLossOf(info: Info, isOurs: boolean): string | undefined {
  return isOurs && !info.commandsRun.includes('replicaof')
    ? 'may lack writes: CONFIG RESETSTAT has erased the count of those that it could not apply'
    : undefined;
}

/** Of the full copy that is under way. A snapshot that goes through the disk is first received and then loaded. */
function bytesOfCopy(info: Info): [received: number, loaded: number] {
  return [info.number('master_sync_read_bytes'), info.number('loading_loaded_bytes')];
}

/** More than any snapshot. */
const WHOLE_COPY = 2 ** 42;

/** The leader's copy and then those of the other pods. One copy that starts over counts anew, and later ones not at all. */
export function copyPositionOf(leader: Info, members: Info[], { count }: Attempts): number {
  const share = (info: Info) => (info.isLinked ? WHOLE_COPY : bytesOfCopy(info).reduce((sum, bytes) => sum + bytes));
  if (!leader.isLinked) return count > 2 ? 0 : count * WHOLE_COPY + share(leader);
  const own = members.filter((member) => !member.isLinked || member.history === leader.history);
  return own.reduce((sum, member) => sum + share(member), 3 * WHOLE_COPY);
}

function progressOf(info: Info, source: Info): SideView['progress'] {
  const bytesCopied = info.isLinked ? info.number('total_net_repl_input_bytes') : Math.max(...bytesOfCopy(info));
  if (info.isLinked) {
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

/** `members` has an entry for each of the other pods that answered. */
export function membersOf(side: Side, leader: Info, members: Info[], { port }: DriverState): SideView['members'] {
  if (members.some((member) => !member.follows(side.address, port) && !member.isLoading)) return 'astray';
  const isWith = (member: Info) =>
    member.isLinked && member.history === leader.history && leader.offset - member.offset <= CLOSE_BYTES;
  return members.filter(isWith).length >= (side.statefulSet.spec?.replicas ?? 1) - 1 ? 'together' : 'syncing';
}

export function viewOf(
  own: Reading & Pick<Side, 'name'>,
  other: { address: string | undefined; reading: Reading | undefined },
  memo: DriverState,
  attempts: Attempts = { count: 0, error: undefined, isDue: true },
): Omit<SideView, 'members'> {
  const { info, commands } = own;
  const source = other.reading;
  const isPointed = info.follows(other.address, memo.port);
  return {
    runId: info.text('run_id'),
    acceptsWrites: acceptsWrites(info),
    tookWrites: info.commandsRun.some((name) => commands.writes.has(name)),
    isEmpty: !info.hasKeys && !info.isLoading,
    isWiped: isWiped(info),
    stream: isPointed ? streamOf(info, source, attempts) : 'none',
    streamError: info.isLinked && attempts.count <= 1 ? undefined : attempts.error,
    needsReplicate: isPointed && !!source && needsReplicate(own, source.info, attempts),
    isAttached: !info.isPrimary && !info.follows(...NOWHERE),
    canFollow: !!source && canCatchUp(own, source),
    hasAll: !!source && isSealed(source.info) && hasCaughtUp(info, source.info),
    dropped:
      droppedOf(errorsSince(originOf(own, memo), info), own, source) ??
      hiddenLossOf(info, isPointed || info.follows(...NOWHERE)),
    progress: isPointed && source ? progressOf(info, source.info) : undefined,
  };
}
