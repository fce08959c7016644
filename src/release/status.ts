import { SECOND } from '../base/duration.js';
import type { CanaryStep } from '../locks/steering.js';
import { readRunning } from '../locks/steering.js';
import type { FollowOptions } from '../rollout/follow/follower.js';
import type { CommandResult } from '../rollout/reports.js';
import type { Run } from '../rollout/run.js';
import { note, warning } from '../rollout/run.js';
import { summarize } from '../verdict/summary.js';
import type { Outcome } from '../verdict/types.js';
import { describeStep, waitsForPerson } from './canary.js';
import { reportDrift } from './drift/drift.js';
import { isHelmPending } from './helm/record.js';
import { judgeRelease } from './inventory.js';
import type { RestorePoint } from './journal/format.js';
import { isUnfinished } from './journal/journal.js';
import { pauseMessage } from './pause.js';
import type { Release } from './release.js';
import { leaseNameOf, undoCommand } from './release.js';
import type { StoredRelease } from './stored.js';
import { isChart, liveRevision, numberOf, openExisting, refuseUnknownRevisions, revisionNumbers } from './stored.js';

type StatusResult = CommandResult & { canary?: CanaryStep };
type Standing = { outcome: Outcome; words: string } | undefined;

const wayOn = (release: Release) => `; deploy again, or go back with: ${undoCommand(release)}`;

/** What the journal says of a revision, whatever its objects show. None where it is the current one, and is in order. */
function standingOf({ journal, release }: StoredRelease, point: RestorePoint, seen: Outcome): Standing {
  if (point.state === 'restored')
    return point.failed
      ? { outcome: 'failed', words: 'failed, and was rolled back' }
      : { outcome: 'superseded', words: 'was undone' };
  if (point !== journal.current)
    return { outcome: 'superseded', words: `has been replaced by ${journal.current?.revision}` };
  if (isUnfinished(point)) {
    if (point.failed || seen === 'failed')
      return { outcome: 'failed', words: `failed, and has not been rolled back${wayOn(release)}` };
    return seen === 'unknown' ? undefined : { outcome: 'blocked', words: `was left unfinished${wayOn(release)}` };
  }
  if (point.operation === 'remove')
    return { outcome: 'failed', words: `removed it; to bring it back: ${undoCommand(release)}` };
  return point.state === 'superseded' && seen !== 'failed'
    ? { outcome: 'superseded', words: `was changed by someone else before it was complete${wayOn(release)}` }
    : undefined;
}

function standingInHelm({ latest, release }: StoredRelease, followed: number | undefined): Standing {
  const status = latest?.info.status ?? 'uninstalled';
  if (followed !== latest?.version) return { outcome: 'superseded', words: `has been replaced by ${latest?.version}` };
  if (isHelmPending(status))
    return { outcome: 'blocked', words: `is ${status} in Helm, which is still at work or was killed` };
  if (status === 'uninstalled')
    return { outcome: 'failed', words: `was removed; to bring it back: ${undoCommand(release)}` };
  return status === 'failed'
    ? { outcome: 'failed', words: `failed in Helm, and has not been rolled back${wayOn(release)}` }
    : undefined;
}

/** The restore point that speaks for a revision. For a chart that is only a deploy which Helm has no record of. */
function pointFor(stored: StoredRelease, revision: number | undefined): RestorePoint | undefined {
  const { journal, latest } = stored;
  if (!isChart(stored)) return journal.points.find((point) => numberOf(point) === revision);
  const isUnrecorded = revision !== undefined && revision > (latest?.version ?? 0);
  return isUnrecorded ? journal.points.findLast(({ helm }) => helm?.revision === revision) : undefined;
}

type Running = NonNullable<Awaited<ReturnType<typeof readRunning>>>;

function describeRunning({ name }: Release, { holder, step }: Running, now: number): string {
  return `release/${name} is being changed by ${holder}${step ? `, at ${describeStep(step, now)}` : ''}`;
}

/** Waits for the command that holds the release. Resolves to it where it waits for a person, or the time runs out. */
async function awaitRunning(run: Run, release: Release, waits: boolean): Promise<Running | undefined> {
  const { client, deadline, emit } = run;
  for (let told = ''; ; await client.clock.sleep(SECOND, client.signal)) {
    const running = await readRunning(client, leaseNameOf(release));
    if (!running || !waits || (running.step && waitsForPerson(running.step)) || client.clock.monotonic() >= deadline)
      return running;
    const stage = [running.holder, running.step?.step, running.step?.state].join();
    if (stage !== told) emit(note(describeRunning(release, running, client.now())));
    told = stage;
  }
}

async function whileRunning(run: Run, stored: StoredRelease, running: Running): Promise<StatusResult> {
  const { step } = running;
  return {
    outcome: step && waitsForPerson(step) ? 'blocked' : 'progressing',
    message: describeRunning(stored.release, running, run.client.now()),
    workloads: await judgeRelease(run, stored, { watch: false }),
    ...(step && { canary: step }),
  };
}

export async function releaseStatus(
  run: Run,
  release: Release,
  revision: number | undefined,
  { watch, failFast }: Pick<FollowOptions, 'watch' | 'failFast'>,
): Promise<StatusResult> {
  const { name } = release;
  let stored = await openExisting(run, release);
  refuseUnknownRevisions(release, revisionNumbers(stored), [revision]);
  const followed = revision ?? liveRevision(stored);
  const { current } = stored.journal;
  // While a deploy is under way its workloads pass through states that are complete, and that are not its result.
  if (current && isUnfinished(current)) {
    const running = await awaitRunning(run, release, watch !== false);
    if (running) return whileRunning(run, stored, running);
    stored = await openExisting(run, release);
  }
  const paused = pauseMessage(stored.journal);
  if (paused) run.emit(warning(paused));
  await reportDrift(run, stored);
  const point = pointFor(stored, followed);
  const summary = summarize(
    await judgeRelease(run, stored, { watch: point && isUnfinished(point) ? false : watch, failFast }),
  );
  if (!point && !isChart(stored))
    return summary.workloads.length > 0
      ? summary
      : { outcome: 'failed', message: `nothing of release/${name} is deployed; its deploys were all taken back` };
  const standing = point ? standingOf(stored, point, summary.outcome) : standingInHelm(stored, followed);
  if (!standing && summary.outcome !== 'complete') return summary;
  const { outcome = 'complete', words = 'is complete' } = standing ?? {};
  return { ...summary, outcome, message: `revision ${followed} of release/${name} ${words}` };
}
