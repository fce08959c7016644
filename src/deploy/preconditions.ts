import { isUnfinished } from '../release/journal/journal.js';
import { pauseMessage } from '../release/pause.js';
import type { StoredRelease } from '../release/stored.js';
import { currentPoint, liveRevision, numberOf } from '../release/stored.js';
import type { HeldRelease } from './lock.js';

/** The release is not in a state in which the command may change it, or need. */
export class UnmetPrecondition extends Error {
  constructor(
    readonly outcome: 'blocked' | 'superseded' | 'complete',
    message: string,
  ) {
    super(message);
  }
}

export function checkPreconditions(stored: StoredRelease, ifRevision: number | undefined, despitePause = false): void {
  const { journal, release } = stored;
  const revision = liveRevision(stored);
  if (ifRevision !== undefined && ifRevision !== (revision ?? 0)) {
    const where = revision
      ? `is at revision ${revision}, from ${currentPoint(stored)?.holder ?? 'Helm'}`
      : 'has no revision';
    throw new UnmetPrecondition(
      'superseded',
      `nothing was changed: --if-revision expects ${ifRevision}, but release/${release.name} ${where}`,
    );
  }
  const paused = pauseMessage(journal);
  if (paused && !despitePause) throw new UnmetPrecondition('blocked', `nothing was changed: ${paused}`);
}

/** What became of the release while we waited for its Lease, if anything. */
export function movesWhileWaiting({ journal: { current, release }, waitedFor }: HeldRelease): string | undefined {
  const mover = waitedFor.findLast((holder) => holder === current?.holder || holder.startsWith('an undo '));
  if (!mover || (current && isUnfinished(current))) return undefined;
  return `${mover} has meanwhile left release/${release.name} at ${current ? `revision ${numberOf(current)}` : 'no revision'}`;
}
