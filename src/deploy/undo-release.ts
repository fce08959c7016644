import { InvalidError } from '../kube/errors.js';
import { lastHolderOf, type Tenure } from '../kube/lease.js';
import type { Address } from '../kube/resources.js';
import type { DeployLock } from '../locks/deploy-lock.js';
import type { Run } from '../rollout/run.js';
import { enumerate } from '../verdict/wording.js';
import { chainsOf } from './chains.js';
import { concealEntries } from './concealment.js';
import { isJobType, nameOf } from './identity.js';
import { isUnfinished, Journal } from './journal.js';
import type { Entry, Point } from './journal-format.js';
import { withLease } from './lock.js';
import { noSuchRelease, type Release, recordName, undoCommand } from './release.js';
import { type Restoration, type RestoreOptions, restore } from './restore.js';
import { isStillborn, recordIfStillborn, recordStillborn } from './stillborn.js';

export interface ReleaseUndo {
  /** The deploys taken back, oldest first. None where there was nothing to do. */
  undone: Point[];
  /** Those that had been undone, and are brought back. */
  redone: Point[];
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
  /** Told which objects are to be restored, before any write. It may refuse. */
  onObjects(addresses: readonly Address[]): Promise<void>;
  /** Told, before any write, that the release is about to be deleted. It may refuse. */
  onRemoval(warning: string): Promise<void>;
  onBegin(): void;
}

/** A revision, and those that it was built on as far as they are kept, oldest first. */
function lineOf(points: readonly Point[], revision: number | undefined): Point[] {
  const point = points.find((one) => one.revision === revision);
  return point
    ? [
        ...lineOf(
          points.filter((one) => one.revision < point.revision),
          point.base,
        ),
        point,
      ]
    : [];
}

function routeTo({ points, release }: Journal, toRevision: number | undefined): Pick<ReleaseUndo, 'undone' | 'redone'> {
  const standing = points.filter(({ state }) => state !== 'restored');
  if (toRevision === undefined) {
    // A retried undo must not go back a second time. One that was cut short may have covered several deploys.
    const pending = standing.filter(isUnfinished);
    return { undone: pending.length > 0 ? pending : standing.filter((point) => point === points.at(-1)), redone: [] };
  }
  // The oldest point still leads back to the revision before it, whose own point is gone.
  const origin = points[0]?.base;
  const isReachable = ({ revision, failed, filesDigest, state }: Point) =>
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
  const undone = standing.filter((point) => (redone.length > 0 ? !line.includes(point) : point.revision > toRevision));
  return { undone, redone };
}

/** The writes that took some points back. To take those back in turn brings the points again. */
function undoingOf(entries: readonly Entry[]): Entry[] {
  return entries
    .filter(({ temporary, address }) => !temporary && !isJobType(address.resource))
    .map(({ address, before, after, fieldManager }) => ({
      address,
      before: after,
      after: before,
      fieldManager,
      confirmed: true,
    }))
    .toReversed();
}

function removalWarning(
  release: Release,
  [first]: readonly Point[],
  entries: readonly Entry[],
  newest: number,
): string | undefined {
  const created = chainsOf(entries).filter(({ entries: [one] }) => !one?.before && !one?.temporary);
  if (first?.base !== undefined || !first || first.failed || first.state === 'open' || created.length === 0)
    return undefined;
  const names = enumerate(
    created.map(({ address }) => nameOf(address)),
    10,
  );
  return `revision ${first.revision} is the first of release/${release.name}, so undoing it deletes ${names}. To bring them back: ${undoCommand(release)} --to-revision ${newest}`;
}

async function goBack(run: Run, journal: Journal, lastHolder: string | undefined, order: Order): Promise<ReleaseUndo> {
  const { toRevision, how } = order;
  const wasStillborn = toRevision === undefined && isStillborn(journal, lastHolder);
  if (!wasStillborn && journal.points.length === 0) throw noSuchRelease(journal.release);
  if (wasStillborn && how !== 'dry-run') await recordStillborn(run, journal, lastHolder);
  const { undone, redone } = wasStillborn ? { undone: [], redone: [] } : routeTo(journal, toRevision);
  const standing =
    toRevision ??
    journal.points.findLast((point) => point.state !== 'restored' && !undone.includes(point))?.revision ??
    undone[0]?.base;
  const entries = [...undoingOf(await journal.entriesOf(redone)), ...(await journal.entriesOf(undone))];
  concealEntries(run.client, entries);
  await order.onObjects(entries.map(({ address }) => address));
  const warning =
    standing === undefined && removalWarning(journal.release, undone, entries, undone.at(-1)?.revision ?? 0);
  if (warning) await order.onRemoval(warning);
  const points = [...redone, ...undone];
  const writes = how !== 'dry-run' && points.length > 0;
  const revisionsOf = (some: readonly Point[]) => some.map(({ revision }) => revision);
  // What an earlier restore has noted holds only for the same way back.
  const isRetry = redone.length === 0 && points.every(({ state, exposedPods }) => state === 'restoring' && exposedPods);
  const exposedPods = isRetry ? points[0]?.exposedPods : undefined;
  if (writes) order.onBegin();
  if (writes) await journal.mark(revisionsOf(points), () => ({ state: 'restoring', exposedPods }));
  const timed = { ...run, endsAt: performance.now() + order.timeout };
  const intended = points[0] && {
    begun: points[0].created,
    entries,
    exposedPods,
    noteExposed: (uids: string[]) => journal.mark(revisionsOf(undone), () => ({ exposedPods: uids })),
  };
  const { release } = journal;
  const restoration = await restore(timed, entries, {
    release,
    failed: undone.some(({ failed }) => failed),
    how,
    intended,
  });
  if (writes && !restoration.isPending) {
    const stateOf = (revision: number) => (revisionsOf(redone).includes(revision) ? 'complete' : 'restored');
    await journal.mark(revisionsOf(points), ({ revision }) => ({ state: stateOf(revision), exposedPods: undefined }));
  }
  if (how !== 'dry-run') await journal.sweep().catch(() => {});
  return { undone, redone, wasStillborn, standing, restoration };
}

/** Restores the point of the last deploy, finished or not, or of all the deploys after a revision. */
export async function undoRelease(run: Run, release: Release, order: Order): Promise<ReleaseUndo> {
  const lastHolder = await lastHolderOf(run.client, recordName(release));
  const journal = await Journal.open(run.client, release);
  if (journal.points.length === 0 && !lastHolder) throw noSuchRelease(release);
  if (order.how === 'dry-run') return goBack(run, journal, lastHolder, order);
  let isRecorded = false;
  const onExpired = async (holder: string) => {
    isRecorded = order.toRevision === undefined && (await recordIfStillborn(run, release, holder));
  };
  const work = async (tenure: Tenure, objects: DeployLock): Promise<ReleaseUndo> => {
    const client = tenure.fence(run.client);
    const locking: Order = { ...order, onObjects: (addresses) => objects.acquire(addresses) };
    const undo = await goBack({ ...run, client }, await Journal.open(client, release), tenure.predecessor, locking);
    return { ...undo, wasStillborn: undo.wasStillborn || (isRecorded && undo.undone.length === 0) };
  };
  return withLease(run, run, release, 'an undo', work, onExpired);
}
