import { sameJson } from '../../base/equality.js';
import { valueAt, withValue } from '../../base/json.js';
import type { Client } from '../../kube/client.js';
import { hasCode } from '../../kube/errors.js';
import { backoff, isBadObject, pause } from '../../kube/http/retry.js';
import { isJobType, nameOf } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import { MOST_CONFLICTS, resourceVersionPrecondition } from '../../kube/patch-with-retry.js';
import { patchBetween, userContentOf } from '../../release/content.js';
import type { Readers } from '../../release/journal/format.js';
import { isRejection } from '../../rollout/edit.js';
import { isIdle, jobResult } from '../plan/jobs.js';
import { projectApply } from './projection.js';
import { isAboutFixedField, Refusal, type Refused, refusalOf } from './refusal.js';
import { takeOver } from './takeover.js';

/** An object as it is to be applied. */
export interface DesiredState extends Refused {
  /** Fields that the object leaves out and that must keep their live values, even where they were ours. */
  keptFields: string[][];
  /** A Job that runs again though it has succeeded and has not changed. */
  rerun?: boolean;
  /** Made for a step, and gone when the deploy ends. */
  temporary?: boolean;
  /** For configuration whose data changes. */
  readers?: Readers | undefined;
}

/** What applying an intent would do, by the API server's word. */
export interface Preview {
  desired: DesiredState;
  live: Unstructured | undefined;
  after: Unstructured;
  action: 'created' | 'configured' | 'replaced' | 'unchanged';
}

export function withPreconditions(object: Unstructured, live: Unstructured | undefined): Unstructured {
  return {
    ...object,
    metadata: { ...object.metadata, uid: live?.metadata.uid, resourceVersion: live?.metadata.resourceVersion },
  };
}

async function tryApply(
  client: Client,
  intent: DesiredState,
  live: Unstructured | undefined,
  fieldManager: string,
): Promise<Unstructured> {
  const { address, object, keptFields } = intent;
  const options = { fieldManager, dryRun: true };
  const apply = client.patch<Unstructured>(address, { type: 'apply', body: withPreconditions(object, live) }, options);
  const ownership = live && takeOver(live, object, fieldManager, keptFields);
  if (!live || !ownership?.isPending) return apply;
  // Before the takeover the merge may be invalid, as with two kinds of one probe. Only faults of the file count here.
  const merged = await apply.catch((error: unknown) => {
    if (isRejection(error) && !isBadObject(error) && !hasCode(error, 400, 409)) return undefined;
    throw error;
  });
  const base = withValue(merged ?? live, ['metadata', 'managedFields'], live.metadata.managedFields);
  const kept = keptFields.reduce(
    (target, path) => {
      const steps = path.map((step) => step.slice(2));
      return withValue(target, steps, valueAt(live, ...steps));
    },
    projectApply(base, object, ownership),
  );
  const guard = resourceVersionPrecondition(live.metadata.resourceVersion);
  return client.patch<Unstructured>(address, { type: 'json', body: [...patchBetween(live, kept), guard] }, options);
}

/** The name is taken until the old Job is deleted, so the new one is tried under another. */
async function tryReplace(
  client: Client,
  intent: DesiredState,
  live: Unstructured,
  fieldManager: string,
): Promise<Preview> {
  const name = `${intent.address.name.slice(0, 50)}-dry-run`;
  const body = withValue(intent.object, ['metadata', 'name'], name);
  await client.patch({ ...intent.address, name }, { type: 'apply', body }, { fieldManager, dryRun: true });
  return { desired, live, after: intent.object, action: 'replaced' };
}

async function previewOnce(
  client: Client,
  intent: DesiredState,
  live: Unstructured | undefined,
  fieldManager: string,
): Promise<Preview> {
  if (live?.metadata.deletionTimestamp) {
    throw new Refusal(
      `${intent.manifest.locate('')}: ${nameOf(intent.address)} is being deleted; deploy again when it is gone`,
      intent.address,
    );
  }
  const ending = jobResult(live);
  if (live && (ending === 'Failed' || (ending && intent.rerun))) return tryReplace(client, intent, live, fieldManager);
  try {
    const after = await tryApply(client, intent, live, fieldManager);
    const action = !live ? 'created' : sameJson(userContentOf(live), userContentOf(after)) ? 'unchanged' : 'configured';
    return { desired, live, after, action };
  } catch (error) {
    const isReplaceable =
      live && isJobType(live) && isAboutFixedField(error) && (ending || (await isIdle(client, live)));
    if (isReplaceable) return tryReplace(client, intent, live, fieldManager);
    throw error;
  }
}

/** Has the API server check an intent against one version of the live object. A no rejects with a `Refusal`. */
export async function preview(
  client: Client,
  intent: DesiredState,
  known: Unstructured | undefined,
  fieldManager: string,
): Promise<Preview> {
  let live = known;
  for (let conflicts = 0; ; conflicts++) {
    try {
      return await previewOnce(client, intent, live, fieldManager);
    } catch (error) {
      if (!hasCode(error, 409)) throw isRejection(error) ? refusalOf(intent, live, error, client.redactor) : error;
      if (conflicts >= MOST_CONFLICTS) throw error;
    }
    if (conflicts > 1) await pause(backoff(conflicts - 2), client.signal);
    live = await client.get<Unstructured>(intent.address);
  }
}
