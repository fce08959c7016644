import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'yaml';
import { DemoFailure, type Stage } from '../demo/stage.js';
import type { Timed } from './contestants.js';
import { prepareContestants } from './contestants.js';
import type { Report } from './figure.js';
import { formatTimes, median } from './figure.js';
import { deployment } from './workloads.js';

const RUNS = 3;
/** Helm waits for all of it. Its default is 5 minutes. */
const HELM_TIMEOUT = '60s';

const FAULTS = { 'a missing image': { image: 'web:404' }, 'a crash loop': { command: ['sh', '-c', 'exit 1'] } };

async function writeChart({ folder }: Stage, release: string, fault: object = {}): Promise<string> {
  const web = deployment(release, release, 'web:1', 2);
  const pod = web.spec.template.spec;
  pod.containers = pod.containers.map((container) => ({ ...container, ...fault }));
  const chart = join(folder, release);
  await mkdir(join(chart, 'templates'), { recursive: true });
  await writeFile(join(chart, 'Chart.yaml'), stringify({ apiVersion: 'v2', name: release, version: '1.0.0' }));
  await writeFile(join(chart, 'templates/web.yaml'), stringify(web, { aliasDuplicateObjects: false }));
  return chart;
}

/** From the start of a deploy that fails until only the two old pods are left, and ready. */
async function untilRecovered(stage: Stage, release: string, ship: () => Promise<Timed>): Promise<number> {
  const { endedAt, milliseconds } = await ship();
  const ready = ['get', 'pods', '-l', `app=${release}`, '-o', 'jsonpath={.items[*].status.containerStatuses[*].ready}'];
  for (let tries = 0; tries < 300; tries++, await sleep(100))
    if ((await stage.kubectl(...ready)).trim() === 'true true') return milliseconds + performance.now() - endedAt;
  throw new DemoFailure(`${release} has not recovered`);
}

/** A bad release of a chart, beside Helm's own rollback. */
export async function measureRecovery(stage: Stage, report: Report): Promise<void> {
  const { rollwright, helm } = await prepareContestants(stage);
  for (const release of ['ours', 'helms']) await helm(`install ${release} ${await writeChart(stage, release)} --wait`);
  for (const [work, fault] of Object.entries(FAULTS)) {
    const [ours, helms] = [await writeChart(stage, 'ours', fault), await writeChart(stage, 'helms', fault)];
    const [fast, slow]: [number[], number[]] = [[], []];
    for (let run = 0; run < RUNS; run++) {
      fast.push(await untilRecovered(stage, 'ours', () => rollwright(`deploy --chart ${ours} --release ours`, 1)));
      slow.push(
        await untilRecovered(stage, 'helms', () =>
          helm(`upgrade helms ${helms} --rollback-on-failure --timeout ${HELM_TIMEOUT}`, 1),
        ),
      );
    }
    report({
      work: `${work}, until the old release serves alone`,
      measured: formatTimes(fast),
      kubectl: `Helm ${formatTimes(slow)}`,
      target: 'sooner than Helm',
      holds: median(fast) < median(slow),
    });
  }
}
