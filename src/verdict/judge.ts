import type { Pod } from 'kubernetes-types/core/v1.js';
import { formatDuration, SECOND } from '../base/duration.js';
import { plural } from '../base/wording.js';
import { diagnose, type Onsets } from './causes/diagnose.js';
import { seemsUntended } from './causes/node.js';
import { CLEAN_UP_TIME } from './causes/pod.js';
import { resolveLimits } from './limits.js';
import { classifyPods, type PodClasses } from './pods/classify.js';
import { containersOf, isReady, readinessChanged, undisturbedSince } from './pods/pod.js';
import { deadlineCause, holdupOf, type Progress, trackProgress } from './progress.js';
import { hasObservedGeneration, specChanged } from './revisions.js';
import { latest, Moment } from './time.js';
import type { Cause, Identified, LimitOptions, Limits, Observation, Outcome, PodCounts, Verdict } from './types.js';

/** What one judgement hands to the next, because the objects do not record it. */
export interface Memory {
  progress?: Progress | undefined;
  onsets?: Onsets | undefined;
  /** Since when the controller has had a spec that it has not seen. */
  unseenSince?: number | undefined;
}

export interface Assessment {
  verdict: Verdict;
  census: PodClasses;
  /** The causes of each pod, as if it were of the revision under judgement. */
  causesByPod: ReadonlyMap<Pod, Cause[]>;
  memory: Memory;
  /** When the verdict may change though no object has. */
  nextChange: number;
  /** Whether something has been wrong for long enough that events or nodes may explain it. */
  wants: { events: boolean; nodes: boolean };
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

function describe(census: PodClasses, pods: PodCounts): string {
  const heldBack = pods.old - census.outdated.length;
  const wanted = Math.max(pods.desired - heldBack, 0);
  return [
    `${pods.available} of ${plural(wanted, 'pod')} updated and available`,
    ...(heldBack > 0 ? [`${heldBack} held back by the partition`] : []),
    ...(pods.available >= wanted && census.outdated.length > 0 ? [`${census.outdated.length} old`] : []),
    ...(census.draining.length > 0 ? [`${plural(census.draining.length, 'old pod')} terminating`] : []),
  ].join(', ');
}

function isBlocked({ workload }: Observation, census: PodClasses): boolean {
  // Old pods that a scale-down removes need nobody.
  if (workload.kind !== 'Deployment') return census.outdated.some((pod) => census.isWanted?.(pod) ?? true);
  // A Deployment that was paused before it made this revision's ReplicaSet never will.
  return census.desired > 0 && (census.outdated.length > 0 || census.revision === null);
}

export function wantsOf(census: PodClasses, lastProgress: number, moment: Moment): Assessment['wants'] {
  const hasRestarted = (pod: Pod) => containersOf(pod).some(({ status }) => status.lastState?.terminated);
  const isUnreadyFor = (pod: Pod, time: number) => moment.reached(readinessChanged(pod) + time);
  const unready = census.active.filter((pod) => !isReady(pod));
  const late = [
    ...unready.filter((pod) => hasRestarted(pod) || isUnreadyFor(pod, USUAL_START_TIME)),
    ...census.terminating.filter(({ metadata }) => moment.reached(latest(metadata?.deletionTimestamp) + CLEAN_UP_TIME)),
  ];
  const lacksPods = !census.rolledOut && !census.rejection && census.updated.length < census.desired;
  const events = late.length > 0 || (lacksPods && moment.reached(lastProgress + USUAL_START_TIME));
  // A node that dies while a pod starts leaves a status that looks like the pod's own fault.
  return { events, nodes: late.some((pod) => seemsUntended(pod) || isUnreadyFor(pod, NODE_MONITOR_GRACE)) };
}

export function assess(observation: Observation, limits: Limits, now: number, earlier: Memory = {}): Assessment {
  const { workload } = observation;
  const moment = new Moment(now);
  const census = classifyPods(observation);
  // A node's clock may run ahead, which must not matter where no time is asked for.
  const hasLasted = (since: number, time: number) => time === 0 || moment.reached(since + time);
  const available = census.updated.filter((pod) => isReady(pod) && hasLasted(readinessChanged(pod), census.minReady));
  const pods: PodCounts = {
    desired: census.desired,
    updated: census.updated.length,
    available: available.length,
    old: census.active.length - census.updated.length,
    terminating: census.terminating.length,
  };
  const conclude = (outcome: Outcome, message: string, causes: Cause[], rest?: Partial<Assessment>): Assessment => ({
    verdict: { ...identify(workload), revision: census.revision, outcome, message, pods, causes },
    census,
    causesByPod: new Map(),
    memory: {},
    wants: { events: false, nodes: false },
    nextChange: moment.nextChange,
    ...rest,
  });

  if (workload.metadata?.deletionTimestamp) return conclude('failed', DELETED.message, [DELETED]);
  if (!hasObservedGeneration(observation)) {
    const unseenSince = earlier.unseenSince ?? now;
    const standstill = { since: unseenSince, deadline: census.deadline?.milliseconds, holdup: UNSEEN };
    const missed = deadlineCause(workload, standstill, limits, moment);
    const lacksReplicaSet = workload.kind === 'Deployment' && census.revision === null && census.rejection;
    const found = lacksReplicaSet ? diagnose(observation, census, limits, moment, undefined).causes : [];
    const causes = [...found.filter(({ code }) => code === 'CreateRejected'), ...(missed ? [missed] : [])];
    const outcome = causes.some(({ fatal }) => fatal) ? 'failed' : 'progressing';
    return conclude(outcome, UNSEEN, causes, { memory: { ...earlier, unseenSince } });
  }

  const summary = describe(census, pods);
  const progress = trackProgress(workload, census, limits, now, earlier.progress);
  const { causes, byPod, onsets } = diagnose(observation, census, limits, moment, earlier.onsets);
  // With no pod to wait for, the controller should be making one, and only its events tell why it does not.
  const isIdle =
    census.active.length < census.desired && census.terminating.length === 0 && census.active.every(isReady);
  const findings = {
    causesByPod: byPod,
    wants: wantsOf(census, isIdle ? specChanged(workload) : progress.since, moment),
  };
  const underWay = { ...findings, memory: { progress, onsets } };

  if (causes.some(({ fatal }) => fatal)) return conclude('failed', summary, causes, underWay);
  if (census.block && isBlocked(observation, census)) {
    return conclude('blocked', summary, [census.block, ...causes], findings);
  }
  if (!census.rolledOut || census.draining.length > 0) {
    const since = Math.max(progress.since, progress.restsUntil);
    const { milliseconds: deadline, missedAt } = census.deadline ?? {};
    const missed = deadlineCause(
      workload,
      { since, deadline, missedAt, holdup: holdupOf(census, causes) },
      limits,
      moment,
    );
    if (!missed) return conclude('progressing', summary, causes, underWay);
    const overdue = diagnose(observation, census, limits, moment, earlier.onsets, true);
    return conclude('failed', summary, [...overdue.causes, missed], underWay);
  }
  if (available.length < census.updated.length) {
    return conclude('progressing', `${summary}, waiting out minReadySeconds`, causes, underWay);
  }
  // Timestamps are cut to the second, so a pod may be that much younger than it looks.
  if (!census.updated.every((pod) => hasLasted(undisturbedSince(pod) + SECOND, limits.stableFor))) {
    return conclude(
      'progressing',
      `${summary}, to stay ready for ${formatDuration(limits.stableFor)}`,
      causes,
      underWay,
    );
  }
  return conclude('complete', summary, []);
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
