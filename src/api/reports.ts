import type { RevisionRow } from '../rollout/history.js';
import type { Change, PodRow } from '../rollout/run.js';
import type { Outcome, Verdict } from '../verdict/types.js';

export interface Report {
  outcome: Outcome;
  message: string;
  /** The verdict on each workload, and on any other object that has a cause against it. */
  workloads: Verdict[];
  warnings: string[];
}

export interface PodsReport extends Report {
  pods: PodRow[];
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

export interface HistoryReport extends Report {
  /** Oldest first, for each target in turn. */
  revisions: RevisionRow[];
  diffs?: RevisionDiff[];
}

export interface ChangeReport extends Report {
  /** Whether anything was changed or, in a dry run, would be. */
  changed: boolean;
  dryRun: boolean;
  changes: Change[];
}

export interface DeployReport extends ChangeReport {
  /** Null where the deploy ended before the release had a name. */
  release: { namespace: string; name: string; revision: number | null } | null;
  /** Whether the state before the deploy is back, and its workloads are complete. */
  rolledBack: boolean;
  /** The verdicts on the workloads after a restore. */
  restored: Verdict[];
  /** Objects of the release that its files no longer hold, and that are still there. */
  dropped: { kind: string; namespace: string; name: string }[];
}
