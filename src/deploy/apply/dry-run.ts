import type { Job } from 'kubernetes-types/batch/v1.js';
import type { Pod, Service } from 'kubernetes-types/core/v1.js';
import { sameJson } from '../../base/equality.js';
import { valueAt, withValue } from '../../base/json.js';
import type { Client } from '../../kube/client.js';
import { hasCode } from '../../kube/errors.js';
import { backoff, isBadObject, isRejection } from '../../kube/http/retry.js';
import { groupKind, nameOf } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import { MOST_CONFLICTS, resourceVersionPrecondition } from '../../kube/patch-with-retry.js';
import { KNOWN } from '../../kube/resources.js';
import { coveringSelector } from '../../kube/selectors.js';
import { patchBetween, userContentOf } from '../../release/content.js';
import { isJobType } from '../../rollout/workloads.js';
import { isControlledBy } from '../../verdict/ownership.js';
import { containersOf } from '../../verdict/pods/pod.js';
import { replacementRule } from '../plan/jobs.js';
import type { DesiredState, Preview } from '../plan/types.js';
import { isAboutImmutableField, Refusal, refusalOf } from './refusal.js';
import { simulateApply } from './simulate.js';
import { hasOlderVersions, takeOver } from './takeover.js';

export function withPreconditions(object: Unstructured, live: Unstructured | undefined): Unstructured {
  return {
    ...object,
    metadata: { ...object.metadata, uid: live?.metadata.uid, resourceVersion: live?.metadata.resourceVersion },
  };
}

/** What to apply to this version of the live object. */
export function bodyFor({ object, filledKeys = [] }: DesiredState, live: Unstructured | undefined): Unstructured {
  const filled = (body: Unstructured, key: string) =>
    withValue(body, ['data', key], valueAt(live, 'data', key) ?? valueAt(body, 'data', key));
  return filledKeys.reduce(filled, object);
}

export function withKeptFields(object: Unstructured, { keptFields }: DesiredState, live: Unstructured): Unstructured {
  return keptFields.reduce((target, path) => {
    const steps = path.map((step) => step.slice(2));
    return withValue(target, steps, valueAt(live, ...steps));
  }, object);
}

async function tryApply(
  client: Client,
  desired: DesiredState,
  live: Unstructured | undefined,
  fieldManager: string,
): Promise<Unstructured> {
  const { address } = desired;
  const object = bodyFor(desired, live);
  const options = { fieldManager, dryRun: true };
  const apply = () =>
    client.patch<Unstructured>(address, { type: 'apply', body: withPreconditions(object, live) }, options);
  const ownership = live && takeOver(live, desired, fieldManager);
  if (!live || !ownership?.isPending) return apply();

  // Before the takeover the merge may be invalid, as with two kinds of one probe. Only faults of the file count here.
  const merged = hasOlderVersions(live, object)
    ? undefined
    : await apply().catch((error: unknown) => {
        if (isRejection(error) && !isBadObject(error) && !hasCode(error, 400, 409)) return undefined;
        throw error;
      });
  const base = withValue(merged ?? live, ['metadata', 'managedFields'], live.metadata.managedFields);
  const kept = withKeptFields(simulateApply(base, object, ownership), desired, live);
  const guard = resourceVersionPrecondition(live.metadata.resourceVersion);
  return client.patch<Unstructured>(address, { type: 'json', body: [...patchBetween(live, kept), guard] }, options);
}

/** A Job whose pods cannot start never finishes, and no work is cut short by replacing it. */
async function isIdle(client: Client, job: Unstructured): Promise<boolean> {
  const { items } = await client.list<Pod>({
    resource: KNOWN.Pod,
    namespace: job.metadata.namespace,
    labelSelector: coveringSelector([(job as Job).spec?.selector]),
  });
  const containers = items.filter((pod) => isControlledBy(pod, job as Job)).flatMap(containersOf);
  return !containers.some(({ status }) => status.state?.running);
}

function withoutNodePorts(object: Unstructured): Unstructured {
  if (groupKind(object) !== '/Service') return object;
  return withValue(
    object,
    ['spec', 'ports'],
    (object as Service).spec?.ports?.map((port) => ({ ...port, nodePort: undefined })),
  );
}

/** The name is taken until the old object is deleted, so the new one is tried under another. */
async function tryReplace(
  client: Client,
  desired: DesiredState,
  live: Unstructured,
  fieldManager: string,
): Promise<Preview> {
  const name = `${desired.address.name.slice(0, 50)}-dry-run`;
  const object = withKeptFields(desired.object, desired, live);
  const body = withValue(withoutNodePorts(object), ['metadata', 'name'], name);
  const tried = await client.patch<Unstructured>(
    { ...desired.address, name },
    { type: 'apply', body },
    { fieldManager, dryRun: true },
  );
  // A Job's name goes into its labels, and a Service was not tried whole.
  const after =
    isJobType(object) || groupKind(object) === '/Service'
      ? object
      : withValue(tried, ['metadata', 'name'], desired.address.name);
  return { live, after, action: 'replaced' };
}

async function tryOnce(
  client: Client,
  desired: DesiredState,
  live: Unstructured | undefined,
  fieldManager: string,
): Promise<Preview> {
  const rule = live ? replacementRule(desired, live) : 'never';
  if (live && rule === 'always') return tryReplace(client, desired, live, fieldManager);
  try {
    const after = await tryApply(client, desired, live, fieldManager);
    const action = !live ? 'created' : sameJson(userContentOf(live), userContentOf(after)) ? 'unchanged' : 'configured';
    return { live, after, action };
  } catch (error) {
    // The server allocates before it validates, so a port that this deploy frees would hide the Service's other faults.
    if (hasCode(error, 422) && error.message.includes('port is already allocated'))
      await tryApply(client, { ...desired, object: withoutNodePorts(desired.object) }, live, fieldManager);
    if (!live || rule === 'never' || !isAboutImmutableField(error)) throw error;
    if (rule === 'if-idle' && !(await isIdle(client, live))) throw error;
    return tryReplace(client, desired, live, fieldManager);
  }
}

/** Has the API server check a desired state against the live object, which is read again if `known` is out of date. */
export async function dryRun(
  client: Client,
  desired: DesiredState,
  known: Unstructured | undefined,
  fieldManager: string,
): Promise<Preview | Refusal> {
  const { address, manifest } = desired;
  let live = known;
  for (let conflicts = 0; ; conflicts++) {
    if (live?.metadata.deletionTimestamp)
      return new Refusal(
        `${manifest.locate('')}: ${nameOf(address)} is being deleted; deploy again when it is gone`,
        address,
      );
    try {
      return await tryOnce(client, desired, live, fieldManager);
    } catch (error) {
      if (!hasCode(error, 409) && isRejection(error)) return refusalOf(desired, live, error, client.redactor);
      if (!hasCode(error, 409) || conflicts >= MOST_CONFLICTS) throw error;
    }
    if (conflicts > 1) await client.clock.sleep(backoff(conflicts - 2), client.signal);
    live = await client.get<Unstructured>(address);
  }
}
