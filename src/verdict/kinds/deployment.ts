import type { Deployment } from 'kubernetes-types/apps/v1.js';
import type { Pod } from 'kubernetes-types/core/v1.js';
import { SECOND } from '../../base/duration.js';
import { reference } from '../../base/wording.js';
import { controllerOf, isControlledBy, labelOf, matches, ownedBy } from '../ownership.js';
import { isTerminating } from '../pods/pod.js';
import { currentRevision, revisionsOf, specChanged, TEMPLATE_HASH } from '../revisions.js';
import { latest } from '../time.js';
import type { Cause, Observation } from '../types.js';
import { type Rejection, type Rollout, rejectionOf, scaled } from './rollout.js';

/** With a short history the controller deletes a ReplicaSet while its pods still drain, so only names link them. */
function outlivesItsReplicaSet(pod: Pod, { workload, replicaSets = [] }: Observation<Deployment>): boolean {
  const owner = controllerOf(pod);
  return (
    isTerminating(pod) &&
    owner?.kind === 'ReplicaSet' &&
    owner.name === `${workload.metadata?.name}-${labelOf(pod, TEMPLATE_HASH)}` &&
    pod.metadata?.namespace === workload.metadata?.namespace &&
    !replicaSets.some((set) => isControlledBy(pod, set)) &&
    matches(workload.spec?.selector, pod)
  );
}

/** The condition outlives the revision that earned it, and only its message tells which one that was. */
function deadlineMissedAt({ metadata, status }: Deployment, replicaSet: string | undefined): number | undefined {
  const condition = status?.conditions?.find(
    ({ type, reason, message }) =>
      type === 'Progressing' &&
      reason === 'ProgressDeadlineExceeded' &&
      message?.includes(`"${replicaSet ?? metadata?.name}"`),
  );
  return condition && (latest(condition.lastUpdateTime) || Number.POSITIVE_INFINITY);
}

/** A Deployment whose ReplicaSet is refused never reports its generation as seen. */
function refusedReplicaSet(workload: Deployment): Rejection | undefined {
  const condition = workload.status?.conditions?.find(({ reason }) => reason === 'ReplicaSetCreateError');
  const since = Math.max(latest(condition?.lastUpdateTime), specChanged(workload));
  return condition && { message: condition.message ?? 'no reason given', since };
}

/** Neither scaling nor resuming need leave a time in the field managers' records. */
function lastActivity({ status }: Deployment): number {
  const condition = status?.conditions?.find(({ type, status }) => type === 'Progressing' && status !== 'False');
  return latest(condition?.lastUpdateTime);
}

function deadlockCure({ spec }: Deployment, desired: number): string | undefined {
  if (spec?.strategy?.type === 'Recreate') return undefined;
  const { maxUnavailable = '25%', maxSurge = '25%' } = spec?.strategy?.rollingUpdate ?? {};
  // Where both come to 0, the controller lets one pod be unavailable.
  if (scaled(maxUnavailable, desired, Math.floor) > 0 || scaled(maxSurge, desired, Math.ceil) === 0) return undefined;
  return 'spec.strategy.rollingUpdate.maxUnavailable to 1, or spec.strategy.type to Recreate';
}

function paused(workload: Deployment): Cause {
  return {
    code: 'Paused',
    message: 'the Deployment is paused, so its pods are not updated',
    hint: `Let it go on with: rollwright resume ${reference(workload)} -n ${workload.metadata?.namespace}`,
    fatal: false,
  };
}

export function deploymentRollout(observation: Observation<Deployment>): Rollout {
  const { workload, pods, replicaSets = [] } = observation;
  const owned = replicaSets.filter((set) => isControlledBy(set, workload));
  const current = currentRevision(observation, revisionsOf(observation));
  const desired = workload.spec?.replicas ?? 1;
  return {
    revision: current?.number || null,
    desired,
    pods: [
      ...owned.flatMap((set) => ownedBy(set, pods)).filter((pod) => matches(workload.spec?.selector, pod)),
      ...pods.filter((pod) => outlivesItsReplicaSet(pod, observation)),
    ],
    isUpdated: (pod) => current !== undefined && isControlledBy(pod, current),
    block: workload.spec?.paused ? paused(workload) : undefined,
    rejection: current
      ? rejectionOf(owned.find(({ metadata }) => metadata?.name === current.name))
      : refusedReplicaSet(workload),
    activeAt: Math.max(lastActivity(workload), latest(current?.metadata.creationTimestamp)),
    deadline: {
      milliseconds: (workload.spec?.progressDeadlineSeconds ?? 600) * SECOND,
      missedAt: deadlineMissedAt(workload, current?.name),
    },
    deadlockCure: deadlockCure(workload, desired),
  };
}
