import { formatTimestamp } from '../base/duration.js';
import { InvalidError } from '../kube/errors.js';
import { LeaseLostError, lastHolderOf } from '../kube/lease.js';
import { UPDATE_MANAGER } from '../kube/managed-fields.js';
import { refuseIfUpgrading } from '../locks/upgrade-lock.js';
import { judgeRelease } from '../release/inventory.js';
import { Journal } from '../release/journal/journal.js';
import type { Release } from '../release/release.js';
import { leaseNameOf, noSuchRelease } from '../release/release.js';
import { redactEntries } from '../release/secrets.js';
import type { CommandResult } from '../rollout/reports.js';
import type { Run } from '../rollout/run.js';
import { warning } from '../rollout/run.js';
import { summarize } from '../verdict/summary.js';
import { execute } from './execute/execute.js';
import { storeUndo } from './execute/store.js';
import { newNonce } from './inputs/read.js';
import type { Locks } from './lock.js';
import { LeaseBusyError, withLease } from './lock.js';
import type { Mode, PlanOptions } from './plan/types.js';
import type { UndoTarget } from './plan/undo-target.js';
import { invertEntries, removalWarning, resolveUndoTarget, wasKilledBeforeWriting } from './plan/undo-target.js';
import { outcomeOf } from './step/outcome.js';
import { startUndo } from './step/start.js';
import type { StoredProgress } from './step/types.js';

export interface UndoRequest {
  toRevision: number | undefined;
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

async function nothingToUndo(
  run: Run,
  journal: Journal,
  { toRevision, mode }: UndoRequest,
  wasKilled: boolean,
): Promise<CommandResult> {
  const already = wasKilled ? 'had its last deploy killed before that changed anything' : 'was already taken back';
  const why =
    toRevision === undefined
      ? `${already}, so nothing was changed; --to-revision goes further`
      : `is already on revision ${toRevision}`;
  const summary = summarize(mode === 'wait' ? await judgeRelease(run, journal, true) : []);
  return {
    ...summary,
    message: `release/${journal.release.name} ${why}${summary.outcome === 'complete' ? '' : `, but ${summary.message}`}`,
  };
}

async function goBack(
  run: Run,
  journal: Journal,
  route: UndoTarget,
  request: UndoRequest,
  locks?: Locks,
): Promise<CommandResult> {
  const { release, points } = journal;
  const { mode, timeout, confirm } = request;
  const { undone, redone } = route;
  const revision =
    request.toRevision ??
    points.findLast((point) => point.state !== 'restored' && !undone.includes(point))?.revision ??
    undone[0]?.base;
  const entries = [...invertEntries(await journal.entriesOf(redone)), ...(await journal.entriesOf(undone))];
  redactEntries(run.client.redactor, entries);
  const addresses = entries.map(({ address }) => address);
  await (locks ? locks.objects.acquire(addresses) : refuseIfUpgrading(run.client, addresses));
  const lease = locks?.lease;
  const removal = revision === undefined && removalWarning(release, undone, entries, undone.at(-1)?.revision ?? 0);
  if (removal) run.emit(warning(removal));
  if (removal && lease && confirm && !(await confirm(`Delete release/${release.name}?`)))
    throw new InvalidError('the undo was not confirmed; nothing was changed');

  const plan = { release, options: NO_OPTIONS, nonce: newNonce(), objects: [], dropped: [], stages: [], warnings: [] };
  const goal = points.find((point) => point.revision === revision);
  const inventory = goal ? (await journal.read(goal, 'readable')).inventory : [];
  const start = startUndo(route, { entries, inventory }, run.client.clock.monotonic() + timeout);
  const store = lease && ((stored: StoredProgress) => storeUndo(journal, route, stored));
  await store?.(start.stored);
  const progress = await execute(run, start, { plan: { ...plan, mode, timeout, limits: run.limits }, store, lease });
  const { outcome, message } = outcomeOf(plan, progress, { undo: { revision, isDryRun: mode === 'dry-run' } });
  return { outcome, message, workloads: [...(progress.restore?.verdicts ?? [])] };
}

/** Restores the point of the last deploy, finished or not, or goes to a revision. */
export async function undoRelease(run: Run, release: Release, request: UndoRequest): Promise<CommandResult> {
  const isPlain = request.toRevision === undefined;
  const lastHolder = await lastHolderOf(run.client, leaseNameOf(release));
  const first = await Journal.open(run.client, release);
  if (first.points.length === 0 && !lastHolder) throw noSuchRelease(release);

  let wasKilled = request.mode === 'dry-run' && isPlain && wasKilledBeforeWriting(first.points, lastHolder);
  const undo = async (journal: Journal, locks?: Locks) => {
    if (wasKilled && !locks) return nothingToUndo(run, journal, request, true);
    if (journal.points.length === 0) throw noSuchRelease(release);
    const route = resolveUndoTarget(journal, request.toRevision);
    const isIdle = route.undone.length + route.redone.length === 0;
    const findings = await (isIdle
      ? nothingToUndo(run, journal, request, wasKilled)
      : goBack(run, journal, route, request, locks));
    if (locks) await journal.sweep().catch(() => {});
    return findings;
  };
  if (request.mode === 'dry-run') return undo(first);
  const onExpired = async (holder: string) => {
    wasKilled = isPlain && (await recordIfKilledBeforeWriting(run, release, holder));
  };
  const work = async (locks: Locks) => undo(await Journal.open(locks.lease.fence(run.client), release), locks);
  return withLease(run, run, release, 'an undo', work, onExpired).catch((error: unknown): CommandResult => {
    if (error instanceof LeaseBusyError) return { outcome: 'progressing', message: error.message };
    if (!(error instanceof LeaseLostError)) throw error;
    return { outcome: 'superseded', message: `the undo of release/${release.name} lost its Lease: ${error.message}` };
  });
}
