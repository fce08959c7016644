import type { Container, ContainerStatus, Pod, PodCondition } from 'kubernetes-types/core/v1.js';
import { latest } from '../time.js';

export function conditionOf(pod: Pod, type: string): PodCondition | undefined {
  return pod.status?.conditions?.find((condition) => condition.type === type);
}

export function hasCondition(pod: Pod, type: string): boolean {
  return conditionOf(pod, type)?.status === 'True';
}

export function isTerminating(pod: Pod): boolean {
  return Boolean(pod.metadata?.deletionTimestamp);
}

export function isFinished(pod: Pod): boolean {
  return pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed';
}

export function isActive(pod: Pod): boolean {
  return !isTerminating(pod) && !isFinished(pod);
}

/** A DaemonSet ties its pod to a node by affinity, before the scheduler binds it. */
export function nodeNameOf({ spec }: Pod): string | undefined {
  const terms = spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const field = terms?.[0]?.matchFields?.find(({ key, operator }) => key === 'metadata.name' && operator === 'In');
  return spec?.nodeName || field?.values?.[0];
}

export function isSidecar(initContainer: Container | undefined): boolean {
  return initContainer?.restartPolicy === 'Always';
}

export interface PodContainer {
  spec: Container | undefined;
  status: ContainerStatus;
  /** An init container that is meant to end, unlike a sidecar. */
  runsOnce: boolean;
}

export function containersOf(pod: Pod): PodContainer[] {
  const pair = (statuses: ContainerStatus[] | undefined, specs: Container[] | undefined, init: boolean) =>
    (statuses ?? []).map((status) => {
      const spec = specs?.find(({ name }) => name === status.name);
      return { spec, status, runsOnce: init && !isSidecar(spec) };
    });
  return [
    ...pair(pod.status?.initContainerStatuses, pod.spec?.initContainers, true),
    ...pair(pod.status?.containerStatuses, pod.spec?.containers, false),
  ];
}

/** The Ready condition can trail a container's end, so the containers have a say too. */
export function isReady(pod: Pod): boolean {
  const isDown = ({ status: { state }, runsOnce }: PodContainer) => !runsOnce && (state?.waiting || state?.terminated);
  return hasCondition(pod, 'Ready') && !containersOf(pod).some(isDown);
}

/** When the pod last became ready or unready. */
export function readinessChanged(pod: Pod): number {
  return latest(conditionOf(pod, 'Ready')?.lastTransitionTime, pod.metadata?.creationTimestamp);
}

/** A container without a probe can restart between two status updates, and leave the Ready condition as it was. */
export function stableSince(pod: Pod): number {
  const starts = containersOf(pod).map(({ status }) => status.state?.running?.startedAt);
  return Math.max(readinessChanged(pod), latest(...starts));
}
