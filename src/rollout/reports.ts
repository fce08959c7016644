import type { Outcome, Verdict } from '../verdict/types.js';

/** What a verb finds. Its warnings and changes are gathered from its events. */
export interface CommandResult {
  outcome: Outcome;
  message: string;
  workloads?: Verdict[];
}

export interface RevisionDiff {
  kind: string;
  namespace: string;
  name: string;
  from: number;
  to: number;
  /** A unified diff. */
  diff: string;
}

export interface RevisionSpan {
  from: number | undefined;
  to: number | undefined;
}
