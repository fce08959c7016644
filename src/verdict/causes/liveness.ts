// A liveness probe that fails leaves the pod ready, and shows only in events, until it has the container stopped.

import type { Pod, Probe } from 'kubernetes-types/core/v1.js';
import { SECOND } from '../../base/duration.js';
import type { PodContainer } from '../pods/pod.js';
import { containersOf, stableSince } from '../pods/pod.js';
import { latest } from '../time.js';
import type { Finding, PodEvidence } from './finding.js';
import { isAboutContainer, lastSeen } from './finding.js';

/** For an event to be written and to reach us. */
const EVENT_LAG = 2 * SECOND;

function timingsOf({ initialDelaySeconds = 0, periodSeconds = 10, timeoutSeconds = 1, failureThreshold = 3 }: Probe) {
  const round = (periodSeconds + timeoutSeconds) * SECOND + EVENT_LAG;
  return { round, untilStopped: initialDelaySeconds * SECOND + failureThreshold * round };
}

/** Whether a container is so young that a liveness probe may have failed all along, and not yet have stopped it. */
export function mayFailLiveness(pod: Pod, now: number): boolean {
  const grace = (pod.spec?.terminationGracePeriodSeconds ?? 30) * SECOND;
  return containersOf(pod).some(({ spec, status }) => {
    const started = spec?.livenessProbe && status.state?.running && stableSince(pod);
    return spec?.livenessProbe && started && now < started + timingsOf(spec.livenessProbe).untilStopped + grace;
  });
}

/** A probe that passes leaves no event. It is known to have passed once its next failure is overdue. */
export function livenessFinding({ spec, status }: PodContainer, { events, moment }: PodEvidence): Finding | undefined {
  const started = status.state?.running?.startedAt;
  if (!spec?.livenessProbe || !started) return undefined;
  const ofThisRun = events.filter((event) => isAboutContainer(event, status.name) && lastSeen(event) > latest(started));
  const failure = ofThisRun.findLast(({ message }) => message?.startsWith('Liveness probe failed'));
  const isStopping = ofThisRun.some(({ reason, message }) => reason === 'Killing' && message?.includes('liveness'));
  if (!failure || (!isStopping && moment.reached(lastSeen(failure) + timingsOf(spec.livenessProbe).round)))
    return undefined;
  return {
    code: 'ProbeFailing',
    message: failure.message?.trim() ?? '',
    hint: "The kubelet stops the container if this goes on. Check the liveness probe's port and path.",
    logs: [],
    fails: { when: 'never' },
  };
}
