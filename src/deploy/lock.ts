import type { Client } from '../kube/client.js';
import { hasCode, InvalidError, isNamespaceEnding } from '../kube/errors.js';
import { holderOf, LeaseLock } from '../kube/lease.js';
import { UPDATE_MANAGER } from '../kube/managed-fields.js';
import { KNOWN } from '../kube/resources.js';
import { leaseNameOf, type Release } from '../release/release.js';
import { withinDeadline } from '../rollout/deadline.js';
import type { Run } from '../rollout/run.js';

/** The time ran out while someone else held the release. */
export class Occupied extends Error {}

/** Whether a Lease's holder is, or was, a deploy. */
export function isDeploy(holder: string | undefined): holder is string {
  return holder?.startsWith('a deploy ') ?? false;
}

/**
 * Does some work under the release's Lease. The run's signal ends the wait for it, but not its renewal. `onExpired` comes
 * before the Lease is taken, while it still names a holder who has let it run out.
 */
export async function withLease<T>(
  run: Run,
  steady: Run,
  release: Release,
  purpose: 'a deploy' | 'an undo',
  work: (tenure: LeaseLock) => Promise<T>,
  onExpired?: (holder: string) => Promise<void>,
): Promise<T> {
  const tenure = new LeaseLock(steady.client, leaseNameOf(release), purpose);
  let holder: string | undefined;
  const onWait = (name: string) => {
    if (name !== holder)
      run.emit({ type: 'note', message: `waiting for release/${release.name}, which is held by ${name}` });
    holder = name;
  };
  try {
    const isHeld = await withinDeadline(run, (client) => tenure.acquire(client, onWait, onExpired)).catch(
      (error: unknown) => {
        throw hasCode(error, 404)
          ? new InvalidError(`namespace ${release.namespace} does not exist; create it, or add it to the files`)
          : error;
      },
    );
    if (isHeld) return await work(tenure);
    holder ??= await holderOf(run.client, leaseNameOf(release));
    throw new Occupied(
      `release/${release.name} ${holder ? `is held by ${holder}` : 'could not be locked'}, and --timeout ended the wait; nothing was changed`,
    );
  } finally {
    await tenure.release();
  }
}

/** Few may read a Namespace, but whoever deploys may try to create a Lease, and is told if the namespace is going or gone. */
export async function isNamespaceDeleted(client: Client, namespace: string): Promise<boolean> {
  const lease = { apiVersion: KNOWN.Lease.apiVersion, kind: 'Lease', metadata: { generateName: 'rollwright-' } };
  return client
    .with({ retryTimeout: 0 })
    .create({ resource: KNOWN.Lease, namespace }, lease, { fieldManager: UPDATE_MANAGER, dryRun: true })
    .then(
      () => false,
      (error: unknown) =>
        isNamespaceEnding(error) || (hasCode(error, 404) && error.status.details?.kind === 'namespaces'),
    );
}
