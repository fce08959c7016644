import type { ContainerStateTerminated, Pod } from 'kubernetes-types/core/v1.js';
import { plural } from '../../base/wording.js';
import { containersOf, isReady, type PodContainer, stableSince } from '../pods/pod.js';
import { hasCrashedTooOften, isDown, lastCrashOf, provingTime, RECENT_CRASH } from '../pods/restarts.js';
import { latest } from '../time.js';
import type { Cause } from '../types.js';
import type { Finding, PodEvidence } from './finding.js';
import { isAboutContainer } from './finding.js';

type Explanation = Pick<Finding, 'code' | 'message' | 'hint'>;

function explain({ spec, status }: PodContainer, end: ContainerStateTerminated, evidence: PodEvidence): Explanation {
  const deaths = status.restartCount + (status.state?.running ? 0 : 1);
  const times = deaths > 1 ? `, ${plural(deaths, 'time')}` : '';
  const lastEvent = (pattern: RegExp) =>
    evidence.events.findLast((event) => isAboutContainer(event, status.name) && pattern.test(event.message ?? ''))
      ?.message;

  if (end.reason === 'OOMKilled') {
    const limit = spec?.resources?.limits?.memory;
    return {
      code: 'OutOfMemory',
      message: `was killed for using ${limit ? `more than its ${limit} of` : 'too much'} memory (exit code ${end.exitCode})${times}`,
      hint: 'Raise resources.limits.memory for this container, or make the program use less.',
    };
  }
  if (end.reason === 'StartError' || end.reason === 'ContainerCannotRun') {
    return {
      code: 'StartFailed',
      message: `could not start (exit code ${end.exitCode})${times}: ${end.message ?? end.reason}`,
      hint: "Check that the container's command exists in the image and is executable, and that its mounts are right.",
    };
  }
  if (status.state?.waiting?.reason === 'PostStartHookError' || lastEvent(/^PostStartHook failed/)) {
    return {
      code: 'StartFailed',
      message: `was stopped because its postStart hook failed${times}`,
      hint: 'Fix or remove lifecycle.postStart of this container.',
    };
  }
  const message = `exited with code ${end.exitCode}${times}`;
  if (lastEvent(/failed (liveness|startup) probe/)) {
    return {
      code: 'CrashLoop',
      message: `${message}, stopped by its probe: ${lastEvent(/^(Liveness|Startup) probe/)?.trim() ?? 'no answer'}`,
      hint: "Check the probe's port and path. If the program is only slow to start, give it a longer startupProbe.",
    };
  }
  return {
    code: 'CrashLoop',
    message,
    hint:
      end.exitCode === 0
        ? 'The program ends by itself, but it must keep running in the foreground. One-off work belongs in a Job.'
        : 'The program stops with an error, and its last log lines usually say why. Check its settings and what it connects to.',
  };
}

export function crashFinding(container: PodContainer, evidence: PodEvidence): Finding | undefined {
  const { pod, limits, crashes, moment } = evidence;
  const { state } = container.status;
  const end = lastCrashOf(pod, container);
  if (!end) return undefined;
  if (!isDown(container)) {
    if (!state?.running) return undefined;
    // An unready container that keeps running has another fault than its last crash.
    const hasRecovered = isReady(pod)
      ? moment.reached(stableSince(pod) + provingTime(pod, limits))
      : container.status.ready || moment.reached(latest(state.running.startedAt) + limits.stableFor);
    if (hasRecovered) return undefined;
  }
  const isRecent = latest(end.finishedAt) >= (limits.countFrom ?? 0);
  const explanation = explain(container, end, evidence);
  return {
    ...explanation,
    exitCode: end.exitCode,
    logs: explanation.code !== 'StartFailed' && end.message ? end.message.trimEnd().split('\n') : [],
    fails: { when: isRecent && hasCrashedTooOften(pod, container, limits, crashes) ? 'now' : 'never' },
  };
}

/** For pods that are ready and have proven stable, but crashed not long ago. */
export function recentRestarts(pods: readonly Pod[], now: number): Cause[] {
  const restarted = pods.flatMap((pod) =>
    containersOf(pod).flatMap((container) => {
      const end = container.runsOnce ? undefined : lastCrashOf(pod, container);
      return end && now - latest(end.finishedAt) < RECENT_CRASH ? [{ pod, status: container.status, end }] : [];
    }),
  );
  const [worst] = restarted.toSorted((a, b) => b.status.restartCount - a.status.restartCount);
  if (!worst) return [];
  const { pod, status, end } = worst;
  return [
    {
      code: end.reason === 'OOMKilled' ? 'OutOfMemory' : 'CrashLoop',
      message: `runs now, but has restarted ${plural(status.restartCount, 'time')}, last after exit code ${end.exitCode} at ${end.finishedAt}`,
      hint: `To see why: kubectl logs ${pod.metadata?.name} -c ${status.name} --previous -n ${pod.metadata?.namespace}`,
      fatal: false,
      pod: pod.metadata?.name ?? '',
      count: new Set(restarted.map(({ pod }) => pod)).size,
      container: status.name,
    },
  ];
}

export function isCrash({ code }: Pick<Cause, 'code'>): boolean {
  return code === 'CrashLoop' || code === 'OutOfMemory' || code === 'StartFailed';
}
