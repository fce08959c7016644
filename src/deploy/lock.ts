import { hasCode, InvalidError } from '../kube/errors.js';
import { holderOf, LeaseLock } from '../kube/lease.js';
import { DeployLock } from '../locks/deploy-lock.js';
import { leaseNameOf, type Release } from '../release/release.js';
import { withinDeadline } from '../rollout/deadline.js';
import type { Run } from '../rollout/run.js';

/** The time ran out while someone else held the release. */
export class LeaseBusyError extends Error {}

export interface Locks {
  lease: LeaseLock;
  /** Keeps upgrades off the objects that it is given. */
  objects: DeployLock;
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
  work: (locks: Locks) => Promise<T>,
  onExpired?: (holder: string) => Promise<void>,
): Promise<T> {
  const lease = new LeaseLock(steady.client, leaseNameOf(release), purpose);
  const objects = new DeployLock(lease.fence(steady.client), { ...release, lease: leaseNameOf(release).name });
  let holder: string | undefined;
  const onWait = (name: string) => {
    if (name !== holder)
      run.emit({ type: 'note', message: `waiting for release/${release.name}, which is held by ${name}` });
    holder = name;
  };
  try {
    const isHeld = await withinDeadline(run, (client) => lease.acquire(client, onWait, onExpired)).catch(
      (error: unknown) => {
        throw hasCode(error, 404)
          ? new InvalidError(
              `namespace ${release.namespace} does not exist; create it, add it to the files, or pass --create-namespace`,
            )
          : error;
      },
    );
    if (isHeld) return await work({ lease, objects });
    holder ??= await holderOf(run.client, leaseNameOf(release));
    throw new LeaseBusyError(
      `release/${release.name} ${holder ? `is held by ${holder}` : 'could not be locked'}, and --timeout ended the wait; nothing was changed`,
    );
  } finally {
    await objects.unlock();
    await lease.release();
  }
}
