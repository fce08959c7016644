import type { ControllerRevision, DaemonSet, Deployment, ReplicaSet, StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { Event, Node, Pod } from 'kubernetes-types/core/v1.js';
import type { ObjectMeta } from 'kubernetes-types/meta/v1.js';
import type { Duration } from '../base/duration.js';

export type Workload = Deployment | StatefulSet | DaemonSet | ReplicaSet;
export type WorkloadKind = NonNullable<Workload['kind']>;

export interface Identified {
  kind?: string;
  metadata?: ObjectMeta;
}

export type Outcome =
  | 'complete'
  | 'failed'
  | 'invalid'
  | 'progressing'
  | 'blocked'
  | 'superseded'
  | 'unknown'
  | 'rollback-incomplete'
  | 'differs';

export type CauseCode =
  | 'ImageNotFound'
  | 'InvalidImageName'
  | 'CrashLoop'
  | 'OutOfMemory'
  | 'StartFailed'
  | 'ImagePullFailed'
  | 'ConfigMissing'
  | 'CreateRejected'
  | 'Unschedulable'
  | 'VolumeUnavailable'
  | 'ProbeFailing'
  | 'TerminationStuck'
  | 'NodeUnavailable'
  | 'ProgressDeadlineExceeded'
  | 'Deleted'
  | 'Aborted'
  | 'CheckFailed'
  | 'CheckInconclusive'
  | 'ApplyRejected'
  | 'JobFailed'
  | 'NoEndpoints'
  | 'ResourceFailed'
  | 'Paused'
  | 'AwaitingDelete'
  | 'Unreachable'
  | 'Forbidden';

export interface Cause {
  code: CauseCode;
  message: string;
  /** What to do about it. */
  hint: string;
  /** Whether this cause fails the workload now. */
  fatal: boolean;
  /** One of the pods that it affects. */
  pod?: string;
  /** How many pods it affects. */
  count?: number;
  container?: string;
  node?: string;
  exitCode?: number;
  /** The last lines that the container or check wrote. */
  logs?: string[];
}

export interface PodCounts {
  desired: number;
  /** Pods of the revision under judgement. */
  updated: number;
  /** Updated pods that have been ready for `minReadySeconds`. */
  available: number;
  old: number;
  terminating: number;
}

export interface Verdict {
  kind: string;
  namespace: string;
  name: string;
  /** Null for a kind without revisions, and until the controller has made this one. */
  revision: number | null;
  outcome: Outcome;
  message: string;
  pods: PodCounts;
  causes: Cause[];
}

/** The verdict on an object that is not a workload. */
export interface ResourceVerdict extends Omit<Verdict, 'revision' | 'pods'> {
  apiVersion: string;
}

/** How verdicts of both sorts travel until they are reported. */
export interface AnyVerdict extends Verdict {
  /** On one that is reported as a resource. */
  apiVersion?: string | undefined;
  /** On one that counts as complete, and gets a warning: the outcome that it is reported with. */
  warnsAs?: Outcome | undefined;
}

export interface LimitOptions {
  /** How long each updated pod must stay ready without a restart. Default: 10 s. */
  stableFor?: Duration | undefined;
  /** A container that has restarted this often fails the workload when it is down again. Default: 2. */
  maxRestarts?: number | undefined;
  /** How long a fault that may pass by itself is tolerated. Default: 60 s. */
  grace?: Duration | undefined;
  /** How long there may be no progress. Default: a Deployment's own, else 10 minutes. */
  progressDeadline?: Duration | undefined;
}

/** The limits, in milliseconds. */
export interface Limits {
  stableFor: number;
  maxRestarts: number;
  grace: number;
  progressDeadline: number | undefined;
  /** When something that the pods depend on was changed. How they fared before that is no evidence against them. */
  countFrom?: number;
  /** When the deploy began. A pod made since then must, after a crash, outlast its previous run. */
  openedAt?: number | undefined;
  /** Another part of the release is on its way to its first readiness, and crashes may be for want of that. */
  awaitsOthers?: boolean;
  /** Secrets that a controller is still making, which may take longer than the grace. */
  awaitedSecrets?: readonly string[];
}

/** A workload and the objects around it. Those that belong to other workloads are ignored. */
export interface Observation<W = Workload> {
  workload: W;
  pods: readonly Pod[];
  replicaSets?: readonly ReplicaSet[] | undefined;
  controllerRevisions?: readonly ControllerRevision[] | undefined;
  nodes?: readonly Node[] | undefined;
  events?: readonly Event[] | undefined;
}
