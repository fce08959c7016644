import { enumerate } from '../../base/wording.js';
import { InvalidError } from '../../kube/errors.js';
import { nameOf } from '../../kube/identity.js';
import { lineOf } from '../../release/drift/shipped.js';
import type { JournalEntry, RestorePoint } from '../../release/journal/format.js';
import type { Journal } from '../../release/journal/journal.js';
import { isUnfinished } from '../../release/journal/journal.js';
import { historiesOf } from '../../release/journal/object-history.js';
import type { Release } from '../../release/release.js';
import { undoCommand } from '../../release/release.js';
import { isJobType } from '../../rollout/workloads.js';
import { mayRestoreByReplacing } from '../apply/replace.js';

export interface UndoRoute {
  /** The deploys to take back, oldest first. */
  undone: RestorePoint[];
  /** Those that had been undone, and are brought back. */
  redone: RestorePoint[];
  /** Where it leads. None for before the first deploy. */
  revision: number | undefined;
  /** Whether it goes to that revision as `history` shows it, and not to what was running before an unfinished deploy. */
  followsFiles: boolean;
}

export function undoRouteOf({ points, release }: Journal, toRevision: number | undefined): UndoRoute {
  const kept = points.filter(({ state }) => state !== 'restored');
  if (toRevision === undefined) {
    // A retried undo must not go back a second time. One that was cut short may have covered several deploys.
    const pending = kept.filter(isUnfinished);
    const undone = pending.length > 0 ? pending : kept.filter((point) => point === points.at(-1));
    const revision = kept.findLast((point) => !undone.includes(point))?.revision ?? undone[0]?.base;
    return { undone, redone: [], revision, followsFiles: pending.every(({ undo }) => undo?.followsFiles) };
  }
  // The oldest point still leads back to the revision before it, whose own point is gone.
  const origin = points[0]?.base;
  const isReachable = ({ revision, failed, filesDigest, state }: RestorePoint) =>
    !failed &&
    filesDigest !== '' &&
    state !== 'open' &&
    [undefined, origin].includes(lineOf(points, revision)[0]?.base);
  const reachable = [
    origin ?? [],
    points
      .filter((point) => isReachable(point) || (point.state !== 'restored' && !isUnfinished(point)))
      .map(({ revision }) => revision),
  ].flat();
  if (!reachable.includes(toRevision)) {
    throw new InvalidError(
      `release/${release.name} cannot go back to revision ${toRevision}; it can go to ${reachable.join(', ') || 'none'}`,
    );
  }
  const line = lineOf(points, toRevision);
  const redone = line.filter((point) => point.state === 'restored' || isUnfinished(point));
  const undone = kept.filter((point) => (redone.length > 0 ? !line.includes(point) : point.revision > toRevision));
  return { undone, redone, revision: toRevision, followsFiles: true };
}

/** The writes that took some points back. To take those back in turn brings the points again. */
export function invertEntries(entries: readonly JournalEntry[]): JournalEntry[] {
  return entries
    .filter(({ temporary, address }) => !temporary && !isJobType(address.resource))
    .map(({ address, before, after, fieldManager, replaced }) => ({
      address,
      replaced:
        replaced || mayRestoreByReplacing([{ address, before, after, fieldManager, confirmed: true }]) || undefined,
      before: after,
      after: before,
      fieldManager,
      confirmed: true,
    }))
    .toReversed();
}

export function removalWarning(
  release: Release,
  [first]: readonly RestorePoint[],
  entries: readonly JournalEntry[],
  newest: number,
): string | undefined {
  const created = historiesOf(entries).filter(({ entries: [one] }) => !one?.before && !one?.temporary);
  if (first?.base !== undefined || !first || first.failed || first.state === 'open' || created.length === 0)
    return undefined;
  const names = enumerate(
    created.map(({ address }) => nameOf(address)),
    10,
  );
  return `revision ${first.revision} is the first of release/${release.name}, so undoing it deletes ${names}. To bring them back: ${undoCommand(release)} --to-revision ${newest}`;
}

/** A deploy that left its Lease behind, and nothing in the journal. To undo it must not undo the one before it. */
export function wasKilledBeforeWriting(
  points: readonly RestorePoint[],
  lastHolder: string | undefined,
): lastHolder is string {
  return (
    Boolean(lastHolder?.startsWith('a deploy ')) &&
    !points.some((point) => point.holder === lastHolder || isUnfinished(point))
  );
}
