import type { Logger } from 'pino';
import type { Client } from '../kube/client.js';
import { isNamespaceEnding } from '../kube/errors.js';
import { LeaseLock } from '../kube/lease.js';
import { UPGRADES } from '../locks/upgrade-objects.js';
import { Reconciler } from '../upgrade/reconciler/reconciler.js';
import { hasFinalizer, setFinalizer } from '../upgrade/resource/finalizer.js';
import type { Upgrade } from '../upgrade/resource/upgrade.js';
import { leaseOf, type UpgradeName } from '../upgrade/resource/upgrade.js';
import { type OperatorContext, openClient } from './context.js';
import { dialerFor } from './dial.js';
import { scopeToNamespace } from './namespace-scope.js';
import { deleteOwnStaleLease } from './stale-lease.js';

/** Looks after one open Upgrade: it takes its Lease, and then runs its reconciler. */
export class UpgradeWorker {
  readonly #lifetime = new AbortController();
  readonly #waiting = new AbortController();
  readonly #log: Logger;
  readonly #client: Client;
  readonly #lease: LeaseLock;
  readonly #taking: Promise<void>;
  #state: { type: 'waiting' | 'over' } | { type: 'failed'; error: unknown } | { type: 'held'; reconciler: Reconciler } =
    { type: 'waiting' };
  #logged: string | undefined;

  /** Begins at once to take the Lease, and calls `onSettled` when the wait for it is over, one way or another. */
  constructor(
    private readonly context: OperatorContext,
    private readonly name: UpgradeName,
    readonly uid: string | undefined,
    onSettled: () => void,
  ) {
    this.#log = context.log.child({ namespace: name.namespace, upgrade: name.name });
    const transport = scopeToNamespace(context.transport, name.namespace);
    this.#client = openClient({ ...context, transport, log: this.#log }, this.#lifetime.signal);
    this.#lease = new LeaseLock(this.#client, leaseOf(name), 'the operator');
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

  /** Resolves to the time until it is to be called again, which is infinite where the Upgrade needs none. */
  async reconcile(signal: AbortSignal): Promise<number> {
    const state = this.#state;
    if (state.type === 'failed') throw state.error;
    return state.type === 'held' ? (await state.reconciler.reconcile(signal)).requeueAfter : Number.POSITIVE_INFINITY;
  }

  /** No `reconcile` may be under way. */
  async close(): Promise<void> {
    this.#waiting.abort();
    await this.#taking;
    if (this.#state.type === 'held') this.#state.reconciler.close();
    this.#lifetime.abort();
    await this.#lease.release();
  }

  async #take(): Promise<void> {
    const waiting = this.#client.with({ signal: this.#waiting.signal });
    // This also sets the new client's clock, by which the Lease is judged.
    await waiting.get({ ...this.name, resource: UPGRADES });
    if (this.context.isInCluster) await deleteOwnStaleLease(waiting, leaseOf(this.name), this.#lease);
    try {
      await this.#lease.acquire(waiting, (holder) => this.#log.info({ holder }, "waiting for the Upgrade's Lease"));
    } catch (error) {
      if (!isNamespaceEnding(error)) throw error;
      await this.#dropFinalizer(waiting);
      this.#state = { type: 'over' };
      return;
    }
    this.#log.info({ predecessor: this.#lease.expiredHolder }, 'acquired the Lease');
    this.#state = { type: 'held', reconciler: this.#openReconciler() };
  }

  /** Both sides go with their namespace, so nothing is left to put in order, and no Lease can be had to do it under. */
  async #dropFinalizer(client: Client): Promise<void> {
    // Not validated: one that cannot be read must not keep its namespace from going.
    const upgrade = await client.get<Upgrade>({ ...this.name, resource: UPGRADES });
    if (!upgrade || !hasFinalizer(upgrade)) return;
    await setFinalizer(client, upgrade, false);
    this.#log.info('removed the finalizer, since the namespace is being deleted');
  }

  #openReconciler(): Reconciler {
    const client = this.#client;
    return new Reconciler(
      {
        client,
        lease: this.#lease,
        dial: dialerFor(client, this.context.isInCluster),
        isOperator: true,
        onStatus: ({ status }) => {
          const line = `${status?.phase} ${status?.message}`;
          if (line !== this.#logged)
            this.#log.info({ phase: status?.phase, serving: status?.serving }, status?.message);
          this.#logged = line;
        },
        onWarning: (message) => this.#log.warn(message),
        onSwitch: (milliseconds) => {
          this.context.metrics.stalls.observe(milliseconds / 1000);
          this.#log.info({ stallMilliseconds: Math.round(milliseconds) }, 'switched');
        },
      },
      this.name,
    );
  }
}
