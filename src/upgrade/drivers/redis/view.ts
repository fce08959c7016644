import { plural } from '../../../verdict/wording.js';
import type { Memo, Side, SideView } from '../driver.js';
import { CLOSE_BYTES } from '../driver.js';
import type { Info } from './connection/info.js';
import type { Vocabulary } from './connection/servers.js';
import { errorsSince, originOf } from './notes.js';
import { canLoad, versionOf } from './versions.js';

/** A replica of this is sealed: nothing can listen on port 0. */
export const NOWHERE = ['127.0.0.1', 0] as const;

export interface Reading {
  info: Info;
  hasLinkUser: boolean;
  commands: Vocabulary;
}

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

/** After a full copy the append-only file is of no use until it has been rewritten. */
function isUnsaved(info: Info): boolean {
  const hasResumed = info.number('second_repl_offset') > 0;
  const isRewriting = info.number('aof_rewrite_in_progress') + info.number('aof_rewrite_scheduled') > 0;
  const hasFailed = info.text('aof_last_bgrewrite_status') === 'err';
  return info.number('aof_enabled') === 1 && !hasResumed && (isRewriting || hasFailed);
}

function streamOf(info: Info, source: Reading | undefined): SideView['stream'] {
  if (source && !source.hasLinkUser) return 'none';
  if (isCopying(info)) return 'copying';
  if (!source) return info.isLinked ? 'behind' : 'connecting';
  // Between two tries at a copy that it cannot load, it must not look harmless.
  if (!info.isLinked) return canFollow(info, source.info) ? 'connecting' : 'copying';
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

function progressOf(info: Info, source: Info): SideView['progress'] {
  const bytesCopied = info.number('total_net_repl_input_bytes');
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
export function membersOf(side: Side, leader: Info, members: Info[], { port }: Memo): SideView['members'] {
  if (members.some((member) => !member.follows(side.address, port) && !member.isLoading)) return 'astray';
  const isWith = (member: Info) =>
    member.isLinked && member.history === leader.history && leader.offset - member.offset <= CLOSE_BYTES;
  return members.filter(isWith).length >= (side.statefulSet.spec?.replicas ?? 1) - 1 ? 'together' : 'syncing';
}

export function viewOf(
  own: Reading & Pick<Side, 'name'>,
  other: { address: string | undefined; reading: Reading | undefined },
  memo: Memo,
): Omit<SideView, 'members'> {
  const { info, commands } = own;
  const source = other.reading;
  const isPointed = info.follows(other.address, memo.port);
  return {
    incarnation: info.text('run_id'),
    acceptsWrites: acceptsWrites(info),
    tookWrites: info.commandsRun.some((name) => commands.writes.has(name)),
    isEmpty: !info.hasKeys && !info.isLoading,
    stream: isPointed ? streamOf(info, source) : 'none',
    isAttached: !info.isPrimary && !info.follows(...NOWHERE),
    canFollow: !!source && canFollow(info, source.info),
    hasAll: !!source && isSealed(source.info) && hasCaughtUp(info, source.info),
    dropped: droppedOf(errorsSince(originOf(own, memo), info), own, source),
    progress: isPointed && source ? progressOf(info, source.info) : undefined,
  };
}
