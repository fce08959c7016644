import type { Logger } from 'pino';
import type { Client } from '../kube/client.js';
import { isNamespaceEnding } from '../kube/errors.js';
import { LeaseLock } from '../kube/lease.js';
import { hasFinalizer, setFinalizer } from '../upgrade/resource/finalizer.js';
import { Reconciler } from '../upgrade/reconciler/reconciler.js';
import { leaseOf, readUpgrade, type UpgradeName } from '../upgrade/resource/upgrade.js';
import { confine } from './namespace-scope.js';
import { dialerFor } from './dial.js';
import { clearOwnRemains } from './stale-lease.js';
import { openClient, type Station } from './context.js';

/** The operator's hold on one open Upgrade: its Lease, and once that is had, its reconciler. */
export class Custody {
  readonly #lifetime = new AbortController();
  readonly #waiting = new AbortController();
  readonly #log: Logger;
  readonly #client: Client;
  readonly #tenure: LeaseLock;
  readonly #taking: Promise<void>;
  #state: { type: 'waiting' | 'over' } | { type: 'failed'; error: unknown } | { type: 'held'; reconciler: Reconciler } =
    { type: 'waiting' };
  #told: string | undefined;

  /** Begins at once to take the Lease, and calls `onSettled` when the wait for it is over, one way or another. */
  constructor(
    private readonly station: Station,
    private readonly name: UpgradeName,
    readonly uid: string | undefined,
    onSettled: () => void,
  ) {
    this.#log = station.log.child({ namespace: name.namespace, upgrade: name.name });
    const transport = confine(station.transport, name.namespace);
    this.#client = openClient({ ...station, transport, log: this.#log }, this.#lifetime.signal);
    this.#tenure = new LeaseLock(this.#client, leaseOf(name), 'the operator');
    this.#taking = this.#take()
      .catch((error: unknown) => {
        this.#state = { type: 'failed', error };
      })
      .then(() => {
        if (!this.#waiting.signal.aborted) onSettled();
      });
  }

  get isHeld(): boolean {
    return this.#state.type === 'held';
  }

  get isWaiting(): boolean {
    return this.#state.type === 'waiting';
  }

  /** Resolves to the time until the next turn, which is infinite where the Upgrade needs none. */
  async turn(signal: AbortSignal): Promise<number> {
    const state = this.#state;
    if (state.type === 'failed') throw state.error;
    return state.type === 'held' ? (await state.reconciler.advance(signal)).milliseconds : Number.POSITIVE_INFINITY;
  }

  /** No turn may be under way. */
  async close(): Promise<void> {
    this.#waiting.abort();
    await this.#taking;
    if (this.#state.type === 'held') this.#state.reconciler.close();
    this.#lifetime.abort();
    await this.#tenure.release();
  }

  async #take(): Promise<void> {
    const waiting = this.#client.with({ signal: this.#waiting.signal });
    // This also sets the new client's clock, by which the Lease is judged.
    await readUpgrade(waiting, this.name);
    if (this.station.isInCluster) await clearOwnRemains(waiting, leaseOf(this.name), this.#tenure);
    try {
      await this.#tenure.acquire(waiting, (holder) => this.#log.info({ holder }, "waiting for the Upgrade's Lease"));
    } catch (error) {
      if (!isNamespaceEnding(error)) throw error;
      await this.#dropFinalizer(waiting);
      this.#state = { type: 'over' };
      return;
    }
    this.#log.info({ predecessor: this.#tenure.expiredHolder }, 'took charge');
    this.#state = { type: 'held', reconciler: this.#openReconciler() };
  }

  /** Both sides go with their namespace, so nothing is left to put in order, and no Lease can be had to do it under. */
  async #dropFinalizer(client: Client): Promise<void> {
    const upgrade = await readUpgrade(client, this.name);
    if (!upgrade || !hasFinalizer(upgrade)) return;
    await setFinalizer(client, upgrade, false);
    this.#log.info('let go, since the namespace is being deleted');
  }

  #openReconciler(): Reconciler {
    const client = this.#client;
    return new Reconciler(
      {
        client,
        tenure: this.#tenure,
        dial: dialerFor(client, this.station.isInCluster),
        isStanding: true,
        onStatus: ({ status }) => {
          const news = `${status?.phase} ${status?.message}`;
          if (news !== this.#told) this.#log.info({ phase: status?.phase, serving: status?.serving }, status?.message);
          this.#told = news;
        },
        onWarning: (message) => this.#log.warn(message),
        onSwitch: (milliseconds) => {
          this.station.metrics.stalls.observe(milliseconds / 1000);
          this.#log.info({ stallMilliseconds: Math.round(milliseconds) }, 'switched');
        },
      },
      this.name,
    );
  }
}
