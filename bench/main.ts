import { availableParallelism, cpus } from 'node:os';
import { onStage } from '../demo/stage.js';
import { measureCommands } from './commands.js';
import { measureDeploy } from './deploy.js';
import type { Figure } from './figure.js';
import { measureFleet } from './fleet.js';
import { measureInfinispan } from './infinispan.js';
import { measureCopy, measurePooler, measurePostgres } from './postgres.js';
import { measureRecovery } from './recovery.js';
import { measureGroup, measureRedis } from './redis.js';

// The fleet comes last, as the cluster is busy deleting it for minutes.
const PARTS = {
  commands: measureCommands,
  deploy: measureDeploy,
  recovery: measureRecovery,
  postgres: measurePostgres,
  pooler: measurePooler,
  copy: measureCopy,
  group: measureGroup,
  infinispan: measureInfinispan,
  redis: measureRedis,
  fleet: measureFleet,
};

function report(...figures: Figure[]): void {
  for (const { work, measured, kubectl = '', target, holds } of figures) {
    console.log(`| ${work} | ${measured} | ${kubectl} | ${target}${holds ? '' : ': missed'} |`);
    if (!holds) process.exitCode = 1;
  }
}

const wanted = process.argv.slice(2);
if (!wanted.every((name) => Object.hasOwn(PARTS, name))) {
  console.error(`the parts of the benchmark are ${Object.keys(PARTS).join(', ')}`);
  process.exit(2);
}

await onStage('bench', async (stage) => {
  const { version } = stage.sandbox.settings;
  console.log(
    `\n${availableParallelism()} cores of ${cpus()[0]?.model}, Node.js ${process.version}, Kubernetes ${version}\n`,
  );
  console.log('| work | rollwright: median (worst) | kubectl | target |\n| --- | --- | --- | --- |');
  for (const [name, measure] of Object.entries(PARTS)) {
    if (wanted.length === 0 || wanted.includes(name)) await measure(stage, report);
  }
});
