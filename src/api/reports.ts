import type { CanaryStep } from '../locks/steering.js';
import type { ReleaseRow } from '../release/list.js';
import type { RevisionRow } from '../rollout/history.js';
import type { RevisionDiff } from '../rollout/reports.js';
import type { Change, Drift, PodRow, UpgradeState } from '../rollout/run.js';
import type { Outcome, ResourceVerdict, Verdict } from '../verdict/types.js';

export interface Report {
  outcome: Outcome;
  message: string;
  /** The verdict on each workload, and on any other object that has a cause against it. */
  workloads: Verdict[];
  /** The verdict on each other object that was judged, and that there is something to say about. */
  resources: ResourceVerdict[];
  warnings: string[];
  /** For a release: what was changed by hand. A deploy or an undo lists only what it takes back. */
  drift?: Drift[];
  /** For the status of a release whose deploy is at a canary step. */
  canary?: CanaryStep;
}

interface Dated {
  /** The API server's time, from which ages are to be counted. Absent where nothing was read. */
  serverTime?: string;
}

export interface PodsReport extends Report, Dated {
  pods: PodRow[];
}

export interface HistoryReport extends Report, Dated {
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
  /** A chart's `NOTES.txt`, after a deploy that is complete. */
  notes?: string;
}

export interface ReleasesReport extends Report, Dated {
  releases: ReleaseRow[];
}

export interface UpgradeReport extends Report {
  /** Null where there is no Upgrade, as after a refusal or a dry run. */
  upgrade: UpgradeState | null;
  /** For a dry run: what would be done, in order. */
  plan?: string[];
  /** The commands that can follow, each with what it does. */
  next: { command: string; purpose: string }[];
  /** After a commit: the objects that now describe the cluster, where the user's own files no longer do. */
  manifests?: object[];
}
