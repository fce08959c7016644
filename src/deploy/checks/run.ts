import { snapshot } from '../../rollout/follow/snapshot.js';
import type { Run } from '../../rollout/run.js';
import { note } from '../../rollout/run.js';
import { classifyPods } from '../../verdict/pods/classify.js';
import { isReady } from '../../verdict/pods/pod.js';
import type { Workload } from '../../verdict/types.js';
import type { Check, CheckFailure, CheckScope, UpdatedPod } from './check.js';

export interface FailedCheck extends CheckFailure {
  /** A pod was not ready to be asked, or has gone since, so the failure may be no fault of the release. */
  podsChanged: boolean;
}

async function updatedPods(run: Run, workloads: readonly Workload[]): Promise<UpdatedPod[]> {
  const observations = await snapshot(run, workloads, { pods: true });
  return observations.flatMap((one) => classifyPods(one).updated.map((pod) => ({ workload: one.workload, pod })));
}

/** Runs each check on the updated pods of its workloads, and stops at the first that fails. */
export async function runChecks(
  run: Run,
  checks: readonly { check: Check; workloads: readonly Workload[] }[],
  scope: Omit<CheckScope, 'pods'>,
): Promise<FailedCheck | undefined> {
  for (const { check, workloads } of checks) {
    const pods = await updatedPods(run, workloads);
    run.emit(note(check.note));
    const failure = await check.run(run, { ...scope, pods });
    if (!failure) continue;
    const present = new Set((await updatedPods(run, workloads)).map(({ pod }) => pod.metadata?.uid));
    return { ...failure, podsChanged: pods.some(({ pod }) => !isReady(pod) || !present.has(pod.metadata?.uid)) };
  }
  return undefined;
}
