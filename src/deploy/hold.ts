import type { Pod } from 'kubernetes-types/core/v1.js';
import { withLogs } from '../rollout/follow/logs.js';
import { PodSecrets } from '../rollout/follow/pod-secrets.js';
import type { Subject } from '../rollout/follow/track.js';
import type { Run } from '../rollout/run.js';
import { assess } from '../verdict/judge.js';
import { containersOf } from '../verdict/pods/pod.js';
import { SECOND } from '../verdict/time.js';
import type { Verdict } from '../verdict/types.js';

/** As the stable time, it keeps a crash among the causes though the pod is ready again. */
const NEVER_FORGIVEN = 24 * 3600 * SECOND;

export class Crashed extends Error {
  constructor(readonly verdict: Verdict) {
    super(verdict.message);
  }
}

function restartsOf(pod: Pod): number {
  return containersOf(pod).reduce((sum, { status }) => sum + status.restartCount, 0);
}

/** By a pod's UID, its restarts when it was last judged before a hold, or first seen in one. */
export type KnownRestarts = Map<string | undefined, number>;

/** A hold counts from the verdict before it, since a pod can crash and be back before the hold's own first read. */
export function notingRestarts(subject: Subject, known: KnownRestarts): Subject {
  const react: Subject['react'] = (observation, assessment, now) => {
    for (const pod of assessment.census.updated) known.set(pod.metadata?.uid, restartsOf(pod));
    return subject.react?.(observation, assessment, now) ?? {};
  };
  return { ...subject, react };
}

/**
 * Makes the wait reject with `Crashed` at the first crash of an updated pod. `--max-restarts` is for pods that are
 * starting; one that crashes less often than a hold lasts would never reach it, and pass every step.
 */
export function failingOnCrash(run: Run, subject: Subject, known: KnownRestarts): Subject {
  const hasRestarted = (pod: Pod) => {
    const before = known.get(pod.metadata?.uid);
    if (before === undefined) known.set(pod.metadata?.uid, restartsOf(pod));
    return before !== undefined && restartsOf(pod) > before;
  };
  const react: Subject['react'] = (observation, assessment, now) => {
    const restarted = assessment.census.updated.filter(hasRestarted);
    const strict = restarted.length > 0 && assess(observation, { ...run.limits, stableFor: NEVER_FORGIVEN }, now);
    const causes = strict ? restarted.flatMap((pod) => strict.causesByPod.get(pod) ?? []) : [];
    const crash = causes.find(({ exitCode }) => exitCode !== undefined);
    if (!crash) return subject.react?.(observation, assessment, now) ?? {};
    const message = 'a pod crashed while the step was held';
    const verdict: Verdict = { ...assessment.verdict, outcome: 'failed', message, causes: [{ ...crash, fatal: true }] };
    return {
      async act() {
        const warn = (message: string) => run.emit({ type: 'warning', message });
        await new PodSecrets(run.client, warn).learnFor(verdict, subject.workload.spec?.template?.spec);
        throw new Crashed(await withLogs(run.client, verdict, restarted));
      },
    };
  };
  return { ...subject, react };
}
