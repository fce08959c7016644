import type { DaemonSet } from 'kubernetes-types/apps/v1.js';
import { labelOf, ownedBy } from '../ownership.js';
import { currentRevision, isOnRevision, revisionsOf } from '../revisions.js';
import type { Observation } from '../types.js';
import { awaitingDelete } from './on-delete.js';
import { type Rollout, scaled } from './rollout.js';

export const TEMPLATE_GENERATION = 'deprecated.daemonset.template.generation';

export function daemonSetRollout(observation: Observation<DaemonSet>): Rollout {
  const { workload } = observation;
  const strategy = workload.spec?.updateStrategy;
  const current = currentRevision(observation, revisionsOf(observation));
  const generation = workload.metadata?.annotations?.[TEMPLATE_GENERATION];
  const desired = workload.status?.desiredNumberScheduled ?? 0;
  // A pod may stay on a node that has since been tainted NoSchedule, though the node no longer counts as desired.
  const tolerated = workload.status?.numberMisscheduled ?? 0;
  const surges = scaled(strategy?.rollingUpdate?.maxSurge ?? 0, desired, Math.ceil) > 0;
  return {
    revision: current?.number ?? null,
    desired,
    pods: ownedBy(workload, observation.pods),
    // The controller accepts either label.
    isUpdated: (pod) =>
      (current !== undefined && isOnRevision(pod, current)) ||
      (generation !== undefined && labelOf(pod, 'pod-template-generation') === generation),
    isFull: (active) => active.length === desired + tolerated,
    block: strategy?.type === 'OnDelete' ? awaitingDelete(workload) : undefined,
    deadlockCure: surges ? 'spec.updateStrategy.rollingUpdate to maxSurge: 0 and maxUnavailable: 1' : undefined,
  };
}
