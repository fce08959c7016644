import type { Journal } from '../release/journal/journal.js';
import { isUnfinished } from '../release/journal/journal.js';
import { pauseMessage } from '../release/pause.js';
import type { HeldRelease } from './lock.js';

/** The release is not in a state in which the command may change it. */
export class UnmetPrecondition extends Error {
  constructor(
    readonly outcome: 'blocked' | 'superseded',
    message: string,
  ) {
    super(message);
  }
}

export function checkPreconditions(journal: Journal, ifRevision: number | undefined): void {
  const { current, release } = journal;
  if (ifRevision !== undefined && ifRevision !== (current?.revision ?? 0)) {
    const where = current
      ? `is at revision ${current.revision}, from ${current.holder ?? 'an earlier deploy'}`
      : 'has no revision';
    throw new UnmetPrecondition(
      'superseded',
      `nothing was changed: --if-revision expects ${ifRevision}, but release/${release.name} ${where}`,
    );
  }
  const paused = pauseMessage(journal);
  if (paused) throw new UnmetPrecondition('blocked', `nothing was changed: ${paused}`);
}

/** What became of the release while we waited for its Lease, if anything. */
export function movesWhileWaiting({ journal: { current, release }, waitedFor }: HeldRelease): string | undefined {
  const mover = waitedFor.findLast((holder) => holder === current?.holder || holder.startsWith('an undo '));
  if (!mover || (current && isUnfinished(current))) return undefined;
  return `${mover} has meanwhile left release/${release.name} at ${current ? `revision ${current.revision}` : 'no revision'}`;
}
