import type { Census } from '../census.js';
import type { Rejection } from '../kinds/rollout.js';
import { latest, maximum } from '../time.js';
import type { Identified, Observation } from '../types.js';
import { eventsAbout, type Finding, lastSeen } from './finding.js';

/** When the spec was last written, as far as the field managers' records tell. */
export function specChanged({ metadata }: Identified): number {
  const writers = metadata?.managedFields?.filter(({ fieldsV1 }) => fieldsV1 && 'f:spec' in fieldsV1) ?? [];
  return latest(metadata?.creationTimestamp, ...writers.map(({ time }) => time));
}

/** StatefulSets and DaemonSets have no condition for it. An event stays after its cause, so it must be the last word. */
function rejectionInEvents({ workload, events }: Observation<Identified>, lastCreated: number): Rejection | undefined {
  const event = eventsAbout(workload.metadata?.uid, events).findLast(({ reason }) => reason === 'FailedCreate');
  const changed = specChanged(workload);
  if (!event || lastSeen(event) <= lastCreated || lastSeen(event) < changed) return undefined;
  const since = Math.max(latest(event.firstTimestamp, event.eventTime), changed);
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
export function rejectionFinding(observation: Observation<Identified>, census: Census): Finding | undefined {
  const staying = census.active.length - census.outdated.length;
  if (staying >= census.desired) return undefined;
  const lastCreated = maximum(census.updated.map(({ metadata }) => latest(metadata?.creationTimestamp)));
  const rejection = census.rejection ?? rejectionInEvents(observation, lastCreated);
  if (!rejection) return undefined;
  // A pod counts against the quota until it is gone, so the room may be on its way.
  const roomFreed = maximum(census.terminating.map(({ metadata }) => latest(metadata?.deletionTimestamp)));
  const waitsForRoom = /exceeded quota/.test(rejection.message);
  return {
    code: 'CreateRejected',
    message: `pods cannot be created: ${rejection.message}`,
    hint: hintFor(rejection.message),
    fails: { when: 'after-grace', since: Math.max(rejection.since, lastCreated, waitsForRoom ? roomFreed : 0) },
  };
}
