import { allDone } from '../base/all-done.js';
import { valueAt, withValue } from '../base/json.js';
import { nameOf } from '../kube/identity.js';
import { UPDATE_MANAGER } from '../kube/managed-fields.js';
import type { Unstructured } from '../kube/objects.js';
import { changesTemplate } from '../release/content.js';
import type { Run } from '../rollout/run.js';
import type { Applier } from './apply.js';
import { PARTITION } from './canary/steps.js';
import type { Plan, Task } from './plan/plan.js';

/**
 * For a deploy that ends at a step and restores nothing. The step's partition must not hold back a template that has
 * superseded ours, but it stays in front of ours, which has not passed its steps.
 */
export async function leavePartitions({ client, emit }: Run, plan: Plan, applier: Applier): Promise<void> {
  const leave = async ({ preview, intent: { address } }: Task) => {
    const written = applier.latest(address);
    const [wanted, ours] = [preview?.after, written].map((object) => valueAt(object, ...PARTITION) ?? 0);
    if (address.resource.kind !== 'StatefulSet' || !preview || written === preview.live || wanted === ours) return;
    const live = await client.get<Unstructured>(address);
    if (!live || valueAt(live, ...PARTITION) !== ours) return;
    if (changesTemplate(live, written)) {
      const body = withValue({}, PARTITION, wanted);
      await client.patch(address, { type: 'merge', body }, { fieldManager: UPDATE_MANAGER });
    } else {
      emit({ type: 'warning', message: `${nameOf(address)} stays at partition ${ours} until the next deploy or undo` });
    }
  };
  await allDone(plan.tasks.map(leave));
}
