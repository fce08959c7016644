import { allDone } from '../kube/all-done.js';
import { valueAt, withValue } from '../kube/json-path.js';
import type { Unstructured } from '../kube/objects.js';
import { OWN_MANAGER } from '../rollout/field-sets.js';
import type { Run } from '../rollout/run.js';
import type { Applier } from './apply.js';
import { changesTemplate } from './content.js';
import { nameOf } from './identity.js';
import type { Plan, Task } from './plan.js';
import { PARTITION } from './steps.js';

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
      await client.patch(address, { type: 'merge', body }, { fieldManager: OWN_MANAGER });
    } else {
      emit({ type: 'warning', message: `${nameOf(address)} stays at partition ${ours} until the next deploy or undo` });
    }
  };
  await allDone(plan.tasks.map(leave));
}
