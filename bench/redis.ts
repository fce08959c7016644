import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { NEW_IMAGE, startCache, tallyWrites } from '../demo/cache.js';
import type { Stage } from '../demo/stage.js';
import type { Figure, Report } from './figure.js';
import { measureRounds } from './rounds.js';

const OPERATOR_IMAGE = 'rollwright:bench';

function measure(stage: Stage, host: string, median: number, engine = 'Redis'): Promise<Figure[]> {
  const flags = ['--driver', 'redis', '--image', NEW_IMAGE];
  const tally = (since: number) => tallyWrites(stage, since);
  return measureRounds(stage, {
    engine,
    host,
    name: 'cache',
    flags,
    runs: 10,
    targets: { median, worst: 1000 },
    tally,
  });
}

export async function measureGroup(stage: Stage, report: Report): Promise<void> {
  await startCache(stage, 'examples/redis-replicas.yaml');
  report(...(await measure(stage, 'command', 150, 'Redis with replicas')));
  await stage.kubectl('delete', 'statefulsets,pods,services,persistentvolumeclaims', '--all');
}

export async function measureRedis(stage: Stage, report: Report): Promise<void> {
  await startCache(stage);
  report(...(await measure(stage, 'command', 250)));

  await stage.sandbox.load(OPERATOR_IMAGE);
  const manifests = join(stage.folder, 'operator.yaml');
  await writeFile(manifests, await stage.quietly('install', '--image', OPERATOR_IMAGE, '-n', stage.namespace));
  await stage.kubectl('apply', '--server-side', '--force-conflicts', '-f', manifests);
  try {
    await stage.quietly('status', 'deployments', '--stable-for', '3s', '--timeout', '2m', '-n', stage.namespace);
    report(...(await measure(stage, 'operator', 100)));
  } finally {
    await stage.kubectl(
      'delete',
      'deployment/rollwright-operator',
      `clusterrolebinding/rollwright-operator.${stage.namespace}`,
    );
  }
}
