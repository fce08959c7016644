import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { Pod } from 'kubernetes-types/core/v1.js';
import { labelOf, ownedBy } from '../ownership.js';
import { currentRevision, REVISION_HASH, revisionsOf } from '../revisions.js';
import { latest } from '../time.js';
import type { Observation } from '../types.js';
import { awaitingDelete } from './on-delete.js';
import type { Rollout } from './rollout.js';

/** The pod's place among the replicas, from 0, whatever ordinal they start at. */
function indexOf(pod: Pod, { spec }: StatefulSet): number {
  return Number(/-(\d+)$/.exec(pod.metadata?.name ?? '')?.[1]) - (spec?.ordinals?.start ?? 0);
}

export function statefulSetRollout(observation: Observation<StatefulSet>): Rollout {
  const { workload } = observation;
  const strategy = workload.spec?.updateStrategy;
  const onDelete = strategy?.type === 'OnDelete';
  const partition = onDelete ? 0 : (strategy?.rollingUpdate?.partition ?? 0);
  const desired = workload.spec?.replicas ?? 1;
  const current = currentRevision(observation, revisionsOf(observation));
  const updateRevision = current?.name ?? workload.status?.updateRevision;
  const isWanted = (pod: Pod) => indexOf(pod, workload) >= 0 && indexOf(pod, workload) < desired;
  return {
    revision: current?.number ?? null,
    desired,
    pods: ownedBy(workload, observation.pods),
    isUpdated: (pod) => updateRevision !== undefined && labelOf(pod, REVISION_HASH) === updateRevision,
    isHeldBack: (pod) => isWanted(pod) && indexOf(pod, workload) < partition,
    isWanted,
    activeAt: latest(current?.metadata.creationTimestamp),
    isFull: (active) => active.length === desired && active.every(isWanted),
    block: onDelete ? awaitingDelete(workload) : undefined,
  };
}
