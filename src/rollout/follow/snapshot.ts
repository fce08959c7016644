import { hasObservedGeneration } from '../../verdict/revisions.js';
import type { Observation, Workload } from '../../verdict/types.js';
import type { Run } from '../run.js';
import { addressOf } from '../workloads.js';
import { follow } from './follow.js';
import { Observer } from './observer.js';

const CONTROLLER_TIMEOUT = 5000;

/** Each workload with its revisions, and its pods if asked, as they are now. */
export async function snapshot(
  run: Run,
  workloads: readonly Workload[],
  reads: { pods: boolean },
): Promise<Observation[]> {
  const observer = new Observer(run.client).include(workloads, { ...reads, workloads: false, revisions: true });
  await observer.cache.load();
  return workloads.map((workload) => observer.observe(workload));
}

/** Gives the controllers a moment to number the latest change, and then reads those workloads again. */
export async function awaitObservedGeneration(run: Run, workloads: readonly Workload[]): Promise<Workload[]> {
  const unseen = new Set(workloads.filter((workload) => !hasObservedGeneration({ workload })));
  const targets = [...unseen].map((workload) => ({ workload }));
  await follow({ ...run, deadline: run.client.clock.monotonic() + CONTROLLER_TIMEOUT }, targets, {
    quiet: true,
    untilUnderWay: true,
  });
  const reread = async (workload: Workload) => (await run.client.get<Workload>(addressOf(workload))) ?? workload;
  return Promise.all(workloads.map((workload) => (unseen.has(workload) ? reread(workload) : workload)));
}
