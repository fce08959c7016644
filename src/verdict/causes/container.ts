import { SECOND } from '../../base/duration.js';
import { conditionOf, hasCondition, type PodContainer } from '../pods/pod.js';
import { latest } from '../time.js';
import { crashFinding } from './crash.js';
import type { Finding, PodEvidence } from './finding.js';
import { isAboutContainer } from './finding.js';
import { imageFinding } from './image.js';
import { livenessFinding } from './liveness.js';

export const MISSING_CONFIG_HINT =
  'Create the ConfigMap or Secret, with that key, in the same namespace, or correct its name in the pod template.';

/** The earliest moment at which the kubelet can have tried to start this container. */
function waitingSince({ status }: PodContainer, { pod }: PodEvidence): number {
  const reached = ['PodScheduled', 'Initialized'].filter((type) => hasCondition(pod, type));
  return latest(
    pod.metadata?.creationTimestamp,
    status.lastState?.terminated?.finishedAt,
    ...reached.map((type) => conditionOf(pod, type)?.lastTransitionTime),
    ...(pod.status?.initContainerStatuses ?? []).map(({ state }) => state?.terminated?.finishedAt),
  );
}

function configHint(message: string): string {
  if (/runAsNonRoot|non-root/.test(message)) {
    return 'Set securityContext.runAsUser to a number other than 0, or build the image with a numeric USER.';
  }
  if (/secret|configmap/i.test(message)) return MISSING_CONFIG_HINT;
  return "Correct what the message names in the container's env, volumeMounts or securityContext.";
}

function creationFinding({ status }: PodContainer, since: number): Finding | undefined {
  const { reason, message = 'no reason given' } = status.state?.waiting ?? {};
  if (reason === 'CreateContainerConfigError') {
    return { code: 'ConfigMissing', message, hint: configHint(message), fails: { when: 'after-grace', since } };
  }
  // A container that cannot be created never restarts, so no count of restarts would ever fail it.
  if (reason === 'CreateContainerError' || (reason === 'RunContainerError' && !status.lastState?.terminated)) {
    const hint = "Check the container's command, user and mounts against what the image holds.";
    return { code: 'StartFailed', message, hint, fails: { when: 'after-grace', since } };
  }
  return undefined;
}

function probeFinding(
  { spec, status, runsOnce }: PodContainer,
  { events, moment, overdue }: PodEvidence,
): Finding | undefined {
  const starting = status.started === false && spec?.startupProbe;
  const probe = starting || spec?.readinessProbe;
  if (runsOnce || status.ready || !status.state?.running || !probe) return undefined;
  const started = latest(status.state.running.startedAt);
  const report = events.findLast(
    (event) =>
      event.message?.startsWith(starting ? 'Startup probe' : 'Readiness probe') && isAboutContainer(event, status.name),
  );
  // Most programs miss their first probe.
  const startDelay = ((probe.initialDelaySeconds ?? 0) + 2) * SECOND;
  const secondProbe = (probe.periodSeconds ?? 10) * SECOND;
  if (!overdue && !moment.reached(started + startDelay + (report ? 0 : secondProbe))) return undefined;
  return {
    code: 'ProbeFailing',
    message: report?.message?.trim() ?? `runs, but has not passed its ${starting ? 'startup' : 'readiness'} probe`,
    hint: "If the program is not just slow to start, check that it listens on the probe's port and path, on 0.0.0.0.",
    logs: [],
    fails: { when: 'never' },
  };
}

export function containerFinding(container: PodContainer, evidence: PodEvidence): Finding | undefined {
  const since = waitingSince(container, evidence);
  const finding =
    imageFinding(container, since, evidence) ??
    creationFinding(container, since) ??
    crashFinding(container, evidence) ??
    probeFinding(container, evidence) ??
    livenessFinding(container, evidence);
  return finding && { ...finding, container: container.status.name };
}
