/** The latest of some timestamps, in milliseconds; 0 where there is none. */
export function latest(...timestamps: (string | null | undefined)[]): number {
  return timestamps.reduce((found: number, timestamp) => Math.max(found, Date.parse(timestamp ?? '') || 0), 0);
}

export function maximum(numbers: readonly number[]): number {
  return numbers.reduce((a, b) => Math.max(a, b), 0);
}

/** The time of one judgement. It notes what was asked of it, which tells when time alone can change the answer. */
export class JudgementTime {
  nextChange = Number.POSITIVE_INFINITY;

  constructor(readonly now: number) {}

  reached(time: number): boolean {
    if (time > this.now) this.nextChange = Math.min(this.nextChange, time);
    return time <= this.now;
  }
}
