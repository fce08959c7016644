import { InvalidError } from '../kube/errors.js';
import type { Tenure } from '../kube/lease.js';
import type { Redactor } from '../rollout/redactor.js';
import type { Run } from '../rollout/run.js';
import { isUnfinished, Journal } from './journal.js';
import type { Point } from './journal-format.js';
import { withLease } from './lock.js';
import type { Release } from './release.js';
import { type Restoration, type RestoreOptions, restore } from './restore.js';
import { encodedValuesOf } from './secrets.js';

export interface ReleaseUndo {
  /** The deploys taken back, oldest first. None where there was nothing to do. */
  undone: Point[];
  /** The revision that stands afterwards; none where the first deploy was undone. */
  standing: number | undefined;
  restoration: Restoration;
}

export async function openExisting(run: Run, release: Release): Promise<Journal> {
  const journal = await Journal.open(run.client, release);
  if (journal.points.length > 0) return journal;
  throw new InvalidError(`release/${release.name} does not exist in namespace ${release.namespace}`);
}

function pointsToUndo({ points, release }: Journal, toRevision: number | undefined): Point[] {
  const standing = points.filter(({ state }) => state !== 'restored');
  if (toRevision === undefined) {
    // A retried undo must not go back a second time. One that was cut short may have covered several deploys.
    const pending = standing.filter(isUnfinished);
    return pending.length > 0 ? pending : standing.filter((point) => point === points.at(-1));
  }
  const reachable = standing.filter((point) => !isUnfinished(point)).map(({ revision }) => revision);
  if (reachable.includes(toRevision)) return standing.filter(({ revision }) => revision > toRevision);
  throw new InvalidError(
    `release/${release.name} cannot go back to revision ${toRevision}; it can go to ${reachable.join(', ') || 'none'}`,
  );
}

/** Restores the point of the last deploy, finished or not, or of all the deploys after a revision. */
export async function undoRelease(
  run: Run,
  release: Release,
  order: {
    toRevision: number | undefined;
    how: RestoreOptions['how'];
    timeout: number;
    redactor: Redactor;
    onBegin(): void;
  },
): Promise<ReleaseUndo> {
  const { toRevision, how } = order;
  const goBack = async (journal: Journal, tenure: Pick<Tenure, 'confirm'>): Promise<ReleaseUndo> => {
    const undone = pointsToUndo(journal, toRevision);
    const standing = journal.points.findLast(
      (point) => point.state !== 'restored' && !undone.includes(point),
    )?.revision;
    const entries = (await Promise.all(undone.map((point) => journal.read(point)))).flatMap((body) => body.entries);
    order.redactor.add(
      encodedValuesOf(entries.flatMap(({ before, after }) => [before, after])),
      entries.map(({ address }) => address.name).join(' '),
    );
    const writes = how !== 'dry-run' && undone.length > 0;
    const revisions = undone.map(({ revision }) => revision);
    if (writes) await journal.mark(revisions, { state: 'restoring' });
    if (writes) order.onBegin();
    const timed = { ...run, endsAt: performance.now() + order.timeout };
    const restoration = await restore(timed, tenure, entries, { failed: undone.some(({ failed }) => failed), how });
    if (writes && !restoration.isPending) await journal.mark(revisions, { state: 'restored' });
    if (writes) await journal.sweep().catch(() => {});
    return { undone, standing, restoration };
  };

  const journal = await openExisting(run, release);
  if (how === 'dry-run') return goBack(journal, { confirm: async () => {} });
  return withLease(run, run, release, 'an undo', async (tenure) => goBack(await openExisting(run, release), tenure));
}
