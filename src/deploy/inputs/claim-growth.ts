import { allDone } from '../../base/all-done.js';
import type { Json } from '../../base/json.js';
import { valueAt, withValue } from '../../base/json.js';
import type { Client } from '../../kube/client.js';
import { messageOf } from '../../kube/errors.js';
import { isRejection } from '../../kube/http/retry.js';
import { keyOf, nameOf } from '../../kube/identity.js';
import { UPDATE_MANAGER } from '../../kube/managed-fields.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Address } from '../../kube/resources.js';
import { KNOWN } from '../../kube/resources.js';
import { patchBetween, snapshotOf } from '../../release/content.js';
import { listAt, textAt } from '../../verdict/health/conditions.js';
import { CLAIM_SIZE, isLarger, ordinalsOf } from '../plan/claims.js';
import type { ClaimGrowth, DryRuns } from '../plan/plan.js';
import type { ObjectPatch, PlanInputs } from '../plan/types.js';

async function growthOf(
  client: Client,
  address: Address,
  size: Json | undefined,
): Promise<ObjectPatch | string | undefined> {
  const live = await client.get<Unstructured>(address);
  if (!live || !isLarger(size, valueAt(live, ...CLAIM_SIZE))) return undefined;
  const edit = (claim: Unstructured) => patchBetween(claim, withValue(claim, CLAIM_SIZE, size));
  try {
    const options = { fieldManager: UPDATE_MANAGER, dryRun: true };
    const after = await client.patch<Unstructured>(address, { type: 'json', body: edit(live) }, options);
    return {
      address,
      edit,
      entry: {
        address,
        before: snapshotOf(live),
        after: snapshotOf(after),
        fieldManager: UPDATE_MANAGER,
        confirmed: false,
      },
    };
  } catch (error) {
    if (isRejection(error)) return `${nameOf(address)} keeps its size: ${messageOf(error)}`;
    throw error;
  }
}

/** By a StatefulSet's key: for each claim that its new template would make larger, the write, or why its class forbids it. */
export async function readClaimGrowth(
  client: Client,
  { unfinished }: PlanInputs,
  dryRuns: DryRuns,
): Promise<ClaimGrowth> {
  const wasReplaced = new Set(unfinished.filter(({ replaced }) => replaced).map(({ address }) => keyOf(address)));
  const found = [...dryRuns].flatMap(([key, { desired, answer }]) => {
    if (answer instanceof Error || !answer || (answer.action !== 'replaced' && !wasReplaced.has(key))) return [];
    const { namespace, name } = desired.address;
    const { first, end } = ordinalsOf(answer.live ?? answer.after);
    const claims = listAt(desired.object, 'spec', 'volumeClaimTemplates').flatMap((template) =>
      Array.from({ length: end - first }, (_, i) => {
        const address = {
          resource: KNOWN.PersistentVolumeClaim,
          namespace,
          name: `${textAt(template, 'metadata', 'name')}-${name}-${first + i}`,
        };
        return growthOf(client, address, valueAt(template, ...CLAIM_SIZE));
      }),
    );
    return [allDone(claims).then((all) => [key, all.filter((one) => one !== undefined)] as const)];
  });
  return new Map(await allDone(found));
}
