import { setTimeout as sleep } from 'node:timers/promises';
import { DemoFailure, type Stage } from '../demo/stage.js';
import type { Client } from '../src/kube/client.js';
import { KNOWN } from '../src/kube/resources.js';
import { type Contestants, prepareContestants, type Timed } from './contestants.js';
import { type Figure, formatTime, formatTimes, median, type Report } from './figure.js';
import { playNodes, withClient } from './played-nodes.js';
import type { Usage } from './probe.js';
import { deployment, PLAYED } from './workloads.js';

const REPLICAS = 3;
/** The controllers' work for one Deployment grows with its namespace. */
const PER_NAMESPACE = 50;
const PAGE_SIZE = 500;
const WRITER = { fieldManager: 'bench' };

/** Deployments in namespaces of their own, all with one label. */
class Fleet {
  size = 0;

  constructor(
    private readonly client: Client,
    readonly group: string,
    private readonly probed: Contestants['probed'],
  ) {}

  async growTo(size: number): Promise<void> {
    const added = Array.from({ length: size - this.size }, (_, i) => this.size + i);
    for (const first of added.filter((i) => i % PER_NAMESPACE === 0)) {
      const metadata = { name: this.#namespaceOf(first), labels: { group: this.group } };
      await this.client.create({ resource: KNOWN.Namespace }, { metadata }, WRITER);
    }
    await Promise.all(added.map((i) => this.#apply(i, 'web:1')));
    this.size = size;
    await playNodes(this.client, this.group);
    console.error(`the fleet has ${size} Deployments`);
  }

  async status(): Promise<Timed & Usage> {
    const run = await this.probed(`status deployment --all-namespaces --selector group=${this.group} --json`);
    const { workloads }: { workloads: unknown[] } = JSON.parse(run.stdout);
    if (workloads.length !== this.size) throw new DemoFailure(`status judged ${workloads.length} of ${this.size}`);
    return run;
  }

  async settledStatuses(): Promise<(Timed & Usage)[]> {
    await this.status();
    const runs: (Timed & Usage)[] = [];
    while (runs.length < 5) runs.push(await this.status());
    return runs;
  }

  /** The Deployments are listed to find them. To judge them, so is all of three kinds, with what other parts have left. */
  async pages(): Promise<number> {
    const sizes = [this.size];
    for (const resource of [KNOWN.Deployment, KNOWN.ReplicaSet, KNOWN.Pod]) {
      sizes.push((await this.client.list({ resource }, () => ({}))).items.length);
    }
    return sizes.reduce((sum, size) => sum + Math.ceil(size / PAGE_SIZE), 0);
  }

  /** No new pod gets ready until every Deployment has begun, and status has started to follow them. */
  async followRollouts(): Promise<Timed & Usage> {
    await Promise.all(Array.from({ length: this.size }, (_, i) => this.#apply(i, 'web:2')));
    const [run] = await Promise.all([this.status(), sleep(1000).then(() => playNodes(this.client, this.group))]);
    return run;
  }

  #namespaceOf(i: number): string {
    return `${this.group}-${Math.floor(i / PER_NAMESPACE)}`;
  }

  #apply(i: number, image: string): Promise<unknown> {
    const address = { resource: KNOWN.Deployment, namespace: this.#namespaceOf(i), name: `app-${i}` };
    const body = deployment(address.name, this.group, image, REPLICAS, PLAYED);
    return this.client.patch(address, { type: 'apply', body }, WRITER);
  }
}

function figuresOf(
  small: (Timed & Usage)[],
  following: Timed & Usage,
  large: (Timed & Usage)[],
  pages: number,
): Figure[] {
  const timesOf = (runs: Timed[]) => runs.map(({ milliseconds }) => milliseconds);
  const most = (runs: Usage[], field: keyof Usage) => Math.round(Math.max(...runs.map((run) => run[field])));
  const growth = median(timesOf(large)) / median(timesOf(small));
  const share = following.cpu / following.milliseconds;
  const work = 'status of 5,000 Deployments with 15,000 pods';
  return [
    {
      work: `${work}: time`,
      measured: `${formatTimes(timesOf(large))}, ${growth.toFixed(1)} times the ${formatTime(median(timesOf(small)))} of 500`,
      target: '12 times',
      holds: growth <= 12,
    },
    {
      work: `${work}: peak memory`,
      measured: `${most(large, 'megabytes')} MB; ${most(small, 'megabytes')} MB for 500`,
      target: '300 MB',
      holds: most(large, 'megabytes') <= 300,
    },
    {
      work: `${work}: requests`,
      measured: `${most(large, 'requests')}; ${most(small, 'requests')} for 500`,
      target: `one a page: ${pages}`,
      holds: most(large, 'requests') <= pages,
    },
    {
      work: 'following 1,000 rollouts at once',
      measured: `${share.toFixed(2)} of a core: ${formatTime(following.cpu)} in ${formatTime(following.milliseconds)}`,
      target: '0.25 of a core',
      holds: share < 0.25,
    },
  ];
}

export async function measureFleet(stage: Stage, report: Report): Promise<void> {
  const { probed } = await prepareContestants(stage);
  return withClient(stage, async (client) => {
    const fleet = new Fleet(client, stage.namespace, probed);
    try {
      await fleet.growTo(500);
      const small = await fleet.settledStatuses();
      await fleet.growTo(1000);
      const following = await fleet.followRollouts();
      await fleet.growTo(5000);
      report(...figuresOf(small, following, await fleet.settledStatuses(), await fleet.pages()));
    } finally {
      await stage.kubectl('delete', 'namespaces', '--selector', `group=${fleet.group}`, '--wait=false');
    }
  });
}
