import type { Job } from 'kubernetes-types/batch/v1.js';
import type { Pod } from 'kubernetes-types/core/v1.js';
import { compareText, plural } from '../base/wording.js';
import { isCrash } from './causes/crash.js';
import { diagnose } from './causes/diagnose.js';
import { type Assessment, DELETED, detailNeeded, identify, type RolloutMemory } from './judge.js';
import { isControlledBy } from './ownership.js';
import { countPods } from './pods/classify.js';
import { containersOf, isSidecar } from './pods/pod.js';
import { rememberCrashes } from './pods/restarts.js';
import { deadlineCause, describeBlocker } from './progress.js';
import { JudgementTime, latest, maximum } from './time.js';
import type { Cause, Limits, Observation, Outcome } from './types.js';

/** Blames the container that failed last. A sidecar ends later still, but only because it is stopped. */
export function runFailure(pods: readonly Pod[], reason: string): Cause {
  const failedRuns = pods
    .flatMap((pod) =>
      containersOf(pod)
        .filter(({ spec }) => !isSidecar(spec))
        .map(({ status }) => ({ pod, name: status.name, end: status.state?.terminated })),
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
    hint: 'The last log lines usually say why. Whatever it did before it failed is still done.',
    fatal: true,
    ...(last && { pod: last.pod.metadata?.name, container: last.name, exitCode: last.end?.exitCode, logs: [] }),
  };
}

/** A Job is complete when it has succeeded. It may run as long as it likes, but its pods must be able to start.
 * `isMeantToRun`: its file does not suspend it, so a queue such as Kueue has, until its turn. */
export function assessJob(
  observation: Observation<Job> & { isMeantToRun?: boolean | undefined },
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
  const crashes = rememberCrashes([], limits, now, undefined);
  const diagnosis = diagnose(observation, podClasses, limits, moment, { ...earlier, crashes });
  // Crashes are a Job's own to count, against its backoffLimit. Under a quota its pods take turns.
  const takesTurns = ({ code, message }: Cause) =>
    code === 'CreateRejected' && owned.length > 0 && message.includes('exceeded quota');
  const causes = diagnosis.causes.map((cause) =>
    (isCrash(cause) && cause.exitCode !== undefined) || takesTurns(cause) ? { ...cause, fatal: false } : cause,
  );
  const condition = (type: string) => workload.status?.conditions?.find((c) => c.type === type && c.status === 'True');
  const ends = owned.flatMap(containersOf).map(({ status }) => latest(status.state?.terminated?.finishedAt));
  const waitingSince = maximum([
    ...[workload, ...owned].map(({ metadata }) => latest(metadata?.creationTimestamp)),
    ...ends,
  ]);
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
  if (failed) return conclude('failed', [runFailure(owned, failed.message ?? failed.reason ?? 'the Job failed')]);
  if (workload.metadata?.deletionTimestamp) return conclude('failed', [DELETED]);
  const isSuspended = workload.spec?.suspend === true;
  if (isSuspended && !observation.isMeantToRun) return conclude('complete', [], 'suspended, so it is not waited for');
  if (causes.some(({ fatal }) => fatal)) return conclude('failed', causes);
  const { active } = podClasses;
  const isPending = active.every(({ status }) => status?.phase === 'Pending');
  const isAtWork = active.flatMap(containersOf).some(({ status }) => status.state?.running);
  // With no pod and no cause, it is in the back-off between two tries.
  const cannotStart = isPending && !isSuspended && (causes.length > 0 || (active.length > 0 && !isAtWork));
  const holdup = describeBlocker(podClasses, causes);
  const missed =
    cannotStart && deadlineCause(workload, { since: waitingSince, deadline: undefined, holdup }, limits, moment);
  if (missed) return conclude('failed', [...causes, missed]);
  return conclude(
    'progressing',
    causes,
    isSuspended ? 'suspended by something in the cluster, such as a queue' : undefined,
  );
}
