import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { DemoFailure, type Stage } from '../demo/stage.js';
import { type Contestants, prepareContestants, type Timed } from './contestants.js';
import { type Figure, formatTime, formatTimes, median, type Report } from './figure.js';
import { deployment } from './workloads.js';

const [OBJECTS, MOST_OBJECTS, RUNS] = [1000, 5000, 3];
const WORKS = [
  { work: 'a first deploy', value: 'old', least: 1 },
  { work: 'an unchanged one', value: 'old', least: 2 },
  { work: 'one with a single change', value: 'new', least: 2 },
];

/** A chart without templating, so that all three tools read the same file. One object in twenty is a Deployment without pods. */
async function writeChart({ folder }: Stage, release: string, count: number, value: string) {
  const objects = Array.from({ length: count }, (_, i) => {
    const name = `${release}-${i}`;
    if (i % 20 === 0) return deployment(name, release, 'web:1', 0);
    return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data: { name, value: i === 1 ? value : 'old' } };
  });
  const chart = join(folder, release);
  const file = join(chart, 'templates/objects.yaml');
  await mkdir(join(chart, 'templates'), { recursive: true });
  await writeFile(join(chart, 'Chart.yaml'), stringify({ apiVersion: 'v2', name: release, version: '1.0.0' }));
  await writeFile(file, objects.map((object) => stringify(object, { aliasDuplicateObjects: false })).join('---\n'));
  return { chart, file };
}

/** Each tool finds the namespace as the last one did. */
async function clear(stage: Stage): Promise<void> {
  await stage.kubectl('delete', '--raw', `/apis/apps/v1/namespaces/${stage.namespace}/deployments`);
  await stage.kubectl('delete', '--raw', `/api/v1/namespaces/${stage.namespace}/configmaps`);
}

async function eachWork<T>(
  stage: Stage,
  release: string,
  count: number,
  ship: (release: string, paths: { chart: string; file: string }) => Promise<T>,
): Promise<T[]> {
  const results: T[] = [];
  for (const { value } of WORKS) results.push(await ship(release, await writeChart(stage, release, count, value)));
  const shipped = await stage.kubectl('get', `configmap/${release}-1`, '-o', 'jsonpath={.data.value}');
  if (shipped.trim() !== 'new') throw new DemoFailure(`${release} has not shipped its change`);
  await clear(stage);
  return results;
}

async function besideOthers(stage: Stage, { rollwright, kubectl, helm }: Contestants): Promise<Figure[]> {
  const rounds: Timed[][][] = [];
  for (let run = 0; run < RUNS; run++) {
    rounds.push([
      await eachWork(stage, `ours${run}`, OBJECTS, (name, { file }) =>
        rollwright(`deploy --release ${name} -f ${file}`),
      ),
      await eachWork(stage, `kubectl${run}`, OBJECTS, (_, { file }) => kubectl(`apply --server-side -f ${file}`)),
      await eachWork(stage, `helm${run}`, OBJECTS, (name, { chart }) => helm(`upgrade --install ${name} ${chart}`)),
    ]);
  }
  return WORKS.map(({ work, least }, i) => {
    const [ours = [], theirs = [], helms = []] = [0, 1, 2].map((tool) =>
      rounds.map((round) => round[tool]?.[i]?.milliseconds ?? Number.NaN),
    );
    const factor = median(theirs) / median(ours);
    return {
      work: `1,000 objects: ${work}`,
      measured: `${formatTimes(ours)}, ${factor.toFixed(1)} times kubectl's speed`,
      kubectl: `${formatTimes(theirs)}; Helm ${formatTimes(helms)}`,
      target: `${least} times`,
      holds: factor >= least,
    };
  });
}

async function growth(stage: Stage, { probed }: Contestants): Promise<Figure[]> {
  const ship = (count: number) =>
    eachWork(stage, `of${count}`, count, (name, { file }) => probed(`deploy --release ${name} -f ${file}`));
  const [few, many] = [await ship(OBJECTS), await ship(MOST_OBJECTS)];
  return WORKS.flatMap(({ work }, i) => {
    const [small, large] = [few[i], many[i]];
    if (!small || !large) return [];
    const [time, memory] = [large.milliseconds / small.milliseconds, large.megabytes / small.megabytes];
    return {
      work: `5,000 objects: ${work}`,
      measured: `${formatTime(large.milliseconds)}, ${time.toFixed(1)} times the time and ${memory.toFixed(1)} times the memory of 1,000`,
      target: '5 times',
      holds: Math.max(time, memory) <= MOST_OBJECTS / OBJECTS,
    };
  });
}

/** A large release, beside kubectl and Helm. */
export async function measureDeploy(stage: Stage, report: Report): Promise<void> {
  const contestants = await prepareContestants(stage);
  report(...(await besideOthers(stage, contestants)));
  report(...(await growth(stage, contestants)));
}
