import { ownerOfCanary } from '../../release/canary.js';
import { snapshot } from '../../rollout/follow/snapshot.js';
import type { Run } from '../../rollout/run.js';
import { note, warning } from '../../rollout/run.js';
import { classifyPods } from '../../verdict/pods/classify.js';
import { isReady } from '../../verdict/pods/pod.js';
import type { Workload } from '../../verdict/types.js';
import type { Check, CheckFailure, CheckScope } from './check.js';

export interface FailedCheck extends CheckFailure {
  /** A pod was not ready to be asked, or has gone since, so the failure may be no fault of the release. */
  podsChanged: boolean;
}

export interface CheckOutcome {
  check: Check;
  failure: FailedCheck | undefined;
}

async function podsOf(
  run: Run,
  workloads: readonly Workload[],
  all: readonly Workload[],
): Promise<Pick<CheckScope, 'pods' | 'stablePods'>> {
  const standsFor = (canary: Workload, { kind, metadata }: Workload) =>
    kind === canary.kind &&
    metadata?.namespace === canary.metadata?.namespace &&
    metadata?.name === ownerOfCanary(canary);
  const owners = all.filter((one) => workloads.some((canary) => standsFor(canary, one)));
  const observations = await snapshot(run, [...workloads, ...owners], { pods: true });
  const pods = observations
    .slice(0, workloads.length)
    .flatMap((one) => classifyPods(one).updated.map((pod) => ({ workload: one.workload, pod })));
  const updated = new Set(pods.map(({ pod }) => pod));
  return {
    pods,
    stablePods: observations.flatMap((one) => classifyPods(one).active).filter((pod) => !updated.has(pod)),
  };
}

/** Runs each check on the updated pods of its workloads. At a gate it says so, and stops at a failure that decides. */
export async function runChecks(
  run: Run,
  checks: readonly { check: Check; workloads: readonly Workload[] }[],
  scope: Pick<CheckScope, 'release' | 'workloads'>,
  isGate: boolean,
): Promise<CheckOutcome[]> {
  const outcomes: CheckOutcome[] = [];
  for (const { check, workloads } of checks) {
    const found = await podsOf(run, workloads, scope.workloads);
    if (isGate) run.emit(note(check.note));
    if (found.pods.length === 0 && workloads.length > 0)
      run.emit(warning(`the check ${check.name} had no pod to run against`));
    const failure = await check.run(run, { ...scope, ...found });
    const present = new Set(failure && (await podsOf(run, workloads, [])).pods.map(({ pod }) => pod.metadata?.uid));
    const podsChanged = found.pods.some(({ pod }) => !isReady(pod) || !present.has(pod.metadata?.uid));
    outcomes.push({ check, failure: failure && { ...failure, podsChanged } });
    if (failure && isGate && !check.isNoisy) break;
  }
  return outcomes;
}
