import type { Clock } from '../../base/clock.js';

const SAMPLES_KEPT = 7;

/** The API server's time, from its Date headers and a monotonic timer, so that a wrong local clock has no effect. */
export class ServerClock {
  #offset: number | undefined;
  #samples: { least: number; most: number }[] = [];

  constructor(private readonly clock: Clock) {}

  /**
   * A Date header is cut to the second, and was written between the request and now, which bounds the offset on both
   * sides. The highest lower bound is the best, unless most replies rule it out: one of several servers may be wrong.
   */
  observe(date: string | undefined, sentAt: number): void {
    const time = Date.parse(date ?? '');
    if (Number.isNaN(time)) return;
    const sample = { least: time - this.clock.monotonic(), most: time + 1000 - sentAt };
    this.#samples = [...this.#samples, sample].slice(-SAMPLES_KEPT);
    const ceilings = this.#samples.map(({ most }) => most).sort((a, b) => a - b);
    const median = ceilings[(ceilings.length - 1) >> 1] ?? sample.most;
    const candidates = [this.#offset ?? sample.least, ...this.#samples.map(({ least }) => least)];
    this.#offset = Math.max(...candidates.filter((offset) => offset <= median));
  }

  now(): number {
    return this.#offset === undefined ? this.clock.wall() : this.#offset + this.clock.monotonic();
  }
}
