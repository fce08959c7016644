import { groupBy } from '../../base/collections.js';
import { keyOf, nameOf } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import type { LiveObjects } from '../../kube/read-objects.js';
import { objectDiff, withoutAllocations } from '../../release/diff.js';
import type { ProgressEvent } from '../../rollout/run.js';
import { changeEvent, warning } from '../../rollout/run.js';
import { isJobType } from '../../rollout/workloads.js';
import type { Plan, Preview } from './types.js';

const LABELS = { before: 'live', after: 'new' };

export function diffOfDeletion(live: Unstructured): string {
  return objectDiff(live, undefined, LABELS);
}

export function diffOfRestore(live: Unstructured | undefined, restored: Unstructured): string {
  return objectDiff(live, restored, { before: 'live', after: 'restored' });
}

/** Each change that a plan would apply, with its diff. */
export function describePlan({ objects }: Plan, known: LiveObjects): ProgressEvent[] {
  return objects.flatMap(({ desired: { address, object }, preview, final }): ProgressEvent[] => {
    const found = known.get(keyOf(address));
    const unchecked: Preview = { action: found ? 'configured' : 'created', live: found, after: object };
    const { action, live, after } = final?.preview ?? preview ?? unchecked;
    if (action === 'unchanged') return [];
    const diff = objectDiff(
      action === 'replaced' && isJobType(object) ? undefined : live,
      withoutAllocations(after, object, live),
      LABELS,
    );
    const caveat = `${nameOf(address)} can be checked only once what it needs from this deploy exists`;
    return [...(preview ? [] : [warning(caveat)]), changeEvent(action, address, diff)];
  });
}

/** Such as "2 ConfigMap created, 1 Deployment configured". */
export function countByKind(events: readonly ProgressEvent[]): string {
  const changes = events.flatMap((event) => (event.type === 'change' ? [event.change] : []));
  return [...groupBy(changes, ({ kind, action }) => `${kind} ${action}`)]
    .map(([what, same]) => `${same.length} ${what}`)
    .join(', ');
}
