import type { Stage } from '../demo/stage.js';
import { type Figure, formatTimes, median } from './figure.js';

interface Rounds {
  /** In milliseconds. */
  targets: { median: number; worst?: number };
  engine: string;
  host: string;
  /** Of the StatefulSet. */
  name: string;
  flags: string[];
  runs: number;
  /** It throws where a write was lost. */
  tally(since: number): Promise<{ longestStall: number }>;
}

/** The longest that any client waits between two acknowledged writes, over a whole `start` and a whole `rollback`. */
export async function measureRounds(
  stage: Stage,
  { engine, host, name, flags, runs, targets, tally }: Rounds,
): Promise<Figure[]> {
  const verbs = {
    switch: ['start', `statefulset/${name}`, ...flags, '--stable-for', '2s'],
    rollback: ['rollback', name, '--delete-volumes'],
  };
  const figures = Object.entries(verbs).map(([verb, words]) => ({
    work: `longest write stall, ${engine} ${verb}, from the ${host}`,
    samples: [] as number[],
    words,
  }));
  for (let run = 1; run <= runs; run++) {
    for (const { words, samples } of figures) {
      const since = Date.now();
      await stage.quietly('upgrade', ...words, '--timeout', '3m', '-n', stage.namespace);
      samples.push((await tally(since)).longestStall);
    }
    console.error(
      `${engine}, ${host}, run ${run} of ${runs}: ${figures.map(({ samples }) => `${samples.at(-1)} ms`).join(', ')}`,
    );
  }
  const { worst = Number.POSITIVE_INFINITY } = targets;
  return figures.map(({ work, samples }) => ({
    work,
    measured: formatTimes(samples),
    target: `${targets.median} ms${targets.worst ? ` (${worst} ms)` : ''}`,
    holds: median(samples) <= targets.median && Math.max(...samples) <= worst,
  }));
}
