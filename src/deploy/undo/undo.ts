import { formatTimestamp } from '../../base/duration.js';
import { InvalidError } from '../../kube/errors.js';
import { LeaseLostError, lastHolderOf } from '../../kube/lease.js';
import { putNote } from '../../locks/steering.js';
import { HELM_MANAGER } from '../../release/helm/marks.js';
import { chartOf } from '../../release/helm/record.js';
import { isUnfinished, type Journal } from '../../release/journal/journal.js';
import type { Release } from '../../release/release.js';
import { leaseNameOf, noSuchRelease, undoCommand } from '../../release/release.js';
import type { StoredRelease } from '../../release/stored.js';
import {
  currentPoint,
  exists,
  isChart,
  liveRevision,
  numberOf,
  openRelease,
  withHelmRecords,
} from '../../release/stored.js';
import type { CommandResult } from '../../rollout/reports.js';
import type { Run } from '../../rollout/run.js';
import { note, warning } from '../../rollout/run.js';
import { LeaseBusyError, withLease } from '../lock.js';
import { checkPreconditions, UnmetPrecondition } from '../preconditions.js';
import { planShipment, rehearse, ship } from '../ship.js';
import { REMOVAL } from '../sources/removal.js';
import { rollbackSource, rollbackTarget } from './chart.js';
import { goBack, nothingToUndo } from './go-back.js';
import type { Undo, UndoRequest } from './request.js';
import { NO_OPTIONS } from './request.js';
import { undoRouteOf, wasKilledBeforeWriting } from './route.js';

/**
 * Taking the Lease wipes out the only trace of a deploy that was killed before its first write. An undo that was cut short
 * after that would leave the next one to undo the deploy before, so the journal is told first. Its precondition stands in for the Lease.
 */
async function recordIfKilledBeforeWriting({ client }: Run, release: Release, holder: string): Promise<boolean> {
  const stored = await openRelease(client, release);
  const { journal, latest } = stored;
  if (!wasKilledBeforeWriting(journal.points, holder)) return false;
  const base = journal.current?.revision;
  const helm =
    latest && isChart(stored)
      ? { revision: latest.version + 1, chart: chartOf(latest), deployedAt: client.timestamp() }
      : undefined;
  const point = { revision: journal.nextRevision, base, holder, helm, failed: false, images: [], filesDigest: '' };
  await journal.save(
    { ...point, state: 'restored', created: formatTimestamp(client.now()), operation: base ? 'upgrade' : 'install' },
    { entries: [], inventory: [] },
  );
  return true;
}

/** Deploys an earlier record of Helm's. To undo a chart's only revision is to remove it. */
async function undoChart(undo: Undo): Promise<CommandResult> {
  const { run, request, stored, held } = undo;
  const { release } = stored;
  const { mode, timeout, shipper, confirm } = request;
  const target = rollbackTarget(stored, request.toRevision);
  if (typeof target === 'string') return nothingToUndo(undo, target);
  if (!target && stored.journal.points.some(({ helm, state }) => !helm && state !== 'restored'))
    throw new InvalidError(
      `release/${release.name} was shipped as files before its first chart, and Helm has no record of that; deploy those files again`,
    );
  if (!target && (stored.helm[0]?.version ?? 1) !== 1)
    throw new InvalidError(`Helm keeps no earlier revision of release/${release.name} that has worked`);
  if (!target)
    run.emit(
      warning(
        `release/${release.name} has no earlier revision, so undoing it removes it. To bring it back: ${undoCommand(release)} --to-revision 1`,
      ),
    );
  if (!target && held && confirm && !(await confirm(`Delete release/${release.name}?`)))
    throw new InvalidError('the undo was not confirmed; nothing was changed');
  const options = { ...NO_OPTIONS, fieldManager: HELM_MANAGER, prune: true, shipper };
  const source = target ? rollbackSource(target, request) : REMOVAL;
  const deploy = { run, release, source, request: { options, mode, timeout, interrupt: run.client.signal } };
  const shipment = await source.load(run.client, stored);
  const { outcome, message, verdicts } = await (held
    ? ship(deploy, held, stored, shipment)
    : rehearse(deploy, await planShipment(deploy, stored, shipment)));
  return { outcome, message, workloads: verdicts };
}

function undoWith(undo: Undo, wasKilled: boolean): Promise<CommandResult> {
  const {
    stored,
    request: { toRevision, isAbort },
  } = undo;
  const further = 'so nothing was changed; --to-revision goes further';
  if (wasKilled) return nothingToUndo(undo, `had its last deploy killed before that changed anything, ${further}`);
  if (!exists(stored)) throw noSuchRelease(stored.release);
  const point = currentPoint(stored);
  // Helm has no record of a deploy that did not finish, so that goes back by the journal.
  const isRestore = toRevision === undefined && point && isUnfinished(point) && (isAbort || !point.helm?.rollbackTo);
  if (isAbort && !isRestore)
    return Promise.resolve({
      outcome: 'complete',
      message: `no deploy of release/${stored.release.name} is under way, so nothing was changed`,
    });
  if (isChart(stored) && !isRestore) return undoChart(undo);
  const idleReason =
    toRevision === undefined ? `was already taken back, ${further}` : `is already on revision ${toRevision}`;
  return goBack(undo, undoRouteOf(stored.journal, toRevision), idleReason);
}

/** Whoever asked for the undo has not seen a revision that came while it waited, and that may be the fix. */
function refuseNewer({ current, release }: Journal, seen: Journal, asked: readonly string[]): void {
  if (!current || isUnfinished(current)) return;
  const wasSeen = seen.points.some((point) => point.revision === current.revision && !isUnfinished(point));
  if (wasSeen && !asked.includes(current.holder ?? '')) return;
  throw new UnmetPrecondition(
    'superseded',
    `nothing was changed: ${current.holder} has meanwhile completed revision ${numberOf(current)} of release/${release.name}; to take that back, run: ${undoCommand(release)}`,
  );
}

/** A pause must not keep anyone from stopping a deploy. */
function isStopping({ isAbort, toRevision }: UndoRequest, { journal }: StoredRelease, isRunning: boolean): boolean {
  return isAbort || (toRevision === undefined && (isRunning || journal.points.some(({ state }) => state === 'open')));
}

async function undoUnderLease(run: Run, first: Journal, request: UndoRequest): Promise<CommandResult> {
  const { release } = first;
  const isPlain = request.toRevision === undefined;
  const asked: string[] = [];
  let wasKilled = false;
  const onHeld = async (holder: string, identity: string) => {
    if (!holder.startsWith('a deploy ')) return;
    asked.push(holder);
    await putNote(run.client, leaseNameOf(release), holder, 'abort', { by: identity });
    run.emit(note(`asking ${holder} to stop and go back`));
  };
  const onExpired = async (holder: string) => {
    wasKilled = isPlain && (await recordIfKilledBeforeWriting(run, release, holder));
  };
  return withLease(run, run, { release, purpose: 'an undo', onHeld, onExpired }, async (held) => {
    const { journal, lease } = held;
    const alive = asked.filter((holder) => holder !== lease.expiredHolder);
    const stopped = alive.join(' and ');
    const stored = await withHelmRecords(run.client, journal);
    refuseNewer(journal, first, alive);
    checkPreconditions(stored, stopped ? undefined : request.ifRevision, isStopping(request, stored, stopped !== ''));
    const undo = { run, request, stored, held };
    const isBack = stopped && isPlain && !journal.points.some(isUnfinished);
    const where = liveRevision(stored) ? `is on revision ${liveRevision(stored)}` : 'is as before its first deploy';
    const result = await (isBack ? nothingToUndo(undo, where) : undoWith(undo, wasKilled));
    await journal.sweep().catch(() => {});
    return stopped ? { ...result, message: `stopped ${stopped}; ${result.message}` } : result;
  });
}

async function undoOrRehearse(run: Run, release: Release, request: UndoRequest): Promise<CommandResult> {
  const lastHolder = await lastHolderOf(run.client, leaseNameOf(release));
  const stored = await openRelease(run.client, release);
  const { journal } = stored;
  if (!exists(stored) && !lastHolder) throw noSuchRelease(release);
  checkPreconditions(stored, request.ifRevision, isStopping(request, stored, lastHolder !== undefined));
  if (request.mode !== 'dry-run') return undoUnderLease(run, journal, request);
  return undoWith(
    { run, request, stored },
    request.toRevision === undefined && wasKilledBeforeWriting(journal.points, lastHolder),
  );
}

/** Takes back the last deploy, finished or not, or goes to a revision. */
export function undoRelease(run: Run, release: Release, request: UndoRequest): Promise<CommandResult> {
  return undoOrRehearse(run, release, request).catch((error: unknown): CommandResult => {
    if (error instanceof UnmetPrecondition) return { outcome: error.outcome, message: error.message };
    if (error instanceof LeaseBusyError) return { outcome: 'progressing', message: error.message };
    if (!(error instanceof LeaseLostError)) throw error;
    return { outcome: 'superseded', message: `the undo of release/${release.name} lost its Lease: ${error.message}` };
  });
}
