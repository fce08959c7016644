import type { Pod } from 'kubernetes-types/core/v1.js';
import { containersOf, hasCondition, isTerminating, nodeNameOf } from '../pods/pod.js';
import type { Finding, PodEvidence } from './finding.js';

/** Whether no kubelet seems to tend the pod, which makes its node worth a look. */
export function seemsAbandonedByNode(pod: Pod): boolean {
  if (!nodeNameOf(pod)) return false;
  const containers = containersOf(pod);
  if (isTerminating(pod) || containers.length === 0) return true;
  return !hasCondition(pod, 'Ready') && containers.every(({ status, runsOnce }) => runsOnce || status.ready);
}

export function nodeFinding({ pod, nodes }: PodEvidence): Finding | undefined {
  const name = nodeNameOf(pod);
  const node = name === undefined ? undefined : nodes.find(({ metadata }) => metadata?.name === name);
  const ready = node?.status?.conditions?.find(({ type }) => type === 'Ready');
  if (!name || !node || ready?.status === 'True') return undefined;
  return {
    code: 'NodeUnavailable',
    node: name,
    message: `node ${name} is not ready${ready?.message ? `: ${ready.message}` : ''}`,
    hint: `The release is not at fault. Ask whoever runs the cluster to repair or remove the node (kubectl describe node ${name}).`,
    fails: { when: 'never' },
  };
}
