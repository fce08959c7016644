import { setMaxListeners } from 'node:events';
import { withChildSignal } from '../base/abort.js';
import { messageOf } from '../kube/errors.js';
import { LeaseLostError } from '../kube/lease.js';
import type { OperatorContext } from './context.js';
import { isOpen, type UpgradeCache } from './upgrade-cache.js';
import { UpgradeWorker } from './upgrade-worker.js';
import { WorkQueue } from './work-queue.js';

const SLOTS = 16;
/** An Upgrade that always has something to do goes to the back of the queue after this. */
const LONGEST_TURN = 10_000;
const NEVER = Number.POSITIVE_INFINITY;

/** Reconciles every open Upgrade, for as long as this replica leads. */
export class Controller {
  readonly #ending = new AbortController();
  readonly #workers = new Map<string, UpgradeWorker>();
  readonly #queue: WorkQueue;

  constructor(
    private readonly context: OperatorContext,
    private readonly upgrades: UpgradeCache,
  ) {
    this.#queue = new WorkQueue({
      slots: SLOTS,
      work: (key) => this.#process(key),
      groupOf: (key) => key.slice(0, key.indexOf('/')),
      isUrgent: (key) => upgrades.entries.get(key)?.isSwitching ?? false,
      onError(key, error, retryInMilliseconds) {
        const [namespace, upgrade] = key.split('/');
        context.metrics.errors.inc();
        context.log.error({ namespace, upgrade, retryInMilliseconds }, messageOf(error));
      },
    });
    setMaxListeners(SLOTS, this.#ending.signal);
    upgrades.onChange = (key) => this.#enqueue(key);
    for (const [key, entry] of upgrades.entries) if (isOpen(entry)) this.#enqueue(key);
  }

  get queueDepth(): number {
    return this.#queue.depth;
  }

  /** Gives up each Lease as soon as its Upgrade's turn is over, which for a switch is when that is done. */
  async end(): Promise<void> {
    this.upgrades.onChange = undefined;
    const turns = this.#queue.close();
    this.#ending.abort();
    const keys = new Set([...this.#workers.keys(), ...turns.keys()]);
    await Promise.all(
      [...keys].map(async (key) => {
        await turns.get(key);
        await this.#stopWorker(key);
      }),
    );
  }

  /** The Lease is taken outside the queue, since a command waits only a moment for an operator to do so. */
  #enqueue(key: string): void {
    this.#ensureWorker(key);
    this.#queue.add(key);
  }

  #ensureWorker(key: string): void {
    const entry = this.upgrades.entries.get(key);
    if (!isOpen(entry) || this.#workers.has(key) || this.#ending.signal.aborted) return;
    const { namespace, name, uid } = entry.metadata;
    this.#workers.set(key, new UpgradeWorker(this.context, { namespace, name }, uid, () => this.#queue.add(key)));
  }

  async #stopWorker(key: string): Promise<void> {
    try {
      await this.#workers.get(key)?.close();
    } finally {
      this.#workers.delete(key);
    }
  }

  async #process(key: string): Promise<number | 'undecided'> {
    const entry = this.upgrades.entries.get(key);
    if (!isOpen(entry) || entry.metadata.uid !== this.#workers.get(key)?.uid) await this.#stopWorker(key);
    this.#ensureWorker(key);
    const worker = this.#workers.get(key);
    if (!worker) return NEVER;
    if (worker.isWaiting) return 'undecided';
    const stopClock = this.context.metrics.turns.startTimer();
    try {
      const delay = await this.#reconcile(worker);
      if (delay === NEVER) await this.#stopWorker(key);
      return delay;
    } catch (error) {
      if (error instanceof LeaseLostError || !worker.isHeld) await this.#stopWorker(key);
      throw error;
    } finally {
      stopClock();
    }
  }

  async #reconcile(worker: UpgradeWorker): Promise<number> {
    if (this.#ending.signal.aborted) return 0;
    return withChildSignal(this.#ending.signal, async (turn) => {
      const cancel = this.context.clock.after(LONGEST_TURN, () => turn.abort());
      try {
        return await worker.reconcile(turn.signal);
      } catch (error) {
        if (turn.signal.aborted && error === turn.signal.reason) return 0;
        throw error;
      } finally {
        cancel();
      }
    });
  }
}
