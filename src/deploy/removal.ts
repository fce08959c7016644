import { allDone } from '../base/all-done.js';
import type { Client } from '../kube/client.js';
import { asFollowable, groupKind, nameOf } from '../kube/identity.js';
import type { KubeObject, Unstructured } from '../kube/objects.js';
import type { Address } from '../kube/resources.js';
import { awaitObject } from '../kube/watch/await-object.js';
import { withinDeadline } from '../rollout/deadline.js';
import type { Run } from '../rollout/run.js';
import { withProgressDeadline } from './deadline.js';
import { detachClaims } from './plan/claims.js';
import { RANK, rankOf } from './plan/order.js';

export function isCustom(address: Address): boolean {
  return (
    rankOf(address) === RANK.others &&
    /^[^/]+\.[^/]+\//.test(address.resource.apiVersion) &&
    !/\.k8s\.io\//.test(address.resource.apiVersion)
  );
}

/** Starts to delete an object, with its pods but never its claims. False where it is no longer the one that was read. */
export async function remove(client: Client, address: Address, live: Unstructured): Promise<boolean> {
  if (groupKind(live) === 'apps/StatefulSet') await detachClaims(client, address, live);
  // A workload's version moves with its status, so it would never be caught standing still.
  const resourceVersion = 'status' in live ? undefined : live.metadata.resourceVersion;
  return client.delete(address, {
    uid: live.metadata.uid,
    resourceVersion,
    propagationPolicy: asFollowable(live) ? 'Foreground' : 'Background',
  });
}

/** Waits for deleted objects to go, up to the timeout or the progress deadline. Resolves to those that have not. */
export async function awaitRemoval(run: Run, addresses: readonly Address[]): Promise<Address[]> {
  const left = new Set(addresses);
  const isGone = (object: KubeObject | undefined) => !object?.metadata?.deletionTimestamp;
  const limited = withProgressDeadline(run);
  const look = () =>
    allDone([...left].map(async (address) => isGone(await run.client.get(address)) && left.delete(address)));
  await look();
  const inTime = await withinDeadline(limited, async (client) => {
    for (const address of left) {
      await awaitObject(client, address, (object) => (isGone(object) ? 0 : Number.POSITIVE_INFINITY));
      left.delete(address);
    }
  });
  if (!inTime) await look();
  return [...left];
}

export function stillThere(address: Address): string {
  return `${nameOf(address)} is still being deleted`;
}
