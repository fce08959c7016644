import type { Lease } from 'kubernetes-types/coordination/v1.js';
import type { Client } from '../kube/client.js';
import type { LeaseLock, LeaseName } from '../kube/lease.js';
import { KNOWN } from '../kube/resources.js';

/** A LeaseLock's identity ends in a random part, after the host and the process. */
const processOf = (identity: string) => identity.replace(/, \w+\)$/, '');

/**
 * A holder with our pod's name and our process id is the container before its restart, and so is dead. Waiting for its
 * Lease to run out would keep a fence up for 15 s. Outside a cluster, host names prove nothing.
 */
export async function deleteOwnStaleLease(client: Client, name: LeaseName, { identity }: LeaseLock): Promise<void> {
  const address = { ...name, resource: KNOWN.Lease };
  const lease = await client.get<Lease>(address);
  if (processOf(lease?.spec?.holderIdentity ?? '') !== processOf(identity)) return;
  await client.delete(address, { uid: lease?.metadata?.uid, resourceVersion: lease?.metadata?.resourceVersion });
}
