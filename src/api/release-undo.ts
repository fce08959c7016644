import { Journal } from '../deploy/journal.js';
import { Occupied } from '../deploy/lock.js';
import { type Release, undoCommand } from '../deploy/release.js';
import type { Restoration, RestoreOptions } from '../deploy/restore.js';
import { undoRelease } from '../deploy/undo-release.js';
import { InvalidError } from '../kube/errors.js';
import { LeaseLostError } from '../kube/lease.js';
import { refuseIfUpgrading } from '../locks/upgrade-lock.js';
import { isServerTrouble, troubleCause } from '../rollout/trouble.js';
import { enumerate } from '../verdict/wording.js';
import type { Call, Confirmation, Findings } from './call.js';
import type { Changes } from './edits.js';
import { judgeMembers, releaseIn } from './release-members.js';
import { sentenceOn, summarize } from './summary.js';

/** What a restore has left undone and what to do about it, or nothing where all is back. */
export function whatRemains({ remains, verdicts, isPending }: Restoration, release: Release): string | undefined {
  // A workload that waits for a person did so before the deploy too.
  const unwell = verdicts.filter(
    ({ outcome, causes }) => outcome !== 'complete' && !(outcome === 'blocked' && causes.length === 1),
  );
  const all = [...remains, ...unwell.map((verdict) => `with its old spec back, ${sentenceOn(verdict)}`)];
  if (all.length === 0) return undefined;
  const next = isPending
    ? `To finish: ${undoCommand(release)}`
    : `To see how it stands: rollwright status release/${release.name} -n ${release.namespace}`;
  return `the old state is not back: ${enumerate(all, 5)}. ${next}`;
}

export async function releaseUndo(
  call: Call,
  name: string,
  toRevision: number | undefined,
  how: RestoreOptions['how'],
  confirm: Confirmation['confirm'],
): Promise<Findings<Changes>> {
  const release = releaseIn(call, name);
  let hasBegun = false;
  const onBegin = () => {
    hasBegun = true;
  };
  try {
    const { undone, redone, wasStillborn, standing, restoration } = await undoRelease(call, release, {
      toRevision,
      how,
      timeout: call.timeout,
      onObjects: (addresses) => refuseIfUpgrading(call.client, addresses),
      async onRemoval(message) {
        call.emit({ type: 'warning', message });
        if (how !== 'dry-run' && confirm && !(await confirm(`Delete release/${name}?`)))
          throw new InvalidError('the undo was not confirmed; nothing was changed');
      },
      onBegin,
    });
    if (undone.length + redone.length === 0) {
      const already = wasStillborn
        ? 'had its last deploy killed before that changed anything'
        : 'was already taken back';
      const why =
        toRevision === undefined
          ? `${already}, so nothing was changed; --to-revision goes further`
          : `is already on revision ${toRevision}`;
      const summary = summarize(
        how === 'wait' ? await judgeMembers(call, await Journal.open(call.client, release), true) : [],
      );
      return {
        ...summary,
        message: `release/${name} ${why}${summary.outcome === 'complete' ? '' : `, but ${summary.message}`}`,
      };
    }
    const summary = summarize(restoration.verdicts);
    const where = standing === undefined ? 'what was there before its first deploy' : `revision ${standing}`;
    const done = `release/${name} ${how === 'dry-run' ? 'would go' : 'went'} back to ${where}`;
    if (restoration.remains.length > 0)
      return {
        ...summary,
        outcome: how === 'dry-run' ? 'failed' : 'rollback-incomplete',
        message: `release/${name}: ${whatRemains(restoration, release)}`,
      };
    const next = restoration.isPending ? `. To finish: ${undoCommand(release)}` : '';
    return { ...summary, message: summary.outcome === 'complete' ? done : `${done}, but ${summary.message}${next}` };
  } catch (error) {
    if (error instanceof Occupied) return { outcome: 'progressing', message: error.message };
    if (error instanceof LeaseLostError)
      return { outcome: 'superseded', message: `the undo of release/${name} lost its Lease: ${error.message}` };
    if (!hasBegun || !(isServerTrouble(error) || error instanceof InvalidError)) throw error;
    const problem = isServerTrouble(error) ? troubleCause(error).message : error.message;
    return {
      outcome: isServerTrouble(error) ? 'unknown' : 'rollback-incomplete',
      message: `${problem}. To finish: ${undoCommand(release)}`,
    };
  }
}
