import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { NEW_IMAGE, startCache, tallyWrites } from '../demo/cache.js';
import type { Stage } from '../demo/stage.js';

const RUNS = 10;
const WORST_TARGET = 1000;
const OPERATOR_IMAGE = 'rollwright:bench';

export interface Figure {
  work: string;
  /** In milliseconds, one for each run. */
  samples: number[];
  targets: { median: number; worst: number };
}

async function measure(stage: Stage, host: string, median: number): Promise<Figure[]> {
  const verbs = {
    switch: ['start', 'statefulset/cache', '--driver', 'redis', '--image', NEW_IMAGE, '--stable-for', '2s'],
    rollback: ['rollback', 'cache'],
  };
  const figures = Object.entries(verbs).map(([verb, words]) => ({
    work: `longest write stall, Redis ${verb}, from the ${host}`,
    samples: [] as number[],
    targets: { median, worst: WORST_TARGET },
    words,
  }));
  for (let run = 1; run <= RUNS; run++) {
    for (const { words, samples } of figures) {
      const since = Date.now();
      await stage.quietly('upgrade', ...words, '--timeout', '3m', '-n', stage.namespace);
      samples.push((await tallyWrites(stage, since)).longestStall);
    }
    console.error(`${host}, run ${run} of ${RUNS}: ${figures.map(({ samples }) => `${samples.at(-1)} ms`).join(', ')}`);
  }
  return figures;
}

/** The longest that any client waits between two acknowledged writes, over a whole `start` and a whole `rollback`. */
export async function measureSwitches(stage: Stage): Promise<Figure[]> {
  await startCache(stage);
  const fromCommand = await measure(stage, 'command', 250);

  await stage.sandbox.load(OPERATOR_IMAGE);
  const manifests = join(stage.folder, 'operator.yaml');
  await writeFile(manifests, await stage.quietly('install', '--image', OPERATOR_IMAGE, '-n', stage.namespace));
  await stage.kubectl('apply', '--server-side', '--force-conflicts', '-f', manifests);
  try {
    await stage.quietly('status', 'deployments', '--stable-for', '3s', '--timeout', '2m', '-n', stage.namespace);
    return [...fromCommand, ...(await measure(stage, 'operator', 100))];
  } finally {
    await stage.kubectl(
      'delete',
      'deployment/rollwright-operator',
      `clusterrolebinding/rollwright-operator.${stage.namespace}`,
    );
  }
}
