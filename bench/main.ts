import { availableParallelism, cpus } from 'node:os';
import { onStage } from '../demo/stage.js';
import { type Figure, measureSwitches } from './switch.js';

function row({ work, samples, targets }: Figure): { text: string; holds: boolean } {
  const sorted = samples.toSorted((a, b) => a - b);
  // Of an even number, the worse of the two in the middle.
  const [median = Number.NaN, worst = Number.NaN] = [sorted[Math.floor(sorted.length / 2)], sorted.at(-1)];
  const holds = median <= targets.median && worst <= targets.worst;
  const target = `${targets.median} ms, ${targets.worst} ms${holds ? '' : ': missed'}`;
  return { text: `| ${work} | ${median} ms | ${worst} ms | ${target} |`, holds };
}

await onStage('bench', async (stage) => {
  const rows = (await measureSwitches(stage)).map(row);
  const { version } = stage.sandbox.settings;
  console.log(
    `\n${availableParallelism()} cores of ${cpus()[0]?.model}, Node.js ${process.version}, Kubernetes ${version}\n`,
  );
  console.log(
    ['| work | median | worst | targets |', '| --- | --- | --- | --- |', ...rows.map(({ text }) => text)].join('\n'),
  );
  if (!rows.every(({ holds }) => holds)) process.exitCode = 1;
});
