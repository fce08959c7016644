import { formatTimestamp } from '../../base/duration.js';
import { keyOf } from '../../kube/identity.js';
import type { JournalBody } from '../../release/journal/format.js';
import { isUnfinished } from '../../release/journal/journal.js';
import type { DeployPlan, Expected, PlanInputs } from '../plan/types.js';
import { beginRestore } from '../restore/plan.js';
import type { UndoRoute } from '../undo/route.js';
import { entryFor } from './apply.js';
import { startProgress } from './progress.js';
import type { Progress } from './types.js';

/** The progress before a deploy's first action. It goes on from the restore point of one that was left unfinished. */
export function startDeploy(
  { previous, unfinished, options }: PlanInputs,
  plan: DeployPlan,
  now: number,
  deadline: number,
): Progress {
  const resumed = previous && isUnfinished(previous.point) ? previous : undefined;
  const previewed = plan.objects.flatMap(({ desired, preview }) => (preview ? [{ desired, preview }] : []));
  const entries = previewed.flatMap(({ desired, preview }) => entryFor(desired, preview, options.fieldManager) ?? []);
  const progress = startProgress(plan.stages, deadline, {
    created: resumed?.point.created ?? formatTimestamp(now),
    entries: unfinished,
    unsent: new Map(entries.map((entry) => [keyOf(entry.address), entry])),
    inventory: plan.inventory,
  });
  return {
    ...progress,
    known: new Map(previewed.map(({ desired, preview }) => [keyOf(desired.address), preview.live])),
  };
}

/** The progress before an undo's first action, which has no way forward. */
export function startUndo(
  { undone, redone }: UndoRoute,
  { entries, inventory, expected }: JournalBody & { expected: readonly Expected[] },
  deadline: number,
): Progress {
  const [first] = [...redone, ...undone];
  // What an earlier restore has noted holds only for the same way back.
  const isRetry = redone.length === 0 && undone.every(({ state, exposedPods }) => state === 'restoring' && exposedPods);
  const stored = {
    entries,
    inventory,
    created: first?.created ?? '',
    serving: undone.at(-1)?.serving,
    exposedPods: isRetry ? first?.exposedPods : undefined,
  };
  const progress = startProgress(
    [{ type: 'begin-restore' }, { type: 'last-look', objects: expected }, { type: 'close' }],
    deadline,
    stored,
  );
  return beginRestore(
    { ...progress, result: { outcome: 'complete' } },
    undone.some(({ failed }) => failed),
  );
}
