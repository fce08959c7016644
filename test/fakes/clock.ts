import { unlessAborted } from '../../src/base/abort.js';
import type { Clock } from '../../src/base/clock.js';

interface Timer {
  at: number;
  callback(): void;
}

/** A clock that jumps to its next timer whenever everything else is waiting, so that no wait takes any time. */
export class FakeClock implements Clock {
  #elapsed = 0;
  #isTicking = false;
  readonly #timers = new Set<Timer>();

  constructor(private readonly start: number) {}

  monotonic(): number {
    return this.#elapsed;
  }

  wall(): number {
    return this.start + this.#elapsed;
  }

  after(milliseconds: number, callback: () => void): () => void {
    const timer = { at: this.#elapsed + Math.max(milliseconds, 0), callback };
    if (Number.isFinite(timer.at)) this.#timers.add(timer);
    this.#tickSoon();
    return () => void this.#timers.delete(timer);
  }

  sleep(milliseconds: number, signal: AbortSignal): Promise<void> {
    let cancel = () => {};
    const wait = () =>
      new Promise<void>((resolve) => {
        cancel = this.after(milliseconds, resolve);
      });
    return unlessAborted(wait, signal).finally(() => cancel());
  }

  /** A fake server answers within the turn of the event loop, so by the next turn all that can run has. */
  #tickSoon(): void {
    if (this.#isTicking) return;
    this.#isTicking = true;
    setImmediate(() => {
      this.#isTicking = false;
      const [first] = [...this.#timers].sort((a, b) => a.at - b.at);
      if (!first) return;
      this.#timers.delete(first);
      this.#elapsed = Math.max(this.#elapsed, first.at);
      first.callback();
      this.#tickSoon();
    });
  }
}
