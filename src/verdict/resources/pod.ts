import type { Pod } from 'kubernetes-types/core/v1.js';
import { runFailure } from '../job.js';
import { assessPods } from '../judge.js';
import { countPods } from '../pods/classify.js';
import { podStatus } from '../pods/status.js';
import type { ResourceAssessment, ResourceInput } from './types.js';
import { changedAt } from './types.js';

/** A bare Pod is judged as the only pod of a workload, unless it has run to its end. */
export function assessBarePod(input: ResourceInput): ResourceAssessment {
  const { object, context, events, nodes, limits, moment, memory } = input;
  const pod = object as Pod;
  const { phase, message = 'the pod failed' } = pod.status ?? {};
  if (phase === 'Succeeded') return { outcome: 'complete', message: 'it has succeeded', causes: [] };
  if (phase === 'Failed') return { outcome: 'failed', message: 'it has failed', causes: [runFailure([pod], message)] };
  const podClasses = countPods({ revision: null, desired: 1, pods: [pod], isUpdated: () => true });
  const found = assessPods({ workload: pod, pods: [pod], events, nodes }, podClasses, true, limits, moment.now, memory);
  moment.reached(found.nextChange);
  // A pod's image can change in place, and until the kubelet acts its status is that of the old container.
  const isUnproven =
    context.role === 'changed' && limits.stableFor > 0 && !moment.reached(changedAt(input) + limits.stableFor);
  const { causes } = found.verdict;
  const outcome = found.verdict.outcome === 'complete' && isUnproven ? 'progressing' : found.verdict.outcome;
  return {
    outcome,
    message: outcome === 'complete' ? 'it is ready' : podStatus(pod).status,
    causes,
    memory: found.memory,
    needs: found.needs,
  };
}
