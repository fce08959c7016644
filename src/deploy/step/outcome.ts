// The one place where the end of a deploy or an undo becomes an outcome and a sentence.

import { enumerate } from '../../base/wording.js';
import type { Release } from '../../release/release.js';
import { undoCommand } from '../../release/release.js';
import { serverErrorCause } from '../../rollout/server-errors.js';
import { describeVerdict, summarize } from '../../verdict/summary.js';
import type { Outcome } from '../../verdict/types.js';
import type { Plan } from '../plan/types.js';
import { isRestorePending } from './stop.js';
import type { Failure, Progress, RestoreProgress } from './types.js';

export interface Conclusion {
  outcome: Outcome;
  message: string;
  rolledBack: boolean;
  warning?: string | undefined;
}

/** What an undo was to do. None for a deploy. */
export interface UndoGoal {
  /** None where it goes to before the first deploy. */
  revision: number | undefined;
  isDryRun: boolean;
  /** The names of the objects that it was told to leave out. */
  kept: readonly string[];
}

function describe(failure: Failure): string {
  switch (failure.type) {
    case 'interrupted':
      return 'was interrupted';
    case 'aborted':
      return `was aborted by ${failure.by}`;
    case 'changed-by-hand':
      return `was changed by someone else meanwhile (${enumerate(failure.changes, 5)})`;
    case 'lease-lost':
      return `lost its Lease: ${failure.message}`;
    case 'server':
      return serverErrorCause(failure.error).message;
    case 'invalid':
      return failure.message;
  }
}

/** What a restore has left undone and what to do about it, or nothing where all is back. */
function whatRemains(restore: RestoreProgress, release: Release): string | undefined {
  // A workload that waits for a person did so before the deploy too.
  const unwell = restore.verdicts.filter(
    ({ outcome, causes }) => outcome !== 'complete' && !(outcome === 'blocked' && causes.length === 1),
  );
  const problems = restore.problems
    .toSorted((a, b) => Number(b.isPending) - Number(a.isPending))
    .map(({ message }) => message);
  const all = [...new Set(problems), ...unwell.map((verdict) => `with its old spec back, ${describeVerdict(verdict)}`)];
  if (all.length === 0) return undefined;
  const next = isRestorePending(restore)
    ? `To finish: ${undoCommand(release)}`
    : `To see how it stands: rollwright status release/${release.name} -n ${release.namespace}`;
  return `the old state is not back: ${enumerate(all, 5)}. ${next}`;
}

function exceptFor(restore: RestoreProgress | undefined): string {
  return restore?.irreversible.length ? `, except that ${enumerate(restore.irreversible, 5)}` : '';
}

const said = (outcome: Outcome, message: string): Conclusion => ({ outcome, message, rolledBack: false });

function ofUndo(
  release: Release,
  { restore, result, failure: cut }: Progress,
  { revision, isDryRun, kept }: UndoGoal,
): Conclusion {
  const name = `release/${release.name}`;
  const finish = `. To finish: ${undoCommand(release)}`;
  if (cut?.failure.type === 'lease-lost') return said('superseded', `the undo of ${name} ${describe(cut.failure)}`);
  if (cut)
    return said(
      cut.failure.type === 'server' ? 'unknown' : 'rollback-incomplete',
      describe(cut.failure) + (isDryRun ? '' : finish),
    );
  if (restore?.problems.length)
    return said(isDryRun ? 'failed' : 'rollback-incomplete', `${name}: ${whatRemains(restore, release)}`);
  const { outcome, message } = summarize([...(restore?.verdicts ?? [])]);
  const where = revision === undefined ? 'what was there before its first deploy' : `revision ${revision}`;
  const done = `${name} ${isDryRun ? 'would go' : 'went'} back to ${where}${kept.length > 0 ? `, but for ${enumerate(kept, 5)}` : ''}${exceptFor(restore)}`;
  if (result?.reason) return said(result.outcome, `${done}, and ${describe(result.reason)}`);
  return said(
    outcome === 'complete' && exceptFor(restore) ? 'failed' : outcome,
    outcome === 'complete' ? done : `${done}, but ${message}${restore && isRestorePending(restore) ? finish : ''}`,
  );
}

function ofFailedDeploy(
  release: Release,
  what: string,
  { stored, restore, failure: cut }: Progress,
  rollback: boolean,
): Conclusion {
  if (stored.entries.length === 0)
    return said('failed', `${what}; this deploy changed nothing, so there is nothing to roll back`);
  if (!rollback) return said('failed', `${what}; it is left as it is. To go back: ${undoCommand(release)}`);
  // Where only the journal's last word is missing all is back, and the point that stays open leads to the same state.
  const wasCutShort = cut && cut.stage !== 'close';
  const remains = wasCutShort
    ? `the old state is not back: ${describe(cut.failure)}. To finish: ${undoCommand(release)}`
    : restore && whatRemains(restore, release);
  if (remains) return said('rollback-incomplete', `${what}; ${remains}`);
  return {
    outcome: 'failed',
    message: `${what}; release/${release.name} is rolled back${exceptFor(restore)}`,
    rolledBack: true,
  };
}

function ofDeploy(
  { release, options, operation, helm }: Plan,
  progress: Progress,
  revision: number | null,
): Conclusion {
  const name = `release/${release.name}`;
  const { outcome = 'unknown', reason } = progress.result ?? {};
  const cut = progress.failure?.failure;
  const hasWritten = progress.stored.entries.length > 0;
  const unknown = (what: string) =>
    // Without a change of its own, `undo` would take back the deploy before this one.
    said(
      'unknown',
      hasWritten
        ? `${what}; nothing was rolled back. Run the deploy again to finish it, or go back with: ${undoCommand(release)}`
        : `${what}; this deploy changed nothing`,
    );
  // Whoever holds the release now goes on from the same restore point, so there is nothing for us to advise.
  const loss = [reason, cut].find((failure) => failure?.type === 'lease-lost');
  if (loss) return said('superseded', `${name} ${describe(loss)}; the release is left to it`);
  const what = reason ? `${name} ${describe(reason)}` : summarize([...progress.verdicts.values()]).message;
  const warning =
    cut &&
    `${helm && outcome === 'complete' && progress.failure?.stage !== 'close' ? "Helm's record could not be written" : 'the journal could not be closed'}: ${describe(cut)}`;
  switch (outcome) {
    case 'complete':
      // The next deploy would take this one for unfinished, and go back too far if it failed.
      if (warning) return unknown(`${name}: the pods are complete, but ${warning}`);
      if (operation === 'remove') return said(outcome, `${name} is removed. To bring it back: ${undoCommand(release)}`);
      if (helm?.point.rollbackTo)
        return said(outcome, `${name} went back to revision ${helm.point.rollbackTo}, as revision ${revision}`);
      return said(
        outcome,
        hasWritten || helm?.isNews
          ? `${name} is deployed as revision ${revision}`
          : `${name} is unchanged and complete`,
      );
    case 'unknown':
      return unknown(what);
    case 'failed': {
      const conclusion = ofFailedDeploy(release, what, progress, options.rollback);
      return conclusion.outcome === 'failed' ? { ...conclusion, warning } : conclusion;
    }
    default: {
      const advice =
        outcome === 'superseded' && hasWritten ? `. Deploy again, or go back with: ${undoCommand(release)}` : '';
      return { ...said(outcome, `${what}; nothing was rolled back${advice}`), warning };
    }
  }
}

export function outcomeOf(
  plan: Plan,
  progress: Progress,
  goal: { undo: UndoGoal } | { revision: number | null },
): Conclusion {
  const { namespace, name } = plan.release;
  if (progress.isNamespaceDeleted)
    return said('failed', `namespace ${namespace} was deleted meanwhile, and the journal of release/${name} with it`);
  return 'undo' in goal ? ofUndo(plan.release, progress, goal.undo) : ofDeploy(plan, progress, goal.revision);
}
