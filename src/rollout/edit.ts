import { ApiError, hasCode, InvalidError } from '../kube/errors.js';
import { isRetriable } from '../kube/http/retry.js';
import { DELETED } from '../verdict/judge.js';
import type { Cause, Verdict, Workload } from '../verdict/types.js';
import { follow } from './follow/follow.js';
import type { Subject } from './follow/track.js';
import type { Run } from './run.js';
import { isServerError, unknownVerdict, verdictOn } from './server-errors.js';

/** What came of changing one workload. `done` continues a sentence that begins with its name. */
export type Edit =
  | ({ type: 'accepted'; workload: Workload; done: string } & Pick<Subject, 'react' | 'limits'>)
  | { type: 'refused'; verdict: Verdict }
  | { type: 'ended'; verdict: Verdict };

/** Whether the server has looked at an object and said no, as opposed to not hearing the user at all. */
export function isRejection(error: unknown): error is ApiError {
  if (!(error instanceof ApiError) || isRetriable(error) || error.code === 401) return false;
  return !(hasCode(error, 403) && /User ".*" cannot \w+ resource/.test(error.message));
}

export function rejectionCause(message: string): Cause {
  const hint = 'The API server, or a policy of the cluster, refuses this. Change the object as the message asks.';
  return { code: 'ApplyRejected', message, hint, fatal: true };
}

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
  const unsticks = ({ workload, react }: (typeof accepted)[number]) =>
    workload.kind === 'StatefulSet' && react !== undefined;
  const followed = how === 'wait' ? accepted : how === 'accept' ? accepted.filter(unsticks) : [];
  const subjects = followed.map(
    ({ workload, react, limits }): Subject => ({
      workload,
      limits,
      react: (...observed) => {
        const reaction = react?.(...observed);
        // A pod that may yet prove stuck would be left to hold the StatefulSet up for ever.
        const isPending = Number.isFinite(reaction?.askAgainAt);
        return { ...reaction, enough: how !== 'wait' && !isPending };
      },
    }),
  );
  const verdicts = await follow(run, subjects, { quiet: how !== 'wait' });
  const verdictOf = new Map(followed.map((edit, i) => [edit, verdicts[i]]));
  return edits.map((edit) => {
    if (edit.type !== 'accepted') return edit.verdict;
    const verdict = verdictOf.get(edit);
    const stands = verdict && (how === 'wait' || verdict.outcome === 'unknown');
    return stands ? verdict : verdictOn(edit.workload, 'complete', edit.done);
  });
}
