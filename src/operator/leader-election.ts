import { unlessAborted } from '../base/abort.js';
import type { Client } from '../kube/client.js';
import { isNamespaceEnding, messageOf } from '../kube/errors.js';
import { backoff } from '../kube/http/retry.js';
import { LeaseLock, LeaseLostError } from '../kube/lease.js';
import type { OperatorContext } from './context.js';
import { deleteOwnStaleLease } from './stale-lease.js';

const CONFIRM_EVERY = 1000;
const UNELECTED_FOR = 5000;

/** Chooses the replica that works. Each Upgrade's own Lease is what keeps two from acting on it. */
export class LeaderElection {
  /** Whether it leads, or knows who does. */
  isHealthy = false;

  constructor(
    private readonly context: OperatorContext,
    private readonly client: Client,
  ) {}

  /** Runs for leader until the signal. `begin` is called on each win, and gives what ends that leadership. */
  async campaign(signal: AbortSignal, begin: () => () => Promise<void>): Promise<void> {
    const { log, isInCluster } = this.context;
    const name = { namespace: this.client.namespace, name: 'rollwright-operator' };
    const waiting = this.client.with({ signal });
    for (let failures = 0; !signal.aborted; ) {
      const lease = new LeaseLock(this.client, name, 'the operator');
      let end: (() => Promise<void>) | undefined;
      try {
        if (isInCluster) await deleteOwnStaleLease(waiting, name, lease);
        await lease.acquire(waiting, (leader) => {
          this.isHealthy = true;
          log.info({ leader }, 'standing by');
        });
        [this.isHealthy, failures] = [true, 0];
        log.info({ identity: lease.identity }, 'leading');
        end = begin();
        await this.#hold(lease, signal);
      } catch (error) {
        this.isHealthy = false;
        if (!signal.aborted) log.error(`${end ? 'no longer leading' : 'cannot stand for leader'}: ${messageOf(error)}`);
        // The namespace waits for our finalizers, and nobody can be elected to take them off.
        if (!end && isNamespaceEnding(error)) {
          end = begin();
          await this.client.clock.sleep(UNELECTED_FOR, signal).catch(() => {});
        }
      }
      // The next leader can begin on the other Upgrades while a switch is finished here.
      await Promise.all([lease.release(), end?.()]);
      await this.client.clock.sleep(backoff(failures++), signal).catch(() => {});
    }
  }

  /** An outage does not end it: nobody else can lead then, and open connections to the engines are worth keeping. */
  async #hold(lease: LeaseLock, signal: AbortSignal): Promise<never> {
    for (;;) {
      await this.client.clock.sleep(CONFIRM_EVERY, signal);
      await unlessAborted(() => lease.confirm(), signal).catch((error: unknown) => {
        if (error instanceof LeaseLostError) throw error;
      });
    }
  }
}
