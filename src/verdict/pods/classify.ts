import type { Pod } from 'kubernetes-types/core/v1.js';
import { SECOND } from '../../base/duration.js';
import { compareText } from '../../base/wording.js';
import { daemonSetRollout } from '../kinds/daemonset.js';
import { deploymentRollout } from '../kinds/deployment.js';
import { replicaSetRollout } from '../kinds/replicaset.js';
import type { Rollout } from '../kinds/rollout.js';
import { statefulSetRollout } from '../kinds/statefulset.js';
import { latest } from '../time.js';
import type { Observation } from '../types.js';
import { isActive, isFinished, isReady, isTerminating } from './pod.js';

/** A workload's pods, sorted by the part that they play in its rollout. */
export interface PodClasses extends Rollout {
  /** How long a pod has to be ready before it counts as available. */
  minReady: number;
  /** Neither terminating nor finished. Only these count as the workload's pods. */
  active: Pod[];
  updated: Pod[];
  /** Active pods of other revisions that have to go. */
  outdated: Pod[];
  /** Pods that a scale-down is about to remove, so their faults do not matter. */
  surplus: Pod[];
  terminating: Pod[];
  /** Terminating pods of other revisions. */
  draining: Pod[];
  /** The active pods are exactly those desired. */
  full: boolean;
  /** They are also updated and ready, so only time is lacking. */
  rolledOut: boolean;
}

function rolloutOf(observation: Observation): Rollout {
  const { workload } = observation;
  switch (workload.kind) {
    case 'Deployment':
      return deploymentRollout({ ...observation, workload });
    case 'StatefulSet':
      return statefulSetRollout({ ...observation, workload });
    case 'DaemonSet':
      return daemonSetRollout({ ...observation, workload });
    case 'ReplicaSet':
      return replicaSetRollout({ ...observation, workload });
    default:
      throw new TypeError(
        `workload.kind must be Deployment, StatefulSet, DaemonSet or ReplicaSet, not ${workload.kind}`,
      );
  }
}

export function classifyPods(observation: Observation): PodClasses {
  return countPods(rolloutOf(observation), (observation.workload.spec?.minReadySeconds ?? 0) * SECOND);
}

/** It had ended and been deleted well before this rollout, and only a finalizer keeps it. */
function isLeftover(pod: Pod, updated: readonly Pod[]): boolean {
  const longAfter = latest(pod.metadata?.deletionTimestamp) + 60 * SECOND;
  return (
    isFinished(pod) &&
    updated.length > 0 &&
    updated.every(({ metadata }) => latest(metadata?.creationTimestamp) > longAfter)
  );
}

export function countPods(rollout: Rollout, minReady = 0): PodClasses {
  const pods = rollout.pods.toSorted((a, b) => compareText(a.metadata?.name, b.metadata?.name));
  const active = pods.filter(isActive);
  const outdated = active.filter((pod) => !rollout.isUpdated(pod) && !rollout.isHeldBack?.(pod));
  const full = rollout.isFull?.(active) ?? active.length === rollout.desired;
  const updated = active.filter(rollout.isUpdated);
  const terminating = pods.filter((pod) => isTerminating(pod) && !isLeftover(pod, updated));
  // Among interchangeable pods, the controller removes the unready ones first.
  const hasEnough = updated.filter(isReady).length >= rollout.desired;
  const isWanted = rollout.isWanted ?? ((pod: Pod) => !hasEnough || isReady(pod));
  return {
    ...rollout,
    minReady,
    pods,
    active,
    updated,
    outdated,
    surplus: updated.filter((pod) => !isWanted(pod)),
    terminating,
    draining: terminating.filter((pod) => !rollout.isUpdated(pod)),
    full,
    rolledOut: full && outdated.length === 0 && active.every(isReady),
  };
}
