import type { ReplicaSet } from 'kubernetes-types/apps/v1.js';
import type { Pod } from 'kubernetes-types/core/v1.js';
import { latest } from '../time.js';
import type { Cause } from '../types.js';

export interface Rejection {
  message: string;
  since: number;
}

/** What one kind's rules make of a workload, in terms that hold for every kind. */
export interface Rollout {
  revision: number | null;
  desired: number;
  /** All its pods, also those that are terminating or finished. */
  pods: Pod[];
  isUpdated(pod: Pod): boolean;
  /** Whether the pod may stay on an old revision. */
  isHeldBack?(pod: Pod): boolean;
  /** Whether the pod has a place among those desired, where pods are not interchangeable. */
  isWanted?(pod: Pod): boolean;
  /** When the controller last took the rollout up or saw it advance. */
  activeAt?: number;
  /** Whether the active pods are the ones desired, where their number does not tell. */
  isFull?(active: readonly Pod[]): boolean;
  /** Why only a person can replace the outdated pods. */
  block?: Cause | undefined;
  /** The refusal to create a pod that the controller reports in a condition. */
  rejection?: Rejection | undefined;
  /** The workload's own progress deadline, and when its controller found that this revision had missed it. */
  deadline?: { milliseconds: number; missedAt: number | undefined };
  /** The strategy that frees an old pod's place first, where the present one waits for the new pod. */
  deadlockCure?: string | undefined;
}

export function rejectionOf(replicaSet: ReplicaSet | undefined): Rejection | undefined {
  const failure = replicaSet?.status?.conditions?.find(
    ({ type, status, reason }) => type === 'ReplicaFailure' && status === 'True' && reason !== 'FailedDelete',
  );
  return failure && { message: failure.message ?? 'no reason given', since: latest(failure.lastTransitionTime) };
}

/** A number of pods, given as such or as a percentage of the total. */
export function scaled(amount: number | string, total: number, round: (exact: number) => number): number {
  return typeof amount === 'number' ? amount : round((Number.parseInt(amount, 10) * total) / 100);
}
