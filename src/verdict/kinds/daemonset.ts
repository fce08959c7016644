import type { DaemonSet } from 'kubernetes-types/apps/v1.js';
import type { Pod } from 'kubernetes-types/core/v1.js';
import { labelOf, ownedBy } from '../ownership.js';
import { isActive, nodeNameOf } from '../pods/pod.js';
import { currentRevision, isOnRevision, REVISION_HASH, revisionsOf } from '../revisions.js';
import { latest } from '../time.js';
import type { Observation } from '../types.js';
import { awaitingDelete } from './on-delete.js';
import { type Rollout, scaled } from './rollout.js';

export const TEMPLATE_GENERATION = 'deprecated.daemonset.template.generation';

/** Without the revisions, the controller's count tells the current hash once every pod has the same one. */
function unanimousHash({ status }: DaemonSet, pods: readonly Pod[]): string | undefined {
  const updated = status?.updatedNumberScheduled ?? 0;
  const active = pods.filter(isActive);
  const [hash, ...others] = new Set(active.map((pod) => labelOf(pod, REVISION_HASH)));
  return updated > 0 && updated === active.length && others.length === 0 ? hash : undefined;
}

function sharesNode(pods: readonly Pod[]): boolean {
  const nodes = pods.flatMap((pod) => nodeNameOf(pod) ?? []);
  return new Set(nodes).size < nodes.length;
}

export function daemonSetRollout(observation: Observation<DaemonSet>): Rollout {
  const { workload } = observation;
  const strategy = workload.spec?.updateStrategy;
  const current = currentRevision(observation, revisionsOf(observation));
  const generation = workload.metadata?.annotations?.[TEMPLATE_GENERATION];
  const desired = workload.status?.desiredNumberScheduled ?? 0;
  // A pod may stay on a node that has since been tainted NoSchedule, though the node no longer counts as desired.
  const tolerated = workload.status?.numberMisscheduled ?? 0;
  const surges = scaled(strategy?.rollingUpdate?.maxSurge ?? 0, desired, Math.ceil) > 0;
  const pods = ownedBy(workload, observation.pods);
  const hash = current ? undefined : unanimousHash(workload, pods);
  return {
    revision: current?.number ?? null,
    desired,
    pods,
    activeAt: latest(current?.metadata.creationTimestamp),
    // The controller accepts either label.
    isUpdated: (pod) =>
      (current !== undefined && isOnRevision(pod, current)) ||
      (hash !== undefined && labelOf(pod, REVISION_HASH) === hash) ||
      (generation !== undefined && labelOf(pod, 'pod-template-generation') === generation),
    isFull: (active) => active.length === desired + tolerated && !sharesNode(active),
    block: strategy?.type === 'OnDelete' ? awaitingDelete(workload) : undefined,
    deadlockCure: surges ? 'spec.updateStrategy.rollingUpdate to maxSurge: 0 and maxUnavailable: 1' : undefined,
  };
}
