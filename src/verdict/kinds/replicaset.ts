import type { ReplicaSet } from 'kubernetes-types/apps/v1.js';
import { ownedBy } from '../ownership.js';
import type { Observation } from '../types.js';
import { type Rollout, rejectionOf } from './rollout.js';

/** A ReplicaSet never replaces a pod for its template, so all its pods count as updated. */
export function replicaSetRollout({ workload, pods }: Observation<ReplicaSet>): Rollout {
  return {
    revision: null,
    desired: workload.spec?.replicas ?? 1,
    pods: ownedBy(workload, pods),
    isUpdated: () => true,
    rejection: rejectionOf(workload),
  };
}
