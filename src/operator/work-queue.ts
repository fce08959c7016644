import { LONGEST_TIMER } from '../base/clock.js';

export interface QueueOptions {
  /** Resolves to the time until the key's next turn, infinite for none. `undecided` sets none, and keeps the backoff. */
  work(key: string): Promise<number | 'undecided'>;
  onError(key: string, error: unknown, retryIn: number): void;
  slots: number;
  /** The keys of one group get at most half of the slots. */
  groupOf(key: string): string;
  /** An urgent key goes first, and is soon tried again. */
  isUrgent(key: string): boolean;
}

const FIRST_DELAY = 100;
const LONGEST_DELAY = 30_000;
const LONGEST_URGENT_DELAY = 1000;

/** Gives keys their turns in order. A key has one turn at a time, however often it is added. */
export class WorkQueue {
  readonly #waiting = new Set<string>();
  readonly #running = new Map<string, Promise<void>>();
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #failures = new Map<string, number>();
  #isClosed = false;

  constructor(private readonly options: QueueOptions) {}

  get depth(): number {
    return this.#waiting.size;
  }

  add(key: string): void {
    if (this.#isClosed) return;
    clearTimeout(this.#timers.get(key));
    this.#timers.delete(key);
    this.#waiting.add(key);
    this.#fill();
  }

  /** Begins no more turns. Gives those that are under way, none of which rejects. */
  close(): ReadonlyMap<string, Promise<void>> {
    this.#isClosed = true;
    this.#waiting.clear();
    for (const timer of this.#timers.values()) clearTimeout(timer);
    return new Map(this.#running);
  }

  #fill(): void {
    const { slots, groupOf, isUrgent } = this.options;
    while (this.#running.size < slots) {
      const busy = [...this.#running.keys()].map(groupOf);
      const hasRoom = (key: string) => busy.filter((group) => group === groupOf(key)).length < slots / 2;
      const ready = [...this.#waiting].filter((key) => !this.#running.has(key) && hasRoom(key));
      const key = ready.find(isUrgent) ?? ready[0];
      if (key === undefined) return;
      this.#waiting.delete(key);
      // Work that adds a key at once must find this one running.
      const turn = Promise.resolve().then(() => this.#turn(key));
      this.#running.set(key, turn);
    }
  }

  async #turn(key: string): Promise<void> {
    let delay: number;
    try {
      const result = await this.options.work(key);
      if (result !== 'undecided') this.#failures.delete(key);
      delay = result === 'undecided' ? Number.POSITIVE_INFINITY : result;
    } catch (error) {
      const failures = this.#failures.get(key) ?? 0;
      this.#failures.set(key, failures + 1);
      const longest = this.options.isUrgent(key) ? LONGEST_URGENT_DELAY : LONGEST_DELAY;
      delay = Math.round(Math.min(FIRST_DELAY * 2 ** failures, longest) * (0.75 + Math.random() / 4));
      this.options.onError(key, error, delay);
    }
    this.#running.delete(key);
    if (Number.isFinite(delay) && !this.#isClosed && !this.#waiting.has(key)) {
      const timer = setTimeout(() => this.add(key), Math.min(delay, LONGEST_TIMER));
      this.#timers.set(key, timer);
    }
    this.#fill();
  }
}
