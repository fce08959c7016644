import { awaitObject } from '../kube/await-object.js';
import type { Client } from '../kube/client.js';
import type { KubeObject, Unstructured } from '../kube/objects.js';
import type { Address } from '../kube/resources.js';
import type { Run } from '../rollout/run.js';
import { withinTime } from '../rollout/time-limit.js';
import { SECOND } from '../verdict/time.js';
import { detachClaims, ownsClaims } from './claims.js';
import { asFollowable, groupKind } from './identity.js';
import { allDone, RANK, rankOf } from './order.js';
import { configurationOf, hasVolumes } from './references.js';
import { isSecret } from './secrets.js';

const HOLDS_DATA = [
  '/PersistentVolumeClaim',
  '/PersistentVolume',
  '/Namespace',
  'apiextensions.k8s.io/CustomResourceDefinition',
];

/** Why an object must not be deleted, if there is a reason. `workloads` are all that the release has or had. */
export async function reasonToKeep(
  client: Client,
  address: Address,
  live: Unstructured,
  workloads: readonly Unstructured[],
): Promise<string | undefined> {
  if (HOLDS_DATA.includes(groupKind(live))) return 'deleting it could take data with it';
  if (live.metadata.annotations?.['helm.sh/resource-policy']?.trim().toLowerCase() === 'keep')
    return 'it is marked helm.sh/resource-policy: keep';
  const usesIt = (workload: Unstructured) =>
    workload.metadata.namespace === address.namespace &&
    hasVolumes(workload) &&
    configurationOf(workload, 'Secret').includes(address.name);
  if (isSecret(live) && workloads.some(usesIt)) return 'it may hold the password to data on volumes that stay';
  const mayOwnClaims = isCustom(address) || (hasVolumes(live) && live.kind !== 'StatefulSet');
  return mayOwnClaims && (await ownsClaims(client, live))
    ? 'deleting it would delete volume claims that it owns'
    : undefined;
}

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
  const endsAt = Math.min(run.endsAt, performance.now() + (run.limits.progressDeadline ?? 600 * SECOND));
  const look = () =>
    allDone([...left].map(async (address) => isGone(await run.client.get(address)) && left.delete(address)));
  await look();
  const inTime = await withinTime({ ...run, endsAt }, async (client) => {
    for (const address of left) {
      await awaitObject(client, address, (object) => (isGone(object) ? 0 : Number.POSITIVE_INFINITY));
      left.delete(address);
    }
  });
  if (!inTime) await look();
  return [...left];
}
