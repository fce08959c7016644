import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Pod } from 'kubernetes-types/core/v1.js';
import { DemoFailure, type Stage } from '../demo/stage.js';
import type { Client } from '../src/kube/client.js';
import { KNOWN } from '../src/kube/resources.js';
import { Informer } from '../src/kube/watch/informer.js';
import { type Contestants, inTurns, prepareContestants, type Timed } from './contestants.js';
import { type Figure, formatTime, formatTimes, median, type Report } from './figure.js';
import { playNodes, watching, withClient } from './played-nodes.js';
import { deployment, PLAYED } from './workloads.js';

interface Arena extends Contestants {
  stage: Stage;
  client: Client;
}

const MANY = 200;
/** Longer than the default of --stable-for. */
const SETTLED_LONG_AGO = 12_000;

async function apply({ stage }: Arena, items: object[]): Promise<void> {
  const file = join(stage.folder, 'objects.json');
  await writeFile(file, JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  await stage.kubectl('apply', '-f', file);
}

/** Neither program may win by doing less. */
function naming(count: number, pattern: RegExp, timed: Timed): Timed {
  const found = timed.stdout.match(pattern)?.length;
  if (found !== count) throw new DemoFailure(`${pattern} came ${found} times, not ${count}, in:\n${timed.stdout}`);
  return timed;
}

function speedUp(work: string, [ours = [], theirs = []]: number[][], least: number): Figure {
  const factor = median(theirs) / median(ours);
  const measured = `${formatTimes(ours)}, ${factor.toFixed(1)} times faster`;
  return { work, measured, kubectl: formatTimes(theirs), target: `${least} times faster`, holds: factor >= least };
}

async function statusOfOne(arena: Arena): Promise<Figure> {
  await apply(arena, [deployment('web', 'real', 'web:1', 3)]);
  const works = [
    () => arena.rollwright('status deployment/web'),
    () => arena.released('status deployment/web'),
    () => arena.kubectl('rollout status deployment/web'),
  ];
  // This waits for the pods, and fills kubectl's discovery cache.
  await inTurns(2, ...works);
  const [ours = [], released = [], theirs = []] = await inTurns(61, ...works);
  // Most of the time is Node's own start, so kubectl's is no target that we could hold.
  const ratio = median(ours) / median(released);
  return {
    work: 'status of one settled Deployment',
    measured: `${formatTimes(ours)}, ${ratio.toFixed(2)} times the last release's ${formatTime(median(released))}`,
    kubectl: formatTimes(theirs),
    target: "1.1 times the last release's",
    holds: ratio <= 1.1,
  };
}

async function missingImage(arena: Arena): Promise<Figure> {
  const { stage, client } = arena;
  const samples: number[] = [];
  for (let run = 1; run <= 5; run++) {
    const image = `web:40${run}`;
    let shownAt = Number.POSITIVE_INFINITY;
    const onChange = (_: Pod | undefined, pod: Pod | undefined) => {
      const [container] = pod?.status?.containerStatuses ?? [];
      if (container?.image === image && /ImagePull/.test(container.state?.waiting?.reason ?? ''))
        shownAt = Math.min(shownAt, performance.now());
    };
    const pods = new Informer<Pod>(
      { resource: KNOWN.Pod, namespace: stage.namespace },
      { trim: (pod) => pod, onChange },
    );
    const { endedAt } = await watching(client, pods, async () => {
      await stage.kubectl('set', 'image', 'deployment/web', `app=${image}`);
      return naming(1, /ImageNotFound/g, await arena.rollwright('status deployment/web --timeout 1m', 1));
    });
    if (!Number.isFinite(shownAt)) throw new DemoFailure(`no pod's status showed that ${image} is missing`);
    samples.push(endedAt - shownAt);
  }
  const { milliseconds } = await arena.kubectl('rollout status deployment/web --timeout 10s', 1);
  await stage.kubectl('delete', 'deployment/web', '--cascade=foreground');
  return {
    work: "a missing image, from the pod's status to exit",
    measured: formatTimes(samples),
    kubectl: `its timeout: ${Math.round(milliseconds / 1000)} s`,
    target: '2 s',
    holds: Math.max(...samples) <= 2000,
  };
}

async function many(arena: Arena, report: Report): Promise<void> {
  const { client, stage } = arena;
  const group = `${stage.namespace}-many`;
  for (const image of ['web:1', 'web:2']) {
    await apply(
      arena,
      Array.from({ length: MANY }, (_, i) => deployment(`app-${i}`, group, image, 1, PLAYED)),
    );
    await playNodes(client, group);
  }
  await sleep(SETTLED_LONG_AGO);
  const statuses = await inTurns(
    3,
    async () => naming(MANY, /"name": "app-/g, await arena.rollwright('status deployment --json')),
    async () => naming(MANY, /successfully rolled out/g, await arena.kubectl('rollout status deployment')),
  );
  report(speedUp(`status of ${MANY} settled Deployments`, statuses, 50));
  const undoing = (undo: () => Promise<Timed>, pattern: RegExp) => async () => {
    const timed = naming(MANY, pattern, await undo());
    await playNodes(client, group);
    // An undo of a revision that has not proved stable is not repeated.
    await sleep(SETTLED_LONG_AGO);
    return timed;
  };
  const undos = await inTurns(
    5,
    undoing(() => arena.rollwright('undo deployment --wait=false --json'), /"action": "undone"/g),
    undoing(() => arena.kubectl('rollout undo deployment'), /rolled back/g),
  );
  report(speedUp(`undo of ${MANY} Deployments, without waiting`, undos, 5));
  await stage.kubectl('delete', '--raw', `/apis/apps/v1/namespaces/${stage.namespace}/deployments`);
}

/** The everyday commands, beside kubectl's. */
export async function measureCommands(stage: Stage, report: Report): Promise<void> {
  const contestants = await prepareContestants(stage);
  return withClient(stage, async (client) => {
    const arena = { ...contestants, stage, client };
    report(await statusOfOne(arena));
    report(await missingImage(arena));
    await many(arena, report);
  });
}
