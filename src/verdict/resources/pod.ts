import type { Pod } from 'kubernetes-types/core/v1.js';
import { runFailure } from '../job.js';
import { assessPods } from '../judge.js';
import { countPods } from '../pods/classify.js';
import { podStatus } from '../pods/status.js';
import type { ResourceAssessment, ResourceInput } from './types.js';

/** A bare Pod is judged as the only pod of a workload, unless it has run to its end. */
export function assessBarePod({ object, events, nodes, limits, moment, memory }: ResourceInput): ResourceAssessment {
  const pod = object as Pod;
  const { phase, message = 'the pod failed' } = pod.status ?? {};
  if (phase === 'Succeeded') return { outcome: 'complete', message: 'it has succeeded', causes: [] };
  if (phase === 'Failed') return { outcome: 'failed', message: 'it has failed', causes: [runFailure([pod], message)] };
  const podClasses = countPods({ revision: null, desired: 1, pods: [pod], isUpdated: () => true });
  const found = assessPods({ workload: pod, pods: [pod], events, nodes }, podClasses, true, limits, moment.now, memory);
  moment.reached(found.nextChange);
  const { outcome, causes } = found.verdict;
  return {
    outcome,
    message: outcome === 'complete' ? 'it is ready' : podStatus(pod).status,
    causes,
    memory: found.memory,
    needs: found.needs,
  };
}
