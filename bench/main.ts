import { availableParallelism, cpus } from 'node:os';
import { onStage } from '../demo/stage.js';
import { measurePostgres } from './postgres.js';
import { measureRedis } from './redis.js';
import type { Figure } from './rounds.js';

const PARTS = { postgres: measurePostgres, redis: measureRedis };

function row({ work, samples, targets }: Figure): { text: string; holds: boolean } {
  const sorted = samples.toSorted((a, b) => a - b);
  // Of an even number, the worse of the two in the middle.
  const [median = Number.NaN, worst = Number.NaN] = [sorted[Math.floor(sorted.length / 2)], sorted.at(-1)];
  const holds = median <= targets.median && worst <= (targets.worst ?? worst);
  const target = `${Object.values(targets).join(' ms, ')} ms${holds ? '' : ': missed'}`;
  return { text: `| ${work} | ${median} ms | ${worst} ms | ${target} |`, holds };
}

const [wanted] = process.argv.slice(2);
const parts = Object.entries(PARTS).filter(([name]) => name === (wanted ?? name));
if (parts.length === 0) {
  console.error(`the parts of the benchmark are ${Object.keys(PARTS).join(', ')}`);
  process.exit(2);
}

await onStage('bench', async (stage) => {
  const rows: ReturnType<typeof row>[] = [];
  for (const [, measure] of parts) rows.push(...(await measure(stage)).map(row));
  const { version } = stage.sandbox.settings;
  console.log(
    `\n${availableParallelism()} cores of ${cpus()[0]?.model}, Node.js ${process.version}, Kubernetes ${version}\n`,
  );
  console.log(
    ['| work | median | worst | targets |', '| --- | --- | --- | --- |', ...rows.map(({ text }) => text)].join('\n'),
  );
  if (!rows.every(({ holds }) => holds)) process.exitCode = 1;
});
