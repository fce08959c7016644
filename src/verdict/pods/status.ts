import type { ContainerStateTerminated, ContainerStatus, Pod } from 'kubernetes-types/core/v1.js';
import { conditionOf, hasCondition, isFinished, isSidecar, isTerminating } from './pod.js';

/** The columns of `kubectl get pods`. */
export interface PodStatus {
  /** STATUS, such as `Running`, `Terminating` or `Init:CrashLoopBackOff`. */
  status: string;
  /** READY is `ready/containers`. Sidecars count in both. */
  ready: number;
  containers: number;
  restarts: number;
}

function ending({ reason, signal, exitCode }: ContainerStateTerminated): string {
  return reason || (signal ? `Signal:${signal}` : `ExitCode:${exitCode ?? 0}`);
}

function initStatus({ state }: ContainerStatus, done: number, total: number): string {
  if (state?.terminated) return `Init:${ending(state.terminated)}`;
  const reason = state?.waiting?.reason;
  return reason && reason !== 'PodInitializing' ? `Init:${reason}` : `Init:${done}/${total}`;
}

function isServing({ ready, state }: ContainerStatus): boolean {
  return ready && Boolean(state?.running);
}

/** What the first container that is not running says, if there is one. */
function mainStatus(pod: Pod, statuses: readonly ContainerStatus[]): string | undefined {
  const told = statuses
    .map(({ state }) => state?.waiting?.reason || (state?.terminated && ending(state.terminated)))
    .find(Boolean);
  if (told !== 'Completed') return told;
  const running = statuses.some(isServing);
  if (running && hasCondition(pod, 'Ready')) return 'Running';
  const failure = statuses.find(({ state }) => state?.terminated?.exitCode)?.state?.terminated;
  if (failure) return ending(failure);
  return running ? 'NotReady' : told;
}

function restartsOf(statuses: readonly ContainerStatus[]): number {
  return statuses.reduce((sum, { restartCount }) => sum + (restartCount ?? 0), 0);
}

/** READY, STATUS and RESTARTS of a pod, as `kubectl get pods` prints them. */
export function podStatus(pod: Pod): PodStatus {
  const initSpecs = pod.spec?.initContainers ?? [];
  const sidecarNames = initSpecs.filter(isSidecar).map(({ name }) => name);
  const isSidecarStatus = ({ name }: ContainerStatus) => sidecarNames.includes(name);
  const inits = pod.status?.initContainerStatuses ?? [];
  const succeeded = ({ state }: ContainerStatus) => Boolean(state?.terminated) && !state?.terminated?.exitCode;

  // Init containers start in order, and those behind the one that holds the pod up are not counted.
  const holdup = inits.find((init) => !succeeded(init) && !(isSidecarStatus(init) && init.started));
  const passed = holdup ? inits.slice(0, inits.indexOf(holdup)) : inits;
  const reached = holdup ? [...passed, holdup] : passed;
  const initialized = !holdup || hasCondition(pod, 'Initialized');
  const mains = initialized ? (pod.status?.containerStatuses ?? []) : [];

  const status = (): string => {
    if (isTerminating(pod) && pod.status?.reason === 'NodeLost') return 'Unknown';
    if (isTerminating(pod) && !isFinished(pod)) return 'Terminating';
    const told = mainStatus(pod, mains);
    if (told) return told;
    if (holdup) return initStatus(holdup, passed.length, initSpecs.length);
    if (conditionOf(pod, 'PodScheduled')?.reason === 'SchedulingGated') return 'SchedulingGated';
    return pod.status?.reason || pod.status?.phase || '';
  };

  const readySidecars = passed.filter((init) => !succeeded(init) && init.ready);
  return {
    status: status(),
    ready: readySidecars.length + mains.filter(isServing).length,
    containers: (pod.spec?.containers?.length ?? 0) + sidecarNames.length,
    restarts: restartsOf(initialized ? [...reached.filter(isSidecarStatus), ...mains] : reached),
  };
}
