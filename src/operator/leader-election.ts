import { unlessAborted } from '../base/abort.js';
import type { Client } from '../kube/client.js';
import { isNamespaceEnding, messageOf } from '../kube/errors.js';
import { backoff, pause } from '../kube/http/retry.js';
import { LeaseLock, LeaseLostError } from '../kube/lease.js';
import { clearOwnRemains } from './stale-lease.js';
import type { Station } from './context.js';

const CONFIRM_EVERY = 1000;
const UNELECTED_FOR = 5000;

/** Chooses the replica that works. Each Upgrade's own Lease is what keeps two from acting on it. */
export class Election {
  /** Whether it leads, or knows who does. */
  isSound = false;

  constructor(
    private readonly station: Station,
    private readonly client: Client,
  ) {}

  /** Stands until the signal. `begin` is called on each win, and gives what ends that spell. */
  async stand(signal: AbortSignal, begin: () => () => Promise<void>): Promise<void> {
    const { log, isInCluster } = this.station;
    const name = { namespace: this.client.namespace, name: 'rollwright-operator' };
    const waiting = this.client.with({ signal });
    for (let failures = 0; !signal.aborted; ) {
      const tenure = new LeaseLock(this.client, name, 'the operator');
      let end: (() => Promise<void>) | undefined;
      try {
        if (isInCluster) await clearOwnRemains(waiting, name, tenure);
        await tenure.acquire(waiting, (leader) => {
          this.isSound = true;
          log.info({ leader }, 'standing by');
        });
        [this.isSound, failures] = [true, 0];
        log.info({ identity: tenure.identity }, 'leading');
        end = begin();
        await this.#hold(tenure, signal);
      } catch (error) {
        this.isSound = false;
        if (!signal.aborted) log.error(`${end ? 'no longer leading' : 'cannot stand for leader'}: ${messageOf(error)}`);
        // The namespace waits for our finalizers, and nobody can be elected to take them off.
        if (!end && isNamespaceEnding(error)) {
          end = begin();
          await pause(UNELECTED_FOR, signal).catch(() => {});
        }
      }
      // The next leader can begin on the other Upgrades while a switch is finished here.
      await Promise.all([tenure.release(), end?.()]);
      await pause(backoff(failures++), signal).catch(() => {});
    }
  }

  /** An outage does not end it: nobody else can lead then, and open connections to the engines are worth keeping. */
  async #hold(tenure: LeaseLock, signal: AbortSignal): Promise<never> {
    for (;;) {
      await pause(CONFIRM_EVERY, signal);
      await unlessAborted(() => tenure.confirm(), signal).catch((error: unknown) => {
        if (error instanceof LeaseLostError) throw error;
      });
    }
  }
}
