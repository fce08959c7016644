import type { Job } from 'kubernetes-types/batch/v1.js';
import { compareText, plural } from '../base/wording.js';
import { isCrash } from './causes/crash.js';
import { diagnose } from './causes/diagnose.js';
import { type Assessment, DELETED, detailNeeded, identify, type RolloutMemory } from './judge.js';
import { isControlledBy } from './ownership.js';
import { countPods } from './pods/classify.js';
import { containersOf } from './pods/pod.js';
import { deadlineCause } from './progress.js';
import { JudgementTime, latest } from './time.js';
import type { Cause, Limits, Observation, Outcome } from './types.js';

function failure({ workload, pods }: Observation<Job>, reason: string): Cause {
  const failedRuns = pods
    .filter((pod) => isControlledBy(pod, workload))
    .flatMap((pod) =>
      containersOf(pod).map(({ status }) => ({ pod, name: status.name, end: status.state?.terminated })),
    )
    .filter(({ end }) => end?.exitCode)
    .sort(
      (a, b) =>
        latest(a.end?.finishedAt) - latest(b.end?.finishedAt) ||
        compareText(a.pod.metadata?.name, b.pod.metadata?.name),
    );
  const last = failedRuns.at(-1);
  return {
    code: 'JobFailed',
    message: last ? `exited with code ${last.end?.exitCode}: ${reason}` : reason,
    hint: 'The last log lines usually say why. Whatever the Job did before it failed is still done.',
    fatal: true,
    ...(last && { pod: last.pod.metadata?.name, container: last.name, exitCode: last.end?.exitCode, logs: [] }),
  };
}

/** A Job is complete when it has succeeded. It may run as long as it likes, but its pods must be able to start. */
export function assessJob(
  observation: Observation<Job>,
  limits: Limits,
  now: number,
  earlier: RolloutMemory = {},
): Assessment {
  const { workload } = observation;
  const moment = new JudgementTime(now);
  const desired = workload.spec?.completions ?? 1;
  const succeeded = workload.status?.succeeded ?? 0;
  const owned = observation.pods.filter((pod) => isControlledBy(pod, workload));
  const running = Math.min(workload.spec?.parallelism ?? 1, desired - succeeded);
  const podClasses = countPods({ revision: null, desired: running, pods: owned, isUpdated: () => true });
  const diagnosis = diagnose(observation, podClasses, limits, moment, earlier.firstSeen);
  // Crashes are a Job's own to count, against its backoffLimit.
  const causes = diagnosis.causes.map((cause) =>
    isCrash(cause) && cause.exitCode !== undefined ? { ...cause, fatal: false } : cause,
  );
  const condition = (type: string) => workload.status?.conditions?.find((c) => c.type === type && c.status === 'True');
  const waitingSince = Math.max(...[workload, ...owned].map(({ metadata }) => latest(metadata?.creationTimestamp)));

  const conclude = (
    outcome: Outcome,
    shown: Cause[],
    message = `${succeeded} of ${plural(desired, 'run')} succeeded`,
  ): Assessment => ({
    verdict: {
      ...identify(workload),
      revision: null,
      outcome,
      message,
      pods: {
        desired,
        updated: podClasses.active.length,
        available: succeeded,
        old: 0,
        terminating: podClasses.terminating.length,
      },
      causes: shown,
    },
    podClasses,
    causesByPod: diagnosis.byPod,
    memory: { firstSeen: diagnosis.firstSeen },
    needs: outcome === 'progressing' ? detailNeeded(podClasses, waitingSince, moment) : { events: false, nodes: false },
    nextChange: moment.nextChange,
  });

  if (condition('Complete')) return conclude('complete', []);
  // FailureTarget comes first, while the pods that tell why are still there.
  const failed = condition('Failed') ?? condition('FailureTarget');
  if (failed) return conclude('failed', [failure(observation, failed.message ?? failed.reason ?? 'the Job failed')]);
  if (workload.metadata?.deletionTimestamp) return conclude('failed', [DELETED]);
  if (workload.spec?.suspend) return conclude('complete', [], 'suspended, so it is not waited for');
  if (causes.some(({ fatal }) => fatal)) return conclude('failed', causes);
  const cannotStart = causes.length > 0 && podClasses.active.every(({ status }) => status?.phase === 'Pending');
  const missed = cannotStart && deadlineCause(workload, { since: waitingSince, deadline: undefined }, limits, moment);
  return missed ? conclude('failed', [...causes, missed]) : conclude('progressing', causes);
}
