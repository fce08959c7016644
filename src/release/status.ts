import { awaitLeaseFree, holderOf } from '../kube/lease.js';
import { withinDeadline } from '../rollout/deadline.js';
import type { FollowOptions } from '../rollout/follow/follower.js';
import type { CommandResult } from '../rollout/reports.js';
import type { Run } from '../rollout/run.js';
import { warning } from '../rollout/run.js';
import { summarize } from '../verdict/summary.js';
import type { Verdict } from '../verdict/types.js';
import { reportDrift } from './drift/drift.js';
import { judgeRelease, openExisting } from './inventory.js';
import { isUnfinished } from './journal/journal.js';
import { pauseMessage } from './pause.js';
import type { Release } from './release.js';
import { leaseNameOf, undoCommand } from './release.js';

export async function releaseStatus(
  run: Run,
  release: Release,
  revision: number | undefined,
  { watch, failFast }: Pick<FollowOptions, 'watch' | 'failFast'>,
): Promise<CommandResult> {
  const { name } = release;
  let journal = await openExisting(run, release, [revision]);
  const followed = revision ?? journal.current?.revision;
  // While a deploy is under way its workloads pass through states that are complete, and that are not its result.
  const holder = journal.current && isUnfinished(journal.current) && (await holderOf(run.client, leaseNameOf(release)));
  if (holder) {
    const message = `release/${name} is being changed by ${holder}`;
    if (watch !== false) run.emit({ type: 'note', message });
    const isOver =
      watch !== false &&
      (await withinDeadline(run, async (client) => void (await awaitLeaseFree(client, leaseNameOf(release)))));
    if (!isOver)
      return { outcome: 'progressing', message, workloads: await judgeRelease(run, journal, { watch: false }) };
    journal = await openExisting(run, release);
  }

  const point = journal.points.find((one) => one.revision === followed);
  const paused = pauseMessage(journal);
  if (paused) run.emit(warning(paused));
  await reportDrift(run, journal);
  const summary = summarize(
    await judgeRelease(run, journal, { watch: point && isUnfinished(point) ? false : watch, failFast }),
  );
  const tell = (outcome: Verdict['outcome'], message: string) => ({
    ...summary,
    outcome,
    message: `revision ${followed} of release/${name} ${message}`,
  });
  if (!point)
    return summary.workloads.length > 0
      ? summary
      : { outcome: 'failed', message: `nothing of release/${name} is deployed; its deploys were all taken back` };
  if (point.state === 'restored')
    return point.failed ? tell('failed', 'failed, and was rolled back') : tell('superseded', 'was undone');
  if (point.revision !== journal.current?.revision)
    return tell('superseded', `has been replaced by ${journal.current?.revision}`);
  if (point.state === 'superseded' && summary.outcome !== 'failed')
    return tell(
      'superseded',
      `was changed by someone else before it was complete; deploy again, or go back with: ${undoCommand(release)}`,
    );
  if (!isUnfinished(point)) return summary.outcome === 'complete' ? tell('complete', 'is complete') : summary;
  const advice = `; deploy again, or go back with: ${undoCommand(release)}`;
  if (point.failed || summary.outcome === 'failed')
    return tell('failed', `failed, and has not been rolled back${advice}`);
  return summary.outcome === 'unknown' ? summary : tell('blocked', `was left unfinished${advice}`);
}
