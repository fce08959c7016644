import type { Pod } from 'kubernetes-types/core/v1.js';
import { formatDuration } from '../base/duration.js';
import { reference } from '../base/wording.js';
import { CLEAN_UP_TIME } from './causes/pod.js';
import { PROGRESS_DEADLINE } from './limits.js';
import type { PodClasses } from './pods/classify.js';
import { conditionOf, containersOf, hasCondition, isReady, readinessChanged } from './pods/pod.js';
import { podStatus } from './pods/status.js';
import { specChanged } from './revisions.js';
import { type JudgementTime, latest, maximum } from './time.js';
import type { Cause, Identified, Limits } from './types.js';

/** How far a rollout has got at best. Only a new best is progress, so a pod that flaps cannot put the deadline off. */
export interface RolloutProgress {
  desired: number;
  stages: number;
  remaining: number;
  /** When that best was seen. */
  advancedAt: number;
  /** When the deadline starts to run. It lies ahead while a pod proves stable. */
  since: number;
  /** When the last terminating pod should be gone, and the last old one available. */
  restsUntil: number;
}

/** When the pod was created, was scheduled, started each container and became ready, as far as it has. */
function milestones(pod: Pod, settling: number): number[] {
  const firstRuns = containersOf(pod)
    .filter(({ status }) => !status.state?.waiting || status.restartCount > 0)
    .map(({ status: { state, restartCount } }) => (restartCount ? undefined : (state?.running ?? state?.terminated)));
  return [
    latest(pod.metadata?.creationTimestamp),
    ...(hasCondition(pod, 'PodScheduled') ? [latest(conditionOf(pod, 'PodScheduled')?.lastTransitionTime)] : []),
    ...firstRuns.map((run) => latest(run?.startedAt)),
    ...(isReady(pod) ? [readinessChanged(pod) + settling] : []),
  ];
}

/** The last progress before we began to watch. Where nothing shows how long the rollout has stood still, that is now. */
function standstillSince(workload: Identified, podClasses: PodClasses, now: number): number {
  const surplus = new Set(podClasses.surplus);
  const troubles = [
    ...podClasses.active.filter((pod) => !isReady(pod) && !surplus.has(pod)).map(readinessChanged),
    ...podClasses.terminating.map(({ metadata }) => latest(metadata?.deletionTimestamp)),
    podClasses.rejection?.since ?? 0,
    podClasses.active.length === 0 ? (podClasses.deadline?.missedAt ?? 0) : 0,
  ].filter((time) => time > 0);
  const firstTrouble = troubles.reduce((a, b) => Math.min(a, b), now);
  return Math.max(firstTrouble, specChanged(workload), podClasses.activeAt ?? 0);
}

export function trackProgress(
  workload: Identified,
  podClasses: PodClasses,
  limits: Limits,
  now: number,
  earlier: RolloutProgress | undefined,
): RolloutProgress {
  // The StatefulSet controller looks again only every minReadySeconds, so it may take twice that to move on.
  const maturity = podClasses.minReady * (workload.kind === 'StatefulSet' ? 2 : 1);
  const settling = Math.max(limits.stableFor, maturity);
  const outdated = new Set(podClasses.outdated);
  const reached = podClasses.active.filter((pod) => !outdated.has(pod)).flatMap((pod) => milestones(pod, settling));
  const remaining =
    podClasses.outdated.length +
    podClasses.draining.length +
    Math.max(podClasses.updated.length - podClasses.desired, 0);
  const advanced = !earlier || reached.length > earlier.stages || remaining < earlier.remaining;
  const advancedAt = advanced ? now : earlier.advancedAt;
  // Pods that come and go without getting any further would put the deadline off for ever.
  const leaving = podClasses.terminating.filter((pod) => latest(pod.metadata?.creationTimestamp) <= advancedAt);
  // The controller takes no pod down while it waits out another's minReadySeconds, even an old one's.
  const maturing = podClasses.outdated.filter(
    (pod) => maturity > 0 && isReady(pod) && readinessChanged(pod) <= advancedAt,
  );
  const restsUntil = maximum([
    ...leaving.map(({ metadata }) => latest(metadata?.deletionTimestamp) + CLEAN_UP_TIME),
    ...maturing.map((pod) => readinessChanged(pod) + maturity),
  ]);
  const present = { desired: podClasses.desired, stages: reached.length, remaining, advancedAt, restsUntil };
  if (!earlier) return { ...present, since: Math.max(standstillSince(workload, podClasses, now), maximum(reached)) };

  const since = Math.max(earlier.since, advanced ? maximum([now, ...reached]) : Math.min(now, earlier.restsUntil));
  if (present.desired !== earlier.desired) return { ...present, since };
  const stages = Math.max(present.stages, earlier.stages);
  return { ...present, stages, remaining: Math.min(present.remaining, earlier.remaining), since };
}

interface Standstill {
  since: number;
  /** The workload's own deadline, and when its controller found it missed. */
  deadline: number | undefined;
  missedAt?: number | undefined;
  /** What holds the rollout up, in a few words. */
  holdup?: string | undefined;
}

/** The deadline is the cause that fails the rollout, so it points to the one behind it. */
export function describeBlocker(podClasses: PodClasses, causes: readonly Cause[]): string | undefined {
  const cause = causes.find(({ node }) => node) ?? causes[0];
  if (cause) return cause.node ? `node ${cause.node} is not ready` : `held up by ${cause.code}`;
  const pod = podClasses.active.find((pod) => !isReady(pod));
  return pod && `pod ${pod.metadata?.name} is not ready (${podStatus(pod).status})`;
}

export function deadlineCause(
  workload: Identified,
  standstill: Standstill,
  limits: Limits,
  moment: JudgementTime,
): Cause | undefined {
  const { missedAt, holdup } = standstill;
  const since = Math.max(standstill.since, limits.countFrom ?? 0);
  const deadline = limits.progressDeadline ?? standstill.deadline ?? PROGRESS_DEADLINE;
  const controllerSaysSo = limits.progressDeadline === undefined && missedAt !== undefined && missedAt >= since;
  if (!moment.reached(controllerSaysSo ? since : since + deadline)) return undefined;
  return {
    code: 'ProgressDeadlineExceeded',
    message: `no progress for ${formatDuration(deadline)}${holdup ? `: ${holdup}` : ''}`,
    hint:
      'Fix what holds the pods up, or raise --progress-deadline if they are only slow. ' +
      `For more: kubectl describe ${reference(workload)} -n ${workload.metadata?.namespace}`,
    fatal: true,
  };
}
