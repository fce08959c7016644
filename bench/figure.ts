/** One row of the benchmark's table. */
export interface Figure {
  work: string;
  measured: string;
  kubectl?: string;
  target: string;
  holds: boolean;
}

export type Report = (...figures: Figure[]) => void;

/** Of an even number, the worse of the two in the middle. */
export function median(samples: readonly number[]): number {
  return samples.toSorted((a, b) => a - b)[Math.floor(samples.length / 2)] ?? Number.NaN;
}

export function formatTime(milliseconds: number): string {
  return milliseconds < 1000 ? `${Math.round(milliseconds)} ms` : `${(milliseconds / 1000).toPrecision(3)} s`;
}

/** The median, with the worst in brackets. */
export function formatTimes(samples: readonly number[]): string {
  return `${formatTime(median(samples))} (${formatTime(Math.max(...samples))})`;
}
