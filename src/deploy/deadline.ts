import type { Run } from '../rollout/run.js';
import { PROGRESS_DEADLINE } from '../verdict/limits.js';

/** For a wait that no verdict ends: from now, it may last up to the timeout or the progress deadline. */
export function withProgressDeadline(run: Run): Run {
  return {
    ...run,
    deadline: Math.min(run.deadline, performance.now() + (run.limits.progressDeadline ?? PROGRESS_DEADLINE)),
  };
}
