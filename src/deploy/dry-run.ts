import { changeEvent, keyOf, nameOf } from '../kube/identity.js';
import { objectDiff, withoutAllocations } from '../release/diff.js';
import type { LiveObjects, Release } from '../release/release.js';
import type { Run } from '../rollout/run.js';
import type { Plan } from './plan/plan.js';
import { prunable } from './prune.js';
import type { Ending } from './transaction.js';

/** Tells each change that the plan would make, with its diff. */
export async function describePlan(
  run: Run,
  release: Release,
  plan: Plan,
  lives: LiveObjects,
  prunes: boolean,
): Promise<Ending> {
  const labels = { before: 'live', after: 'new' };
  for (const { intent, preview, closing } of plan.tasks) {
    const known = lives.get(keyOf(intent.address));
    const unchecked = { action: known ? 'configured' : 'created', live: known, after: intent.object } as const;
    const { action, live, after } = closing ?? preview ?? unchecked;
    if (!preview)
      run.emit({
        type: 'warning',
        message: `${nameOf(intent.address)} can be checked only once what it needs from this deploy exists`,
      });
    const diff = objectDiff(
      action === 'replaced' ? undefined : live,
      withoutAllocations(after, intent.object, live),
      labels,
    );
    if (action !== 'unchanged') run.emit(changeEvent(action, intent.address, diff));
  }
  const pruned = prunes ? await prunable(run, release, plan, plan.dropped) : [];
  for (const { address, live } of pruned)
    run.emit(changeEvent('deleted', address, objectDiff(live, undefined, labels)));
  return {
    outcome: 'complete',
    verdicts: [],
    revision: null,
    hasWritten: false,
    dropped: plan.dropped.filter((one) => !pruned.includes(one)),
  };
}
