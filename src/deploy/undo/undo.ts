import { allDone } from '../../base/all-done.js';
import { formatTimestamp } from '../../base/duration.js';
import { InvalidError } from '../../kube/errors.js';
import { keyOf, nameOf } from '../../kube/identity.js';
import { LeaseLostError, lastHolderOf } from '../../kube/lease.js';
import { UPDATE_MANAGER } from '../../kube/managed-fields.js';
import { requestAbort } from '../../locks/abort-request.js';
import { refuseIfUpgrading } from '../../locks/upgrade-lock.js';
import { describeEdits, driftEvent } from '../../release/drift/drift.js';
import { judgeRelease } from '../../release/inventory.js';
import { isUnfinished, Journal } from '../../release/journal/journal.js';
import type { Release } from '../../release/release.js';
import { leaseNameOf, noSuchRelease } from '../../release/release.js';
import type { CommandResult } from '../../rollout/reports.js';
import type { Run } from '../../rollout/run.js';
import { note, warning } from '../../rollout/run.js';
import { summarize } from '../../verdict/summary.js';
import { execute } from '../execute/execute.js';
import { storeUndo } from '../execute/store.js';
import { newNonce } from '../inputs/read.js';
import type { HeldRelease } from '../lock.js';
import { LeaseBusyError, withLease } from '../lock.js';
import type { Expected, Mode, PlanOptions } from '../plan/types.js';
import { checkPreconditions, UnmetPrecondition } from '../preconditions.js';
import { outcomeOf } from '../step/outcome.js';
import { startUndo } from '../step/start.js';
import type { StoredProgress } from '../step/types.js';
import { asStored, readUndoInputs, resolveKept } from './inputs.js';
import { driftOverwritten, refuseOverwriting, undoWarnings } from './objections.js';
import type { UndoRoute } from './route.js';
import { removalWarning, undoRouteOf, wasKilledBeforeWriting } from './route.js';
import type { UndoTarget } from './targets.js';
import { changesObject, entriesTowards, expectedAfter, undoTargets } from './targets.js';

export interface UndoRequest {
  toRevision: number | undefined;
  ifRevision?: number | undefined;
  /** `KIND/NAME`s to leave out. */
  keep?: readonly string[];
  force?: boolean | undefined;
  mode: Mode;
  timeout: number;
  /** Asks a person, where there is one. */
  confirm?: ((question: string) => Promise<boolean>) | undefined;
}

const NO_OPTIONS: PlanOptions = {
  fieldManager: UPDATE_MANAGER,
  prune: false,
  rollback: true,
  steps: [],
  hold: 0,
  checks: [],
};

/**
 * Taking the Lease wipes out the only trace of a deploy that was killed before its first write. An undo that was cut short
 * after that would leave the next one to undo the deploy before, so the journal is told first. Its precondition stands in for the Lease.
 */
async function recordIfKilledBeforeWriting({ client }: Run, release: Release, holder: string): Promise<boolean> {
  const journal = await Journal.open(client, release);
  if (!wasKilledBeforeWriting(journal.points, holder)) return false;
  const base = journal.current?.revision;
  const point = { revision: journal.nextRevision, base, holder, failed: false, images: [], filesDigest: '' };
  await journal.save(
    { ...point, state: 'restored', created: formatTimestamp(client.now()), operation: base ? 'upgrade' : 'install' },
    { entries: [], inventory: [] },
  );
  return true;
}

/** One undo, once the journal that it goes by has been read. */
interface Undo {
  run: Run;
  request: UndoRequest;
  journal: Journal;
  /** None in a dry run. */
  held?: HeldRelease;
}

/** `why` continues a sentence that begins with the release's name. */
async function nothingToUndo({ run, request, journal }: Undo, why: string): Promise<CommandResult> {
  const summary = summarize(request.mode === 'wait' ? await judgeRelease(run, journal, {}) : []);
  return {
    ...summary,
    message: `release/${journal.release.name} ${why}${summary.outcome === 'complete' ? '' : `, but ${summary.message}`}`,
  };
}

/** Reads and checks all that the undo would do, and warns of it. */
async function prepare({ run, request, journal }: Undo, route: UndoRoute) {
  const { client, emit } = run;
  const goal = journal.points.find((point) => point.revision === route.revision);
  const inputs = await readUndoInputs(client, journal, route, goal, route.followsFiles);
  const all = undoTargets(inputs);
  const named = await resolveKept(
    client,
    request.keep ?? [],
    all.map(({ address }) => address),
    journal.release,
  );
  const keep = [...new Set([...named, ...route.undone.flatMap(({ undo }) => undo?.keep ?? [])])];
  const isKept = ({ address }: UndoTarget) => keep.includes(keyOf(address));
  const targets = await allDone(all.filter((one) => !isKept(one)).map((target) => asStored(client, target)));
  const drift = driftOverwritten(targets, inputs);
  emit(driftEvent(drift));
  const inventory = goal ? (await journal.read(goal, 'readable')).inventory : [];
  return { inputs, targets, drift, keep, inventory, kept: all.filter(isKept).map(({ address }) => nameOf(address)) };
}

/** `idleReason` says why there is nothing to do, should the route be empty and the objects as they are to be. */
async function goBack(undo: Undo, route: UndoRoute, idleReason: string): Promise<CommandResult> {
  const { run, request, journal, held } = undo;
  const { release } = journal;
  const { mode, timeout, confirm, force } = request;
  const { revision, undone, redone } = route;
  const { inputs, targets, drift, keep, kept, inventory } = await prepare(undo, route);
  if (undone.length + redone.length === 0) {
    const differing = targets
      .filter(changesObject)
      .map((one) => ({ ...one, conflict: 'it is not as that revision gives it' }));
    if (differing.length === 0) return nothingToUndo(undo, idleReason);
    if (!force)
      refuseOverwriting(
        `release/${release.name} is at revision ${revision}, but its objects have other changes`,
        differing,
        drift,
      );
  }
  if (!force) refuseOverwriting('this undo would overwrite changes that others have made', targets, drift);
  const entries = targets.flatMap(entriesTowards);
  const addresses = entries.map(({ address }) => address);
  await (held ? held.objects.acquire(addresses) : refuseIfUpgrading(run.client, addresses));
  const removal = revision === undefined && removalWarning(release, undone, entries, undone.at(-1)?.revision ?? 0);
  const overwritten = describeEdits(drift).map((phrase) => `--force overwrites a change made by hand: ${phrase}`);
  for (const message of [...overwritten, ...undoWarnings(targets, inputs), ...(removal ? [removal] : [])])
    run.emit(warning(message));

  const plan = {
    release,
    options: NO_OPTIONS,
    nonce: newNonce(),
    objects: [],
    dropped: [],
    stages: [],
    warnings: [],
    timeout,
    limits: run.limits,
  };
  const startWith = (expected: Expected[]) =>
    startUndo(route, { entries, inventory, expected }, run.client.clock.monotonic() + timeout);
  if (held && !force) {
    const { restore } = await execute({ ...run, emit() {} }, startWith([]), { plan: { ...plan, mode: 'dry-run' } });
    const problems = restore?.problems.map(({ message }) => message) ?? [];
    if (problems.length > 0)
      throw new InvalidError(
        [
          'nothing was changed, since not all can go back. --keep KIND/NAME leaves an object out, and --force does what it can',
          ...problems,
        ].join('\n'),
      );
  }
  if (removal && held && confirm && !(await confirm(`Delete release/${release.name}?`)))
    throw new InvalidError('the undo was not confirmed; nothing was changed');
  const start = startWith(held ? expectedAfter(targets, inputs) : []);
  const store =
    held &&
    ((stored: StoredProgress) =>
      storeUndo(
        journal,
        route,
        stored,
        route.followsFiles || keep.length > 0 ? { keep, followsFiles: route.followsFiles } : undefined,
      ));
  await store?.(start.stored);
  const progress = await execute(run, start, { plan: { ...plan, mode }, store, lease: held?.lease });
  const { outcome, message } = outcomeOf(plan, progress, { undo: { revision, kept, isDryRun: mode === 'dry-run' } });
  return { outcome, message, workloads: [...(progress.restore?.verdicts ?? [])] };
}

function undoWith(undo: Undo, wasKilled: boolean): Promise<CommandResult> {
  const {
    journal,
    request: { toRevision },
  } = undo;
  const further = 'so nothing was changed; --to-revision goes further';
  if (wasKilled) return nothingToUndo(undo, `had its last deploy killed before that changed anything, ${further}`);
  if (journal.points.length === 0) throw noSuchRelease(journal.release);
  const idleReason =
    toRevision === undefined ? `was already taken back, ${further}` : `is already on revision ${toRevision}`;
  return goBack(undo, undoRouteOf(journal, toRevision), idleReason);
}

/** Whoever asked for the undo has not seen a revision that came while it waited, and that may be the fix. */
function refuseNewer({ current, release }: Journal, seen: Journal, stopped: string | undefined): void {
  if (!current || isUnfinished(current)) return;
  if (current.revision < seen.nextRevision && !(stopped && current.holder === stopped)) return;
  throw new UnmetPrecondition(
    'superseded',
    `nothing was changed: ${current.holder} has meanwhile completed revision ${current.revision} of release/${release.name}; to take that back, run the undo again`,
  );
}

async function undoUnderLease(run: Run, first: Journal, request: UndoRequest): Promise<CommandResult> {
  const { release } = first;
  const isPlain = request.toRevision === undefined;
  let asked: string | undefined;
  let wasKilled = false;
  const onHeld = async (holder: string, identity: string) => {
    if (asked || !holder.startsWith('a deploy ')) return;
    asked = holder;
    await requestAbort(run.client, leaseNameOf(release), holder, identity);
    run.emit(note(`asking ${holder} to stop and go back`));
  };
  const onExpired = async (holder: string) => {
    wasKilled = isPlain && (await recordIfKilledBeforeWriting(run, release, holder));
  };
  return withLease(run, run, { release, purpose: 'an undo', onHeld, onExpired }, async (held) => {
    const { journal, lease } = held;
    const stopped = asked === lease.expiredHolder ? undefined : asked;
    refuseNewer(journal, first, stopped);
    checkPreconditions(journal, stopped ? undefined : request.ifRevision);
    const undo = { run, request, journal, held };
    const isBack = stopped && isPlain && !journal.points.some(isUnfinished);
    const where = journal.current ? `is on revision ${journal.current.revision}` : 'is as before its first deploy';
    const result = await (isBack ? nothingToUndo(undo, where) : undoWith(undo, wasKilled));
    await journal.sweep().catch(() => {});
    return stopped ? { ...result, message: `stopped ${stopped}; ${result.message}` } : result;
  });
}

async function undoOrRehearse(run: Run, release: Release, request: UndoRequest): Promise<CommandResult> {
  const lastHolder = await lastHolderOf(run.client, leaseNameOf(release));
  const journal = await Journal.open(run.client, release);
  if (journal.points.length === 0 && !lastHolder) throw noSuchRelease(release);
  checkPreconditions(journal, request.ifRevision);
  if (request.mode !== 'dry-run') return undoUnderLease(run, journal, request);
  return undoWith(
    { run, request, journal },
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
