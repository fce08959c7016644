import type { AnyVerdict, Outcome } from '../verdict/types.js';

/** What a verb finds. Its warnings and changes are gathered from its events. */
export interface CommandResult {
  outcome: Outcome;
  message: string;
  /** The report sorts these into workloads and resources. */
  workloads?: AnyVerdict[];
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
