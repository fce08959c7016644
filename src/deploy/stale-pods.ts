import type { Pod } from 'kubernetes-types/core/v1.js';
import type { Unstructured } from '../kube/objects.js';
import type { Run } from '../rollout/run.js';
import { snapshot } from '../rollout/snapshot.js';
import { sameJson } from '../verdict/equality.js';
import { assess } from '../verdict/judge.js';
import { revisionsOf, sameTemplate } from '../verdict/revisions.js';
import { asWorkload } from './identity.js';
import type { Entry } from './journal-format.js';
import { valueAt } from './json-path.js';
import { ROLL } from './roll-token.js';

export function changesData({ before, after }: Entry): boolean {
  if (!before || !after) return false;
  return ['data', 'binaryData'].some((field) => !sameJson(before[field] ?? {}, after[field] ?? {}));
}

/** Whether the last write planned for a workload may never have been sent, and nothing has rolled it in its place. */
export function mayBeUnrolled({ before, confirmed }: Entry, live: Unstructured): boolean {
  return !confirmed && valueAt(before, ...ROLL) === valueAt(live, ...ROLL);
}

/** Both times have only seconds, and a pod that the deploy before has just started must not count. */
function hasStartedAfter({ status }: Pod, time: string): boolean {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])]
    .flatMap(({ state, lastState }) => [state?.running, state?.terminated, lastState?.terminated])
    .some((run) => Date.parse(run?.startedAt ?? '') > Date.parse(time));
}

/** Whether a container may have read the configuration of a deploy that ended before `planned`, its write to the workload. */
export async function hasStalePods(run: Run, live: Unstructured, planned: Entry, begun: string): Promise<boolean> {
  const workload = asWorkload(live);
  // A ReplicaSet does not replace its pods for a new template.
  if (!workload || workload.kind === 'ReplicaSet') return false;
  const [observation] = await snapshot(run, [workload], { pods: true });
  if (!observation) return false;
  // The write did land, and a restore that was cut short has taken it back, which started pods of its own.
  const template = asWorkload(planned.after)?.spec?.template;
  if (revisionsOf(observation).some((revision) => sameTemplate(revision.template, template))) return false;
  return assess(observation, run.limits, run.client.now()).census.active.some((pod) => hasStartedAfter(pod, begun));
}
