import type { Pod } from 'kubernetes-types/core/v1.js';
import { formatDuration, SECOND } from '../base/duration.js';
import { plural } from '../base/wording.js';
import { recentRestarts } from './causes/crash.js';
import { diagnose, type FirstSeenTimes } from './causes/diagnose.js';
import { mayFailLiveness } from './causes/liveness.js';
import { seemsAbandonedByNode } from './causes/node.js';
import { CLEAN_UP_TIME } from './causes/pod.js';
import { resolveLimits } from './limits.js';
import { classifyPods, type PodClasses } from './pods/classify.js';
import { containersOf, isReady, readinessChanged, stableSince } from './pods/pod.js';
import type { CrashMemory } from './pods/restarts.js';
import { provingTime, rememberCrashes } from './pods/restarts.js';
import { deadlineCause, describeBlocker, type RolloutProgress, trackProgress } from './progress.js';
import { hasObservedGeneration, specChanged } from './revisions.js';
import { JudgementTime, latest, maximum } from './time.js';
import type { Cause, Identified, LimitOptions, Limits, Observation, Outcome, PodCounts, Verdict } from './types.js';

/** What one judgement hands to the next, because the objects do not record it. */
export interface RolloutMemory {
  progress?: RolloutProgress | undefined;
  firstSeen?: FirstSeenTimes | undefined;
  crashes?: CrashMemory | undefined;
  /** Since when the controller has had a spec that it has not seen. */
  unseenSince?: number | undefined;
}

export interface Assessment {
  verdict: Verdict;
  podClasses: PodClasses;
  /** The causes of each pod, as if it were of the revision under judgement. */
  causesByPod: ReadonlyMap<Pod, Cause[]>;
  memory: RolloutMemory;
  /** When the verdict may change though no object has. */
  nextChange: number;
  /** Whether something has been wrong for long enough that events or nodes may explain it. */
  needs: { events: boolean; nodes: boolean };
}

const USUAL_START_TIME = 2 * SECOND;
/** How long a node has to be silent before Kubernetes calls it not ready. */
const NODE_MONITOR_GRACE = 40 * SECOND;

const UNSEEN = 'waiting for the controller to see the new spec';

export const DELETED: Cause = {
  code: 'Deleted',
  message: 'the workload was deleted',
  hint: 'Find out who or what deleted it, and deploy it again if it should run.',
  fatal: true,
};

function describe(podClasses: PodClasses, pods: PodCounts): string {
  const heldBack = pods.old - podClasses.outdated.length;
  const wanted = Math.max(pods.desired - heldBack, 0);
  return [
    `${pods.available} of ${plural(wanted, 'pod')} updated and available`,
    ...(heldBack > 0 ? [`${heldBack} held back by the partition`] : []),
    ...(pods.available >= wanted && podClasses.outdated.length > 0 ? [`${podClasses.outdated.length} old`] : []),
    ...(podClasses.draining.length > 0 ? [`${plural(podClasses.draining.length, 'old pod')} terminating`] : []),
  ].join(', ');
}

function isBlocked({ workload }: Observation<Identified>, podClasses: PodClasses): boolean {
  // Old pods that a scale-down removes need nobody.
  if (workload.kind !== 'Deployment') return podClasses.outdated.some((pod) => podClasses.isWanted?.(pod) ?? true);
  // A Deployment that was paused before it made this revision's ReplicaSet never will.
  return podClasses.desired > 0 && (podClasses.outdated.length > 0 || podClasses.revision === null);
}

export function detailNeeded(podClasses: PodClasses, lastProgress: number, moment: JudgementTime): Assessment['needs'] {
  const hasRestarted = (pod: Pod) => containersOf(pod).some(({ status }) => status.lastState?.terminated);
  const isUnreadyFor = (pod: Pod, time: number) => moment.reached(readinessChanged(pod) + time);
  const unready = podClasses.active.filter((pod) => !isReady(pod));
  const late = [
    ...unready.filter((pod) => hasRestarted(pod) || isUnreadyFor(pod, USUAL_START_TIME)),
    ...podClasses.terminating.filter(({ metadata }) =>
      moment.reached(latest(metadata?.deletionTimestamp) + CLEAN_UP_TIME),
    ),
  ];
  const lacksPods = !podClasses.rolledOut && !podClasses.rejection && podClasses.updated.length < podClasses.desired;
  const mayBeStopped = podClasses.updated.some((pod) => mayFailLiveness(pod, moment.now));
  const events = late.length > 0 || mayBeStopped || (lacksPods && moment.reached(lastProgress + USUAL_START_TIME));
  // A node that dies while a pod starts leaves a status that looks like the pod's own fault.
  return { events, nodes: late.some((pod) => seemsAbandonedByNode(pod) || isUnreadyFor(pod, NODE_MONITOR_GRACE)) };
}

export function assess(observation: Observation, limits: Limits, now: number, earlier: RolloutMemory = {}): Assessment {
  return assessPods(observation, classifyPods(observation), hasObservedGeneration(observation), limits, now, earlier);
}

/** The same for any owner of pods, once those are sorted. `isObserved`: its controller has seen its spec. */
export function assessPods(
  observation: Observation<Identified>,
  podClasses: PodClasses,
  isObserved: boolean,
  limits: Limits,
  now: number,
  earlier: RolloutMemory,
): Assessment {
  const { workload } = observation;
  const moment = new JudgementTime(now);
  const crashes = rememberCrashes(podClasses.updated, limits, now, earlier.crashes);
  const remembered = { firstSeen: earlier.firstSeen, crashes };
  // A node's clock may run ahead, which must not matter where no time is asked for.
  const hasLasted = (since: number, time: number) => time === 0 || moment.reached(since + time);
  const available = podClasses.updated.filter(
    (pod) => isReady(pod) && hasLasted(readinessChanged(pod), podClasses.minReady),
  );
  const pods: PodCounts = {
    desired: podClasses.desired,
    updated: podClasses.updated.length,
    available: available.length,
    old: podClasses.active.length - podClasses.updated.length,
    terminating: podClasses.terminating.length,
  };
  const conclude = (outcome: Outcome, message: string, causes: Cause[], rest?: Partial<Assessment>): Assessment => ({
    verdict: { ...identify(workload), revision: podClasses.revision, outcome, message, pods, causes },
    podClasses,
    causesByPod: new Map(),
    memory: { crashes },
    needs: { events: false, nodes: false },
    nextChange: moment.nextChange,
    ...rest,
  });

  if (workload.metadata?.deletionTimestamp) return conclude('failed', DELETED.message, [DELETED]);
  if (!isObserved) {
    const unseenSince = earlier.unseenSince ?? now;
    const standstill = { since: unseenSince, deadline: podClasses.deadline?.milliseconds, holdup: UNSEEN };
    const missed = deadlineCause(workload, standstill, limits, moment);
    const lacksReplicaSet = workload.kind === 'Deployment' && podClasses.revision === null && podClasses.rejection;
    const found = lacksReplicaSet ? diagnose(observation, podClasses, limits, moment, { crashes }).causes : [];
    const causes = [...found.filter(({ code }) => code === 'CreateRejected'), ...(missed ? [missed] : [])];
    const outcome = causes.some(({ fatal }) => fatal) ? 'failed' : 'progressing';
    return conclude(outcome, UNSEEN, causes, { memory: { ...earlier, unseenSince } });
  }

  const summary = describe(podClasses, pods);
  const progress = trackProgress(workload, podClasses, limits, now, earlier.progress);
  const { causes, byPod, firstSeen } = diagnose(observation, podClasses, limits, moment, remembered);
  // With no pod to wait for, the controller should be making one, and only its events tell why it does not.
  const isIdle =
    podClasses.active.length < podClasses.desired &&
    podClasses.terminating.length === 0 &&
    podClasses.active.every(isReady);
  const findings = {
    causesByPod: byPod,
    needs: detailNeeded(podClasses, isIdle ? specChanged(workload) : progress.since, moment),
  };
  const underWay = { ...findings, memory: { progress, firstSeen, crashes } };

  if (causes.some(({ fatal }) => fatal)) return conclude('failed', summary, causes, underWay);
  if (podClasses.block && isBlocked(observation, podClasses)) {
    return conclude('blocked', summary, [podClasses.block, ...causes], findings);
  }
  if (!podClasses.rolledOut || podClasses.draining.length > 0) {
    const since = Math.max(progress.since, progress.restsUntil, crashes.excusedUntil);
    const { milliseconds: deadline, missedAt } = podClasses.deadline ?? {};
    const missed = deadlineCause(
      workload,
      { since, deadline, missedAt, holdup: describeBlocker(podClasses, causes) },
      limits,
      moment,
    );
    const waiting = crashes.isExcusing ? ', while the rest of the release starts' : '';
    if (!missed) return conclude('progressing', summary + waiting, causes, underWay);
    const overdue = diagnose(observation, podClasses, limits, moment, remembered, true);
    return conclude('failed', summary, [...overdue.causes, missed], underWay);
  }
  if (available.length < podClasses.updated.length) {
    return conclude('progressing', `${summary}, waiting out minReadySeconds`, causes, underWay);
  }
  // Timestamps are cut to the second, so a pod may be that much younger than it looks.
  const unproven = podClasses.updated.filter((pod) => !hasLasted(stableSince(pod) + SECOND, provingTime(pod, limits)));
  if (unproven.length > 0) {
    const time = maximum(unproven.map((pod) => provingTime(pod, limits)));
    const why = time > limits.stableFor ? ', longer than before its crash' : '';
    return conclude('progressing', `${summary}, to stay ready for ${formatDuration(time)}${why}`, causes, underWay);
  }
  // These pods are ready, so that is a liveness probe.
  if (podClasses.updated.some((pod) => byPod.get(pod)?.some(({ code }) => code === 'ProbeFailing')))
    return conclude('progressing', `${summary}, but a liveness probe is failing`, causes, underWay);
  const restarts = recentRestarts(podClasses.updated, now);
  return conclude('complete', restarts.length > 0 ? `${summary}, after recent restarts` : summary, restarts, {
    needs: findings.needs,
  });
}

export function identify({ kind = '', metadata }: Identified): Pick<Verdict, 'kind' | 'namespace' | 'name'> {
  return { kind, namespace: metadata?.namespace ?? '', name: metadata?.name ?? '' };
}

export interface JudgeInput extends Observation {
  /** The API server's time: a date, milliseconds since 1970, or an RFC 3339 timestamp. */
  now: Date | number | string;
  limits?: LimitOptions | undefined;
}

/** The verdict on a workload at one moment, from objects that the caller holds. */
export function judge({ now, limits, ...observation }: JudgeInput): Verdict {
  const time = new Date(now).getTime();
  if (Number.isNaN(time)) throw new TypeError(`now must be a date, a timestamp or milliseconds, not ${now}`);
  return assess({ ...observation, pods: observation.pods ?? [] }, resolveLimits(limits), time).verdict;
}
