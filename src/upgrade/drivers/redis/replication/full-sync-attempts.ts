import type { Clock } from '../../../../base/clock.js';

/** In milliseconds. Each full sync makes the side that serves fork, so the wait between two doubles. */
const FIRST_WAIT = 1000;
const LONGEST_WAIT = 300_000;
/** A link that has held for this long has put the failures before it behind. */
const FORGOTTEN_AFTER = 60_000;

/** The full syncs that this process has seen one run of a server begin. */
export class FullSyncAttempts {
  count = 0;
  /** Why the last try failed, from the server's log. */
  error: string | undefined;
  #nextAt = 0;
  #linkedSince: number | undefined;

  constructor(private readonly clock: Clock) {}

  get isDue(): boolean {
    return this.clock.monotonic() >= this.#nextAt;
  }

  recordStart(): void {
    this.count++;
    this.#nextAt = this.clock.monotonic() + Math.min(FIRST_WAIT * 2 ** this.count, LONGEST_WAIT);
  }

  recordLinkStatus(isLinkUp: boolean): void {
    const now = this.clock.monotonic();
    this.#linkedSince = isLinkUp ? (this.#linkedSince ?? now) : undefined;
    if (now - (this.#linkedSince ?? now) < FORGOTTEN_AFTER) return;
    this.count = 0;
    this.error = undefined;
  }
}
