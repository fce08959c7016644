/** The API server's time, from its Date headers and a monotonic timer, so that a wrong local clock has no effect. */
export class ServerClock {
  #offset: number | undefined;

  /** A Date header is cut to the second and was written before now, so each is a lower bound, and the highest is best. */
  observe(date: string | undefined): void {
    const offset = Date.parse(date ?? '') - performance.now();
    if (!Number.isNaN(offset)) this.#offset = Math.max(this.#offset ?? offset, offset);
  }

  now(): number {
    return this.#offset === undefined ? Date.now() : this.#offset + performance.now();
  }
}
