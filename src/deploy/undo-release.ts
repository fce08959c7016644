import { InvalidError } from '../kube/errors.js';
import { lastHolderOf, type Tenure } from '../kube/lease.js';
import type { Address } from '../kube/resources.js';
import type { DeployLock } from '../locks/deploy-lock.js';
import type { Redactor } from '../rollout/redactor.js';
import type { Run } from '../rollout/run.js';
import { concealEntries } from './concealment.js';
import { isUnfinished, Journal } from './journal.js';
import type { Point } from './journal-format.js';
import { withLease } from './lock.js';
import { noSuchRelease, type Release, recordName } from './release.js';
import { type Restoration, type RestoreOptions, restore } from './restore.js';
import { isStillborn, recordIfStillborn, recordStillborn } from './stillborn.js';

export interface ReleaseUndo {
  /** The deploys taken back, oldest first. None where there was nothing to do. */
  undone: Point[];
  /** The last deploy was killed before it changed anything. */
  wasStillborn: boolean;
  /** The revision that stands afterwards; none where the first deploy was undone. */
  standing: number | undefined;
  restoration: Restoration;
}

interface Order {
  toRevision: number | undefined;
  how: RestoreOptions['how'];
  timeout: number;
  redactor: Redactor;
  /** Told which objects a dry run would restore. It may refuse. */
  onObjects(addresses: readonly Address[]): Promise<void>;
  onBegin(): void;
}

function pointsToUndo({ points, release }: Journal, toRevision: number | undefined): Point[] {
  const standing = points.filter(({ state }) => state !== 'restored');
  if (toRevision === undefined) {
    // A retried undo must not go back a second time. One that was cut short may have covered several deploys.
    const pending = standing.filter(isUnfinished);
    return pending.length > 0 ? pending : standing.filter((point) => point === points.at(-1));
  }
  // The oldest point still leads back to the revision before it, whose own point is gone.
  const reachable = [
    points[0]?.base ?? [],
    standing.filter((point) => !isUnfinished(point)).map(({ revision }) => revision),
  ].flat();
  if (reachable.includes(toRevision)) return standing.filter(({ revision }) => revision > toRevision);
  throw new InvalidError(
    `release/${release.name} cannot go back to revision ${toRevision}; it can go to ${reachable.join(', ') || 'none'}`,
  );
}

async function goBack(run: Run, journal: Journal, lastHolder: string | undefined, order: Order): Promise<ReleaseUndo> {
  const { toRevision, how } = order;
  const wasStillborn = toRevision === undefined && isStillborn(journal, lastHolder);
  if (!wasStillborn && journal.points.length === 0) throw noSuchRelease(journal.release);
  if (wasStillborn && how !== 'dry-run') await recordStillborn(run, journal, lastHolder);
  const undone = wasStillborn ? [] : pointsToUndo(journal, toRevision);
  const standing =
    journal.points.findLast((point) => point.state !== 'restored' && !undone.includes(point))?.revision ??
    undone[0]?.base;
  const entries = await journal.entriesOf(undone);
  concealEntries(order.redactor, entries);
  await order.onObjects(entries.map(({ address }) => address));
  const writes = how !== 'dry-run' && undone.length > 0;
  const revisions = undone.map(({ revision }) => revision);
  if (writes) order.onBegin();
  if (writes) await journal.mark(revisions, { state: 'restoring' });
  const timed = { ...run, endsAt: performance.now() + order.timeout };
  const intended = undone[0] && {
    begun: undone[0].created,
    entries,
    exposed: undone.flatMap(({ exposed = [] }) => exposed),
    noteExposed: (exposed: Address[]) => journal.mark(revisions, { exposed }),
  };
  const restoration = await restore(timed, entries, { failed: undone.some(({ failed }) => failed), how, intended });
  if (writes && !restoration.isPending) await journal.mark(revisions, { state: 'restored' });
  if (how !== 'dry-run') await journal.sweep().catch(() => {});
  return { undone, wasStillborn, standing, restoration };
}

/** Restores the point of the last deploy, finished or not, or of all the deploys after a revision. */
export async function undoRelease(run: Run, release: Release, order: Order): Promise<ReleaseUndo> {
  const lastHolder = await lastHolderOf(run.client, recordName(release));
  const journal = await Journal.open(run.client, release);
  if (journal.points.length === 0 && !lastHolder) throw noSuchRelease(release);
  if (order.how === 'dry-run') return goBack(run, journal, lastHolder, order);
  let isRecorded = false;
  const onVacant = async () => {
    isRecorded = order.toRevision === undefined && (await recordIfStillborn(run, release));
  };
  const work = async (tenure: Tenure, objects: DeployLock): Promise<ReleaseUndo> => {
    const client = tenure.fence(run.client);
    const locking: Order = { ...order, onObjects: (addresses) => objects.acquire(addresses) };
    const undo = await goBack({ ...run, client }, await Journal.open(client, release), tenure.predecessor, locking);
    return { ...undo, wasStillborn: undo.wasStillborn || (isRecorded && undo.undone.length === 0) };
  };
  return withLease(run, run, release, 'an undo', work, onVacant);
}
