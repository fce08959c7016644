// How a container's crashes count: against --max-restarts, and towards how long its pod must stay up.

import type { ContainerStateTerminated, Pod } from 'kubernetes-types/core/v1.js';
import { SECOND } from '../../base/duration.js';
import { latest, maximum } from '../time.js';
import type { Limits } from '../types.js';
import type { PodContainer } from './pod.js';
import { containersOf, isSidecar } from './pod.js';

const WAITS_TO_RESTART = ['CrashLoopBackOff', 'RunContainerError', 'PostStartHookError', 'PreStartHookError'];
// What the kubelet records for a container that it lost track of, as after a reboot.
const NOT_ITS_FAULT = ['Unknown', 'ContainerStatusUnknown'];
/** The kubelet too forgets a container's crashes once it has run for this long. */
export const RECENT_CRASH = 600 * SECOND;

type Counts = ReadonlyMap<string, number>;

/** By pod and container. A pod's status has only a total. */
export interface CrashMemory {
  atFirstLook: Counts;
  /** Those that came while the pods may have been waiting for the rest of their release. */
  excused: Counts;
  isExcusing: boolean;
  excusedUntil: number;
}

export function isDown({ status: { state } }: PodContainer): boolean {
  return Boolean(state?.terminated) || WAITS_TO_RESTART.includes(state?.waiting?.reason ?? '');
}

/** Its last end, unless that was meant to happen or was the node's doing. */
export function lastCrashOf(pod: Pod, { spec, status, runsOnce }: PodContainer): ContainerStateTerminated | undefined {
  const end = status.state?.terminated ?? status.lastState?.terminated;
  if (!end || NOT_ITS_FAULT.includes(end.reason ?? '')) return undefined;
  const runsToAnEnd = ['Never', 'OnFailure'].includes(pod.spec?.restartPolicy ?? '');
  if (!isSidecar(spec)) return end.exitCode === 0 && (runsOnce || runsToAnEnd) ? undefined : end;
  // A sidecar is stopped once the pod's work is done.
  const isDone = runsToAnEnd && pod.status?.containerStatuses?.every(({ state }) => state?.terminated);
  return isDone ? undefined : end;
}

function crashCountOf(pod: Pod, container: PodContainer): number {
  return lastCrashOf(pod, container) ? container.status.restartCount + Number(isDown(container)) : 0;
}

const keyOf = (pod: Pod, { status }: PodContainer) => `${pod.metadata?.uid}/${status.name}`;

export function rememberCrashes(
  pods: readonly Pod[],
  limits: Limits,
  now: number,
  earlier: CrashMemory | undefined,
): CrashMemory {
  const counts = new Map(
    pods
      .flatMap((pod) =>
        containersOf(pod).map((container) => [keyOf(pod, container), crashCountOf(pod, container)] as const),
      )
      .filter(([, count]) => count > 0),
  );
  const isExcusing = limits.awaitsOthers === true && counts.size > 0;
  return {
    atFirstLook: earlier?.atFirstLook ?? counts,
    excused: isExcusing ? counts : (earlier?.excused ?? new Map()),
    isExcusing,
    excusedUntil: isExcusing || earlier?.isExcusing ? now : (earlier?.excusedUntil ?? 0),
  };
}

/** A container that its probe has stopped is started again at once, and is never seen down. So a crash that we saw counts too. */
export function hasCrashedTooOften(
  pod: Pod,
  container: PodContainer,
  { maxRestarts }: Limits,
  memory: CrashMemory,
): boolean {
  const [count, key] = [crashCountOf(pod, container), keyOf(pod, container)];
  const isFresh = isDown(container) || count > (memory.atFirstLook.get(key) ?? 0);
  return isFresh && count - (memory.excused.get(key) ?? 0) > maxRestarts;
}

/** How long a pod must stay up. One that crashed after a minute has proven nothing after ten seconds. */
export function provingTime(pod: Pod, { stableFor, openedAt = Number.POSITIVE_INFINITY }: Limits): number {
  const isNew = latest(pod.metadata?.creationTimestamp) + SECOND >= openedAt;
  const runs = containersOf(pod).map((container) => {
    const end = container.runsOnce ? undefined : lastCrashOf(pod, container);
    const run = end?.startedAt ? latest(end.finishedAt) - latest(end.startedAt) : 0;
    return run < RECENT_CRASH && (isNew || container.status.restartCount > 1) ? run : 0;
  });
  // No two runs take quite the same time.
  return stableFor === 0 ? 0 : stableFor + Math.ceil((1.25 * maximum(runs)) / SECOND) * SECOND;
}
