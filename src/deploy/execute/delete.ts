import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { PersistentVolumeClaim } from 'kubernetes-types/core/v1.js';
import { allDone } from '../../base/all-done.js';
import { valueAt } from '../../base/json.js';
import type { Client } from '../../kube/client.js';
import { groupKind } from '../../kube/identity.js';
import { UPDATE_MANAGER } from '../../kube/managed-fields.js';
import type { KubeObject, Unstructured } from '../../kube/objects.js';
import { patchWithRetry } from '../../kube/patch-with-retry.js';
import type { Address } from '../../kube/resources.js';
import { KNOWN } from '../../kube/resources.js';
import { awaitObject } from '../../kube/watch/await-object.js';
import { hasVolumes } from '../../rollout/pod-spec.js';
import { isJobType, isWorkloadType } from '../../rollout/workloads.js';
import { hasObservedGeneration } from '../../verdict/revisions.js';
import { canAdoptPods } from '../apply/replace.js';
import { RETENTION } from '../plan/claims.js';

const WRITER = { fieldManager: UPDATE_MANAGER };

/** With a policy of Delete the controller makes the StatefulSet, or a pod, the owner of each claim. */
async function detachClaims(client: Client, address: Address, live: Unstructured): Promise<void> {
  if (!hasVolumes(live)) return;
  const { uid, namespace } = live.metadata;
  if (Object.values(valueAt(live, ...RETENTION) ?? {}).includes('Delete')) {
    const body = {
      metadata: { uid },
      spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Retain', whenScaled: 'Retain' } },
    };
    await client.patch(address, { type: 'merge', body }, WRITER);
  }
  await awaitObject<StatefulSet>(client, address, (workload) =>
    !workload || hasObservedGeneration({ workload }) ? 0 : Number.POSITIVE_INFINITY,
  );
  const isHold = (owner: { uid: string; kind: string; name: string }) =>
    owner.uid === uid || (owner.kind === 'Pod' && owner.name.replace(/-\d+$/, '') === address.name);
  const free = ({ metadata }: PersistentVolumeClaim) =>
    metadata?.ownerReferences?.some(isHold)
      ? [
          {
            op: 'replace' as const,
            path: '/metadata/ownerReferences',
            value: metadata.ownerReferences.filter((owner) => !isHold(owner)),
          },
        ]
      : undefined;
  const { items } = await client.list<PersistentVolumeClaim>({ resource: KNOWN.PersistentVolumeClaim, namespace });
  await allDone(
    items.map((claim) =>
      patchWithRetry(
        client,
        { resource: KNOWN.PersistentVolumeClaim, namespace, name: claim.metadata?.name ?? '' },
        claim,
        free,
        WRITER,
      ),
    ),
  );
}

/** Starts to delete an object, with its pods but never its claims. False where it is no longer the one that was read. */
export async function deleteObject(
  client: Client,
  address: Address,
  live: KubeObject,
  isPinned = !('status' in live),
): Promise<boolean> {
  if (groupKind(address.resource) === 'apps/StatefulSet') await detachClaims(client, address, live as Unstructured);
  // A workload's version moves with its status, so it would never be caught standing still.
  const resourceVersion = isPinned ? live.metadata?.resourceVersion : undefined;
  const ownsPods = isWorkloadType(address.resource) || isJobType(address.resource);
  return client.delete(address, {
    uid: live.metadata?.uid,
    resourceVersion,
    propagationPolicy: ownsPods ? 'Foreground' : 'Background',
  });
}

/** Starts to delete an object that is about to be made again. */
export async function deleteForSuccessor(
  client: Client,
  address: Address,
  live: Unstructured,
  successor: Unstructured,
): Promise<boolean> {
  if (!canAdoptPods(live, successor)) return deleteObject(client, address, live);
  await detachClaims(client, address, live);
  return client.delete(address, { uid: live.metadata.uid, propagationPolicy: 'Orphan' });
}
