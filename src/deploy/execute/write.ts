import type { JsonPatch, Patch, WriteOptions } from '../../kube/client.js';
import { ApiError, hasCode, UnreachableError } from '../../kube/errors.js';
import { backoff, isRejection } from '../../kube/http/retry.js';
import { nameOf } from '../../kube/identity.js';
import { UPDATE_MANAGER } from '../../kube/managed-fields.js';
import type { Unstructured } from '../../kube/objects.js';
import { MOST_CONFLICTS, resourceVersionPrecondition } from '../../kube/patch-with-retry.js';
import type { Address } from '../../kube/resources.js';
import type { Run } from '../../rollout/run.js';
import { isJobType } from '../../rollout/workloads.js';
import { bodyFor, withKeptFields, withPreconditions } from '../apply/dry-run.js';
import { Refusal, refusalOf } from '../apply/refusal.js';
import type { Write, WriteResult } from '../step/types.js';
import { awaitCondition } from './await.js';
import { deleteForSuccessor, deleteObject } from './delete.js';

type Apply = Extract<Write, { type: 'apply' }>;

function guarded(patch: JsonPatch, { metadata }: Unstructured): Patch {
  return { type: 'json', body: [...patch, resourceVersionPrecondition(metadata.resourceVersion)] };
}

async function makeWay(run: Run, address: Address, live: Unstructured, successor: Unstructured): Promise<void> {
  const isDeleted = await deleteForSuccessor(run.client, address, live, successor);
  if (!isDeleted && !isJobType(live)) throw new ApiError(409, { message: `${nameOf(address)} has changed meanwhile` });
  const [lingering] = await awaitCondition(run, { type: 'deleted', addresses: [address] });
  if (lingering)
    throw new Refusal(`the old ${nameOf(address)} is still being deleted, so the new one cannot start`, address);
}

async function apply(
  run: Run,
  { address, desired, preview: { live, action }, preparation }: Apply,
  fieldManager: string,
): Promise<Unstructured> {
  const { client } = run;
  const onto = (base?: Unstructured) =>
    client.patch<Unstructured>(
      address,
      { type: 'apply', body: withPreconditions(bodyFor(desired, base), base) },
      { fieldManager },
    );
  if (!live) return onto();
  if (action !== 'replaced') {
    if (preparation.length === 0) return onto(live);
    return onto(
      await client.patch<Unstructured>(address, guarded(preparation, live), { fieldManager: UPDATE_MANAGER }),
    );
  }
  const successor = withKeptFields(desired.object, desired, live);
  await makeWay(run, address, live, successor);
  return client.patch<Unstructured>(
    address,
    { type: 'apply', body: withPreconditions(successor, undefined) },
    { fieldManager },
  );
}

async function send(run: Run, write: Write, { fieldManager, dryRun }: WriteOptions): Promise<WriteResult> {
  const { client } = run;
  const { address } = write;
  const options = { fieldManager: UPDATE_MANAGER, dryRun };
  const collection = { resource: address.resource, namespace: address.namespace };
  switch (write.type) {
    case 'apply':
      return { status: 'done', object: await apply(run, write, fieldManager) };
    case 'patch':
      return {
        status: 'done',
        object: await client.patch<Unstructured>(address, guarded(write.patch, write.live), options),
      };
    case 'create':
      return { status: 'done', object: await client.create(collection, write.object, options) };
    case 'replace':
      if (dryRun) return { status: 'done', object: write.object };
      await makeWay(run, address, write.live, write.object);
      return { status: 'done', object: await client.create(collection, write.object, options) };
    case 'delete':
      return dryRun || (await deleteObject(client, address, write.live, write.isPinned))
        ? { status: 'done', object: undefined }
        : { status: 'conflict' };
  }
}

/** Sends one write, and never rejects. `conflicts` is how many it has met before. */
export async function executeWrite(
  run: Run,
  write: Write,
  conflicts: number,
  options: WriteOptions,
): Promise<WriteResult> {
  const { client } = run;
  try {
    if (conflicts > MOST_CONFLICTS)
      throw new UnreachableError(
        `something else keeps changing ${write.address.name}, so no write gets through`,
        false,
      );
    if (conflicts > 2) await client.clock.sleep(backoff(conflicts - 3), client.signal);
    return await send(run, write, options);
  } catch (error) {
    if (hasCode(error, 409) || (write.type === 'patch' && hasCode(error, 404))) return { status: 'conflict' };
    if (write.type === 'apply' && isRejection(error))
      return { status: 'refused', error: refusalOf(write.desired, write.preview.live, error, client.redactor) };
    if (error instanceof Refusal || isRejection(error) || hasCode(error, 403)) return { status: 'refused', error };
    return { status: 'error', error };
  }
}
