import type { Pod } from 'kubernetes-types/core/v1.js';
import type { JsonPatch } from '../../kube/client.js';
import type { ApiError, UnreachableError } from '../../kube/errors.js';
import type { KubeObject, Unstructured } from '../../kube/objects.js';
import type { LiveObjects } from '../../kube/read-objects.js';
import type { Address, Collection } from '../../kube/resources.js';
import type { CanaryStep } from '../../locks/steering.js';
import type { InventoryItem, JournalEntry, RestorePoint } from '../../release/journal/format.js';
import type { ObjectHistory } from '../../release/journal/object-history.js';
import type { FollowOptions, FollowTarget } from '../../rollout/follow/follower.js';
import type { ResourceTracker } from '../../rollout/follow/resource-tracker.js';
import type { RolloutTracker } from '../../rollout/follow/tracker.js';
import type { ProgressEvent } from '../../rollout/run.js';
import type { CrashMemory } from '../../verdict/pods/restarts.js';
import type { AnyVerdict, Limits, Observation, Outcome, Workload } from '../../verdict/types.js';
import type { Refusal } from '../apply/refusal.js';
import type { Check } from '../checks/check.js';
import type { CheckOutcome } from '../checks/run.js';
import type { DesiredState, Mode, Plan, Preview, Stage } from '../plan/types.js';

/** One request that changes an object. All but a creation hold only for the version or the object in `live`. */
export type Write = {
  address: Address;
  /** Reported once it is done. */
  event?: ProgressEvent | undefined;
} & (
  | {
      type: 'apply';
      desired: DesiredState;
      preview: Preview;
      /** Goes first: the field managers that we take over from, and the marks on the revision that is left. */
      preparation: JsonPatch;
      entry: JournalEntry | undefined;
    }
  | { type: 'patch'; live: Unstructured; patch: JsonPatch; content?: Unstructured }
  | { type: 'create'; object: Unstructured }
  | { type: 'replace'; live: Unstructured; object: Unstructured }
  | { type: 'delete'; live: KubeObject; entry?: JournalEntry | undefined; isPinned?: boolean }
);

export type WriteResult =
  | { status: 'done'; object: Unstructured | undefined }
  | { status: 'conflict' }
  | { status: 'refused'; error: Refusal | ApiError }
  /** It may have been made, or not. */
  | { status: 'error'; error: unknown };

/** The last write to one object in the current stage. */
interface Attempt {
  write: Write;
  result: WriteResult;
  conflicts: number;
}

export type Condition =
  | { type: 'deleted'; addresses: readonly Address[] }
  | { type: 'scaled-down'; address: Address }
  | { type: 'endpoints'; addresses: readonly Address[] }
  | { type: 'route-accepted'; address: Address }
  | { type: 'ready-pods'; workload: Workload; count: number; without: string | undefined };

/** What the executor is to do next. Only `write` changes the cluster. */
export type Action =
  | { type: 'write'; writes: readonly Write[] }
  | { type: 'read'; addresses: readonly Address[]; isOptional?: boolean }
  | { type: 'list'; collections: readonly Collection[] }
  | { type: 'read-revisions'; workloads: readonly Workload[]; pods: boolean }
  | { type: 'dry-run'; objects: readonly { desired: DesiredState; live: Unstructured | undefined }[] }
  | { type: 'judge'; targets: readonly FollowTarget[]; options: FollowOptions }
  | { type: 'check'; checks: readonly { check: Check; workloads: readonly Workload[] }[]; isGate: boolean }
  | { type: 'show-step'; step: CanaryStep | null }
  | { type: 'await'; condition: Condition }
  | { type: 'sleep'; milliseconds: number }
  | { type: 'confirm-lease' }
  | { type: 'check-namespace' };

/** What the actions have found since the current stage began, or last wrote or slept. So all of it is fresh. */
export interface ReadResults {
  objects: ReadonlyMap<string, Unstructured | undefined>;
  /** By kind and namespace. The error is for a list that this user may not read. */
  lists: ReadonlyMap<string, readonly Unstructured[] | ApiError>;
  /** By a workload's UID. */
  revisions: ReadonlyMap<string | undefined, Observation>;
  previews: ReadonlyMap<DesiredState, Preview | Refusal>;
  tracks?: readonly TrackedRollout[];
  checks?: readonly CheckOutcome[];
  /** What other terminals have asked. */
  steering?: { isPaused: boolean; promotion: { step: number; full: boolean } | undefined };
  /** The objects that did not meet the condition in time. */
  unmet?: readonly Address[];
  isLeaseHeld?: true;
  isNamespaceDeleted?: boolean;
}

export type TrackedRollout =
  | Pick<RolloutTracker, 'target' | 'report' | 'memory' | 'assessment' | 'observation' | 'stuck'>
  | (Pick<ResourceTracker, 'target' | 'report' | 'memory' | 'stuck'> & {
      assessment?: undefined;
      observation?: undefined;
    });

interface Seen extends ReadResults {
  /** On the API server's clock. */
  now: number;
  /** On our monotonic clock, as deadlines are. */
  elapsed: number;
  interruption: Failure | undefined;
}

/** Why an action could not be carried out, or the way forward ends without a verdict. */
export type Failure =
  | { type: 'interrupted' }
  | { type: 'aborted'; by: string }
  | { type: 'changed-by-hand'; changes: readonly string[] }
  | { type: 'lease-lost'; message: string }
  | { type: 'invalid'; message: string }
  | { type: 'server'; error: ApiError | UnreachableError };

export interface Problem {
  message: string;
  /** Whether running the restore again could mend it. Someone else's change stays for good. */
  isPending: boolean;
}

export interface RestoreProgress {
  /** The writes to take back, by an object's key. */
  histories: ReadonlyMap<string, ObjectHistory>;
  /** The same with those that were never sent, which still say what the release had. */
  intended: readonly JournalEntry[];
  /** The deploy failed, so the revisions that it made count as failed whatever their pods show. */
  hasFailed: boolean;
  /** The workloads to judge. `known` has them as the restore has left them. */
  workloads: ReadonlySet<string>;
  /** The keys of the objects that were refused, kept or left to someone else. */
  notBack: ReadonlySet<string>;
  problems: readonly Problem[];
  /** What no restore can take back, and does not keep the release from working as before. */
  irreversible: readonly string[];
  verdicts: readonly AnyVerdict[];
  /** Set once the configuration is back. */
  podsAtRestore?: PodsAtRestore;
}

/** The pods that were there when a restore had put the configuration back. Those that come later are sound. */
export interface PodsAtRestore {
  configuration: readonly ObjectHistory[];
  uids: ReadonlySet<string | undefined>;
  at: number;
  /** Those that are still there, and those of them that may have started with what was undone. */
  pods: readonly Pod[];
  stale: readonly Pod[];
}

/** The part of the progress that the journal keeps. It is stored before each action, so a kill loses none of it. */
export interface StoredProgress {
  /** When the restore point was begun. */
  created: string;
  state: RestorePoint['state'];
  /** The writes that may have been sent since the restore point. */
  entries: readonly JournalEntry[];
  /** Those that are planned and certain not to have been sent, by an object's key. */
  unsent: ReadonlyMap<string, JournalEntry>;
  inventory: readonly InventoryItem[];
  exposedPods: string[] | undefined;
  serving?: string[] | undefined;
}

/** The last result of a check, with how many in a row have failed. */
export type CheckRecord = CanaryStep['checks'][number] & { failures: number; inconclusiveSince?: number };

export interface Progress {
  stored: StoredProgress;
  /** What is left to do. The first is under way. */
  stages: readonly Stage[];
  attempts: ReadonlyMap<string, Attempt>;
  /** When waiting ends. */
  deadline: number;
  /** Each object as we last planned on it or wrote it. */
  known: LiveObjects;
  /** When we last changed something. How pods fared before that is no evidence against them. */
  changedAt: number | undefined;
  /** What we have deleted, and not yet seen go. */
  deleting: readonly Address[];
  /** The keys of the dropped objects that are gone. */
  pruned: ReadonlySet<string>;
  verdicts: ReadonlyMap<string, AnyVerdict>;
  /** By a pod's UID, its restarts when it was last judged. A pod can crash and be back before a hold first looks. */
  restarts: ReadonlyMap<string | undefined, number>;
  /** By an object's key, what was seen of its pods' crashes. A later look must not take them for healthy. */
  crashes: ReadonlyMap<string, CrashMemory | undefined>;
  checks: ReadonlyMap<Check, CheckRecord>;
  /** How the way forward has ended. */
  result?: { outcome: Outcome; reason?: Failure | undefined };
  restore?: RestoreProgress;
  /** What cut short the stages after that. */
  failure?: { failure: Failure; stage: Stage['type'] | undefined };
  isNamespaceDeleted?: boolean;
}

/** What the user has asked of the waits. */
export interface Settings {
  mode: Mode;
  limits: Limits;
  /** For the deploy, and once more for the restore. */
  timeout: number;
}

export interface State {
  plan: Plan & Settings;
  progress: Progress;
  seen: Seen;
}

/** The executor stores the progress, reports the events, and then carries out the action. */
export interface Decision {
  progress: Progress;
  events?: readonly ProgressEvent[];
  action?: Action;
}
