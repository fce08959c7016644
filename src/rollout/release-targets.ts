import type { Unstructured } from '../kube/objects.js';
import type { Address } from '../kube/resources.js';
import { treatmentOf } from '../verdict/resources/kinds.js';
import type { ResourceContext } from '../verdict/resources/types.js';
import type { FollowTarget } from './follow/follower.js';
import type { RolloutTarget } from './follow/tracker.js';
import { waitRulesOf } from './wait-rules.js';
import type { WorkloadOrJob } from './workloads.js';
import { asWorkloadOrJob } from './workloads.js';

/** What to follow for one object of a release: its rollout, its own status, both, or nothing. */
export function targetsFor(
  address: Address,
  object: Unstructured,
  context: ResourceContext,
  asRollout: (workload: WorkloadOrJob) => RolloutTarget,
): FollowTarget[] {
  const rules = waitRulesOf(object);
  const skipReason = rules.skipReason ?? context.skipReason;
  const workload = skipReason ? undefined : asWorkloadOrJob(object);
  const isResource =
    treatmentOf(object) ?? rules.readyWhen ?? rules.failedWhen ?? (skipReason && asWorkloadOrJob(object));
  return [
    ...(workload ? [asRollout(workload)] : []),
    ...(isResource ? [{ address, object, context: { ...context, ...rules, skipReason } }] : []),
  ];
}
