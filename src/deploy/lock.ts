import type { Client } from '../kube/client.js';
import { hasCode, InvalidError, isNamespaceEnding } from '../kube/errors.js';
import { holderOf, Tenure } from '../kube/lease.js';
import { KNOWN } from '../kube/resources.js';
import { DeployLock } from '../locks/deploy-lock.js';
import { OWN_MANAGER } from '../rollout/field-sets.js';
import type { Run } from '../rollout/run.js';
import { withinTime } from '../rollout/time-limit.js';
import { type Release, recordName } from './release.js';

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
  work: (tenure: Tenure, objects: DeployLock) => Promise<T>,
  onExpired?: (holder: string) => Promise<void>,
): Promise<T> {
  const tenure = new Tenure(steady.client, recordName(release), purpose);
  const objects = new DeployLock(tenure.fence(steady.client), { ...release, lease: recordName(release).name });
  let holder: string | undefined;
  const onWait = (name: string) => {
    if (name !== holder)
      run.emit({ type: 'note', message: `waiting for release/${release.name}, which is held by ${name}` });
    holder = name;
  };
  try {
    const isHeld = await withinTime(run, (client) => tenure.acquire(client, onWait, onExpired)).catch(
      (error: unknown) => {
        throw hasCode(error, 404)
          ? new InvalidError(`namespace ${release.namespace} does not exist; create it, or add it to the files`)
          : error;
      },
    );
    if (isHeld) return await work(tenure, objects);
    holder ??= await holderOf(run.client, recordName(release));
    throw new Occupied(
      `release/${release.name} ${holder ? `is held by ${holder}` : 'could not be locked'}, and --timeout ended the wait; nothing was changed`,
    );
  } finally {
    await objects.unlock();
    await tenure.release();
  }
}

/** Few may read a Namespace, but whoever deploys may try to create a Lease, and is told if the namespace is going or gone. */
export async function isNamespaceDeleted(client: Client, namespace: string): Promise<boolean> {
  const lease = { apiVersion: KNOWN.Lease.apiVersion, kind: 'Lease', metadata: { generateName: 'rollwright-' } };
  return client
    .with({ patience: 0 })
    .create({ resource: KNOWN.Lease, namespace }, lease, { fieldManager: OWN_MANAGER, dryRun: true })
    .then(
      () => false,
      (error: unknown) =>
        isNamespaceEnding(error) || (hasCode(error, 404) && error.status.details?.kind === 'namespaces'),
    );
}
