import { setMaxListeners } from 'node:events';
import { withChildSignal } from '../base/abort.js';
import { messageOf } from '../kube/errors.js';
import { LeaseLostError } from '../kube/lease.js';
import { Custody } from './upgrade-worker.js';
import { WorkQueue } from './work-queue.js';
import { isOpen, type Roster } from './upgrade-cache.js';
import type { Station } from './context.js';

const SLOTS = 16;
/** An Upgrade that always has something to do goes to the back of the queue after this. */
const LONGEST_TURN = 10_000;
const NEVER = Number.POSITIVE_INFINITY;

/** One spell as the leader, in which every open Upgrade is looked after. */
export class Term {
  readonly #ending = new AbortController();
  readonly #custodies = new Map<string, Custody>();
  readonly #queue: WorkQueue;

  constructor(
    private readonly station: Station,
    private readonly roster: Roster,
  ) {
    this.#queue = new WorkQueue({
      slots: SLOTS,
      work: (key) => this.#turn(key),
      groupOf: (key) => key.slice(0, key.indexOf('/')),
      isUrgent: (key) => roster.entries.get(key)?.isSwitching ?? false,
      onError(key, error, retryInMilliseconds) {
        const [namespace, upgrade] = key.split('/');
        station.metrics.errors.inc();
        station.log.error({ namespace, upgrade, retryInMilliseconds }, messageOf(error));
      },
    });
    setMaxListeners(SLOTS, this.#ending.signal);
    roster.onNews = (key) => this.#notice(key);
    for (const [key, entry] of roster.entries) if (isOpen(entry)) this.#notice(key);
  }

  get queueDepth(): number {
    return this.#queue.depth;
  }

  /** Gives up each Lease as soon as its Upgrade's turn is over, which for a switch is when that is done. */
  async end(): Promise<void> {
    this.roster.onNews = undefined;
    const turns = this.#queue.close();
    this.#ending.abort();
    const keys = new Set([...this.#custodies.keys(), ...turns.keys()]);
    await Promise.all(
      [...keys].map(async (key) => {
        await turns.get(key);
        await this.#letGo(key);
      }),
    );
  }

  /** The Lease is taken outside the queue, since a command waits only a moment for an operator to do so. */
  #notice(key: string): void {
    this.#takeCustody(key);
    this.#queue.add(key);
  }

  #takeCustody(key: string): void {
    const entry = this.roster.entries.get(key);
    if (!isOpen(entry) || this.#custodies.has(key) || this.#ending.signal.aborted) return;
    const { namespace, name, uid } = entry.metadata;
    this.#custodies.set(key, new Custody(this.station, { namespace, name }, uid, () => this.#queue.add(key)));
  }

  async #letGo(key: string): Promise<void> {
    try {
      await this.#custodies.get(key)?.close();
    } finally {
      this.#custodies.delete(key);
    }
  }

  async #turn(key: string): Promise<number | 'undecided'> {
    const entry = this.roster.entries.get(key);
    if (!isOpen(entry) || entry.metadata.uid !== this.#custodies.get(key)?.uid) await this.#letGo(key);
    this.#takeCustody(key);
    const custody = this.#custodies.get(key);
    if (!custody) return NEVER;
    if (custody.isWaiting) return 'undecided';
    const stopClock = this.station.metrics.turns.startTimer();
    try {
      const delay = await this.#advance(custody);
      if (delay === NEVER) await this.#letGo(key);
      return delay;
    } catch (error) {
      if (error instanceof LeaseLostError || !custody.isHeld) await this.#letGo(key);
      throw error;
    } finally {
      stopClock();
    }
  }

  async #advance(custody: Custody): Promise<number> {
    if (this.#ending.signal.aborted) return 0;
    return withChildSignal(this.#ending.signal, async (turn) => {
      const timer = setTimeout(() => turn.abort(), LONGEST_TURN);
      try {
        return await custody.turn(turn.signal);
      } catch (error) {
        if (turn.signal.aborted && error === turn.signal.reason) return 0;
        throw error;
      } finally {
        clearTimeout(timer);
      }
    });
  }
}
