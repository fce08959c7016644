import { SECOND, toMilliseconds } from '../base/duration.js';
import type { LimitOptions, Limits } from './types.js';

/** For a workload that has none of its own. */
export const PROGRESS_DEADLINE = 600 * SECOND;

export function resolveLimits({ stableFor, maxRestarts = 2, grace, progressDeadline }: LimitOptions = {}): Limits {
  if (!Number.isInteger(maxRestarts) || maxRestarts < 0) {
    throw new TypeError(`maxRestarts must be a whole number from 0 up, not ${maxRestarts}`);
  }
  return {
    stableFor: toMilliseconds('stableFor', stableFor) ?? 10 * SECOND,
    maxRestarts,
    grace: toMilliseconds('grace', grace) ?? 60 * SECOND,
    progressDeadline: toMilliseconds('progressDeadline', progressDeadline),
  };
}
