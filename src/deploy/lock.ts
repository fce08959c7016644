import type { Client } from '../kube/client.js';
import { hasCode, InvalidError } from '../kube/errors.js';
import { awaitVacancy, holderOf, Tenure } from '../kube/lease.js';
import { DeployLock } from '../locks/deploy-lock.js';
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
 * Does some work under the release's Lease. The run's signal ends the wait for it, but not its renewal. `onVacant` comes
 * before the Lease is taken, while it still names a holder who has let it run out.
 */
export async function withLease<T>(
  run: Run,
  steady: Run,
  release: Release,
  purpose: 'a deploy' | 'an undo',
  work: (tenure: Tenure, objects: DeployLock) => Promise<T>,
  onVacant?: () => Promise<void>,
): Promise<T> {
  const tenure = new Tenure(steady.client, recordName(release), purpose);
  const objects = new DeployLock(tenure.fence(steady.client), { ...release, lease: recordName(release).name });
  let holder: string | undefined;
  const onWait = (name: string) => {
    if (name !== holder)
      run.emit({ type: 'note', message: `waiting for release/${release.name}, which is held by ${name}` });
    holder = name;
  };
  const acquire = async (client: Client) => {
    const present = onVacant && (await holderOf(client, recordName(release)));
    if (present) {
      onWait(present);
      await awaitVacancy(client, recordName(release));
    }
    await onVacant?.();
    await tenure.acquire(client, onWait);
  };
  try {
    const isHeld = await withinTime(run, acquire).catch((error: unknown) => {
      throw hasCode(error, 404)
        ? new InvalidError(`namespace ${release.namespace} does not exist; create it, or add it to the files`)
        : error;
    });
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
