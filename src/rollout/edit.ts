import { hasCode, InvalidError } from '../kube/errors.js';
import { isRejection, isRetriable } from '../kube/http/retry.js';
import { DELETED } from '../verdict/judge.js';
import type { Verdict, Workload } from '../verdict/types.js';
import { follow } from './follow/follow.js';
import type { RolloutTarget } from './follow/tracker.js';
import type { Run } from './run.js';
import { isServerError, rejectionCause, unknownVerdict, verdictOn } from './server-errors.js';

/** What came of changing one workload. `done` continues a sentence that begins with its name. */
export type Edit =
  | ({ type: 'accepted'; workload: Workload; done: string } & Pick<RolloutTarget, 'abandoned' | 'limits'>)
  | { type: 'refused'; verdict: Verdict }
  | { type: 'ended'; verdict: Verdict };

export function deletedEdit(workload: Workload): Edit {
  return { type: 'ended', verdict: verdictOn(workload, 'failed', DELETED.message, [DELETED]) };
}

/** One workload's trouble must not keep the others from being changed, or hide that they were. */
export async function tryEdit(workload: Workload, edit: () => Promise<Edit>): Promise<Edit> {
  try {
    return await edit();
  } catch (error) {
    if (error instanceof InvalidError)
      return { type: 'refused', verdict: verdictOn(workload, 'failed', error.message) };
    if (isRejection(error)) {
      return {
        type: 'refused',
        verdict: verdictOn(workload, 'failed', error.message, [rejectionCause(error.message)]),
      };
    }
    if (!isServerError(error)) throw error;
    const verdict = unknownVerdict(workload, error);
    const doubt = isRetriable(error) && !hasCode(error, 429) ? '; the change may have been made all the same' : '';
    return { type: 'ended', verdict: { ...verdict, message: verdict.message + doubt } };
  }
}

/** Follows the accepted changes to their verdicts, or just as far as it takes to free a StatefulSet's stuck pod. */
export async function followEdits(
  run: Run,
  edits: readonly Edit[],
  how: 'wait' | 'accept' | 'dry-run',
): Promise<Verdict[]> {
  const accepted = edits.filter((edit) => edit.type === 'accepted');
  const mayBeStuck = accepted.filter(({ workload, abandoned }) => workload.kind === 'StatefulSet' && abandoned);
  const followed = { wait: accepted, accept: mayBeStuck, 'dry-run': [] }[how];
  const verdicts = await follow(run, followed, { quiet: how !== 'wait', untilUnderWay: how !== 'wait' });
  const verdictOf = new Map(followed.map((edit, i) => [edit, verdicts[i]]));
  return edits.map((edit) => {
    if (edit.type !== 'accepted') return edit.verdict;
    const verdict = verdictOf.get(edit);
    const stands = verdict && (how === 'wait' || verdict.outcome === 'unknown');
    return stands ? verdict : verdictOn(edit.workload, 'complete', edit.done);
  });
}
