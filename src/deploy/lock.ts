import { hasCode, InvalidError } from '../kube/errors.js';
import { holderOf, LeaseLock } from '../kube/lease.js';
import { DeployLock } from '../locks/deploy-lock.js';
import { noteOn } from '../locks/steering.js';
import { Journal } from '../release/journal/journal.js';
import { leaseNameOf, type Release } from '../release/release.js';
import { withinDeadline } from '../rollout/deadline.js';
import type { Run } from '../rollout/run.js';
import { note } from '../rollout/run.js';

/** The time ran out while someone else held the release. */
export class LeaseBusyError extends Error {}

/** The reason of a signal that another command has set off. */
export class AbortRequest extends Error {
  constructor(readonly by: string) {
    super(`aborted by ${by}`);
  }
}

/** A release that this process holds. */
export interface HeldRelease {
  lease: LeaseLock;
  /** Keeps upgrades off the objects that it is given. */
  objects: DeployLock;
  journal: Journal;
  /** Who held the Lease while we waited for it. */
  waitedFor: readonly string[];
  /** Set off once someone asks this holder to abort. */
  abortRequest: AbortSignal;
}

export interface LeaseRequest {
  release: Release;
  purpose: 'a deploy' | 'an undo';
  /** Comes before the wait for each holder, with our own identity. */
  onHeld?(holder: string, identity: string): Promise<void>;
  /** Comes before the Lease is taken, while it still names a holder who has let it run out. */
  onExpired?(holder: string): Promise<void>;
}

/** Does some work under the release's Lease. The signal of `waiting` ends the wait for it, but not its renewal. */
export async function withLease<T>(
  waiting: Run,
  { client }: Run,
  { release, purpose, onHeld, onExpired }: LeaseRequest,
  work: (held: HeldRelease) => Promise<T>,
): Promise<T> {
  const abort = new AbortController();
  let journal: Journal | undefined;
  const lease: LeaseLock = new LeaseLock(client, leaseNameOf(release), purpose, {
    onSeen(seen) {
      const by = noteOn(seen, 'abort')?.by;
      if (by) abort.abort(new AbortRequest(by));
    },
    onDeleted: async () => ((await journal?.isOutdated()) ? undefined : objects.annotations),
  });
  const objects = new DeployLock(lease.fence(client), { ...release, lease: leaseNameOf(release).name });
  const waitedFor: string[] = [];
  const onWait = async (holder: string) => {
    if (waitedFor.includes(holder)) return;
    waitedFor.push(holder);
    await onHeld?.(holder, lease.identity);
    waiting.emit(note(`waiting for release/${release.name}, which is held by ${holder}`));
  };
  try {
    const isHeld = await withinDeadline(waiting, (limited) => lease.acquire(limited, onWait, onExpired)).catch(
      (error: unknown) => {
        throw hasCode(error, 404)
          ? new InvalidError(
              `namespace ${release.namespace} does not exist; create it, add it to the files, or pass --create-namespace`,
            )
          : error;
      },
    );
    if (isHeld) {
      journal = await Journal.open(lease.fence(client), release);
      return await work({ lease, objects, journal, waitedFor, abortRequest: abort.signal });
    }
    const holder = waitedFor.at(-1) ?? (await holderOf(waiting.client, leaseNameOf(release)));
    throw new LeaseBusyError(
      `release/${release.name} ${holder ? `is held by ${holder}` : 'could not be locked'}, and --timeout ended the wait; nothing was changed`,
    );
  } finally {
    await objects.unlock();
    await lease.release();
  }
}
