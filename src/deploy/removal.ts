import { allDone } from '../kube/all-done.js';
import { awaitObject } from '../kube/await-object.js';
import type { Client } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import type { KubeObject, Unstructured } from '../kube/objects.js';
import { type Address, KNOWN, type Resource } from '../kube/resources.js';
import type { Run } from '../rollout/run.js';
import { withinTime } from '../rollout/time-limit.js';
import { detachClaims, ownsClaims } from './claims.js';
import { withProgressDeadline } from './deadline.js';
import { asFollowable, groupKind, nameOf } from './identity.js';
import { RANK, rankOf } from './order.js';
import { hasVolumes, reads } from './references.js';
import { isSecret } from './secrets.js';

const HOLDS_DATA = [
  '/PersistentVolumeClaim',
  '/PersistentVolume',
  '/Namespace',
  'apiextensions.k8s.io/CustomResourceDefinition',
];

/** Why an object is never deleted, whatever else is in the cluster. */
export function standingReason(live: Unstructured): string | undefined {
  if (HOLDS_DATA.includes(groupKind(live))) return 'deleting it could take data with it';
  const policy = live.metadata.annotations?.['helm.sh/resource-policy']?.trim().toLowerCase();
  return policy === 'keep' ? 'it is marked helm.sh/resource-policy: keep' : undefined;
}

/** Why an object must not be deleted, if there is a reason. `workloads` are all that the release has or had. */
export async function reasonToKeep(
  client: Client,
  address: Address,
  live: Unstructured,
  workloads: readonly Unstructured[],
): Promise<string | undefined> {
  const standing = standingReason(live);
  if (standing) return standing;
  if (isSecret(live) && (await guardsData(client, address, workloads)))
    return 'it may hold the password to data on volumes that stay';
  if (!isCustom(address) && (!hasVolumes(live) || live.kind === 'StatefulSet')) return undefined;
  return ownsClaims(client, live).then(
    (owns) => (owns ? 'deleting it would delete volume claims that it owns' : undefined),
    (error: unknown) =>
      hasCode(error, 403) ? 'it may own volume claims, and this user may not list them' : Promise.reject(error),
  );
}

/** A database is often deployed apart from its Secret, so the namespace's other workloads count too. */
async function guardsData(client: Client, secret: Address, workloads: readonly Unstructured[]): Promise<boolean> {
  const usesIt = (workload: Unstructured) => hasVolumes(workload) && reads(workload, secret);
  const anyOf = (resource: Resource) =>
    client.list<Unstructured>({ resource, namespace: secret.namespace }).then(
      ({ items }) => items.some(usesIt),
      (error: unknown) => (hasCode(error, 403) ? false : Promise.reject(error)),
    );
  return workloads.some(usesIt) || (await allDone([KNOWN.StatefulSet, KNOWN.Deployment].map(anyOf))).includes(true);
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
  const limited = withProgressDeadline(run);
  const look = () =>
    allDone([...left].map(async (address) => isGone(await run.client.get(address)) && left.delete(address)));
  await look();
  const inTime = await withinTime(limited, async (client) => {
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
