import type { Rejection } from '../kinds/rollout.js';
import type { PodClasses } from '../pods/classify.js';
import { containersOf, isReady, readinessChanged } from '../pods/pod.js';
import { specChanged } from '../revisions.js';
import { latest, maximum } from '../time.js';
import type { Identified, Observation } from '../types.js';
import { eventsAbout, type Finding, lastSeen } from './finding.js';

/** StatefulSets and DaemonSets have no condition for it. An event stays after its cause, so it must be the last word. */
function rejectionInEvents({ workload, events }: Observation<Identified>, lastCreated: number): Rejection | undefined {
  const own = eventsAbout(workload.metadata?.uid, events);
  const event = own.findLast(({ reason }) => reason === 'FailedCreate');
  const succeeded = maximum([lastCreated, ...own.filter(({ reason }) => reason === 'SuccessfulCreate').map(lastSeen)]);
  const changed = specChanged(workload);
  if (!event || lastSeen(event) <= succeeded || lastSeen(event) < changed) return undefined;
  const since = Math.max(latest(event.firstTimestamp, event.eventTime), changed, succeeded);
  return { message: event.message ?? 'no reason given', since };
}

function hintFor(message: string): string {
  if (/quota/i.test(message)) {
    return "The namespace's quota refuses the pods. Set or lower their resources, or have the quota raised (kubectl describe quota).";
  }
  if (/service ?account/i.test(message)) return 'Create the ServiceAccount, or correct serviceAccountName.';
  return 'The cluster does not accept these pods. Change the pod template as the message asks.';
}

/** Why the controller cannot create the pods that are missing. */
export function rejectionFinding(observation: Observation<Identified>, podClasses: PodClasses): Finding | undefined {
  if (podClasses.active.length - podClasses.outdated.length >= podClasses.desired) return undefined;
  const wanted = podClasses.pods.filter((pod) => podClasses.isUpdated(pod) || podClasses.isHeldBack?.(pod));
  const lastCreated = maximum(wanted.map(({ metadata }) => latest(metadata?.creationTimestamp)));
  const rejection = podClasses.rejection ?? rejectionInEvents(observation, lastCreated);
  if (!rejection) return undefined;
  // A pod counts against the quota until it is gone, so the room may be on its way.
  const roomFreed = maximum(podClasses.terminating.map(({ metadata }) => latest(metadata?.deletionTimestamp)));
  const waitsForRoom = /exceeded quota/.test(rejection.message);
  // Under a tight quota a rolling update is refused again and again, yet each pod that comes up lets an old one go.
  const takesTurns = waitsForRoom && podClasses.outdated.length > 0;
  const nextTurn = takesTurns
    ? maximum(podClasses.updated.map((pod) => readinessChanged(pod) + podClasses.minReady))
    : 0;
  const since = Math.max(rejection.since, lastCreated, waitsForRoom ? roomFreed : 0, nextTurn);
  return {
    code: 'CreateRejected',
    message: `pods cannot be created: ${rejection.message}`,
    hint: hintFor(rejection.message),
    fails: takesTurns && !podClasses.updated.every(isReady) ? { when: 'never' } : { when: 'after-grace', since },
  };
}

/** A node that turns a pod away leaves it Failed, and its replacement may fare the same, over and over. */
export function nodeRejectionFinding({ pods, isUpdated, updated, desired }: PodClasses): Finding | undefined {
  if (updated.filter((pod) => containersOf(pod).length > 0).length >= desired) return undefined;
  const newest = pods
    .filter((pod) => isUpdated(pod) && (pod.status?.phase === 'Failed' || containersOf(pod).length > 0))
    .sort((a, b) => latest(a.metadata?.creationTimestamp) - latest(b.metadata?.creationTimestamp))
    .at(-1);
  const { phase, reason, message } = newest?.status ?? {};
  if (phase !== 'Failed' || !reason) return undefined;
  return {
    code: 'Unschedulable',
    pod: newest?.metadata?.name ?? '',
    message: `was turned away by its node (${reason})${message ? `: ${message.trim()}` : ''}`,
    hint: 'The pod is replaced by itself. If that keeps happening, change what the message names in the pod template.',
    fails: { when: 'never' },
  };
}
