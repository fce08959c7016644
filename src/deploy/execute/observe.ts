import { allDone } from '../../base/all-done.js';
import { groupBy, withEntries } from '../../base/collections.js';
import { withValue } from '../../base/json.js';
import type { Client } from '../../kube/client.js';
import type { ApiError } from '../../kube/errors.js';
import { hasCode, isNamespaceEnding } from '../../kube/errors.js';
import { keyOf } from '../../kube/identity.js';
import type { LeaseLock } from '../../kube/lease.js';
import { UPDATE_MANAGER } from '../../kube/managed-fields.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Address, Collection } from '../../kube/resources.js';
import { KNOWN } from '../../kube/resources.js';
import { lockingUpgradeOf, refuseIfUpgrading } from '../../locks/upgrade-lock.js';
import { observeRollouts } from '../../rollout/follow/follow.js';
import { snapshot } from '../../rollout/follow/snapshot.js';
import type { Run } from '../../rollout/run.js';
import { dryRun } from '../apply/dry-run.js';
import { runChecks } from '../checks/run.js';
import { workloadsOf } from '../plan/stages.js';
import type { LiveObjects, Plan } from '../plan/types.js';
import { listKey, NO_ANSWERS } from '../step/reads.js';
import type { Action, ReadResults } from '../step/types.js';
import { awaitCondition } from './await.js';

/** Few may read a Namespace, but whoever deploys may try to create a Lease, and is told if the namespace is going or gone. */
async function isNamespaceDeleted(client: Client, namespace: string): Promise<boolean> {
  const lease = { apiVersion: KNOWN.Lease.apiVersion, kind: 'Lease', metadata: { generateName: 'rollwright-' } };
  return client
    .with({ retryTimeout: 0 })
    .create({ resource: KNOWN.Lease, namespace }, lease, { fieldManager: UPDATE_MANAGER, dryRun: true })
    .then(
      () => false,
      (error: unknown) =>
        isNamespaceEnding(error) || (hasCode(error, 404) && error.status.details?.kind === 'namespaces'),
    );
}

function orForbidden(error: unknown): ApiError {
  if (hasCode(error, 403)) return error;
  throw error;
}

/** From this many objects of a kind in a namespace, one list is cheaper than a request for each. */
const FEWEST_TO_LIST = 10;

/** By name. None where the kind cannot be listed. */
async function listAmong(client: Client, group: readonly Address[]): Promise<Map<string, Unstructured> | undefined> {
  const [first] = group;
  if (!first) return undefined;
  const names = new Set(group.map(({ name }) => name));
  const trim = (object: Unstructured) =>
    names.has(object.metadata.name)
      ? object
      : { apiVersion: object.apiVersion, kind: object.kind, metadata: { name: object.metadata.name } };
  try {
    const { items } = await client.list({ resource: first.resource, namespace: first.namespace }, trim);
    return new Map(items.map((object) => [object.metadata.name, object]));
  } catch (error) {
    if (hasCode(error, 403, 404, 405)) return undefined;
    throw error;
  }
}

export async function readObjects(
  client: Client,
  addresses: readonly Address[],
  isOptional = false,
): Promise<LiveObjects> {
  const read = async (address: Address) => {
    const found = await client
      .get<Unstructured>(address)
      .catch((error: unknown) => (isOptional ? void orForbidden(error) : Promise.reject(error)));
    return [keyOf(address), found] as const;
  };
  const readGroup = async (group: Address[]) => {
    const listed = group.length >= FEWEST_TO_LIST ? await listAmong(client, group) : undefined;
    return listed
      ? group.map((address) => [keyOf(address), listed.get(address.name)] as const)
      : allDone(group.map(read));
  };
  const groups = groupBy(addresses, (address) => `${address.resource.apiVersion}/${listKey(address)}`);
  return new Map((await allDone([...groups.values()].map(readGroup))).flat());
}

export async function listCollections(
  client: Client,
  collections: readonly Collection[],
): Promise<ReadResults['lists']> {
  const trim = (object: Unstructured) => withValue(object, ['metadata', 'managedFields'], undefined);
  const list = async (collection: Collection) =>
    [listKey(collection), await client.list(collection, trim).then(({ items }) => items, orForbidden)] as const;
  return new Map(await allDone(collections.map(list)));
}

/** Carries out an action that changes nothing, and adds what it finds to the answers. */
export async function observe(
  run: Run,
  action: Exclude<Action, { type: 'write' }>,
  known: ReadResults,
  { plan, lease }: { plan: Plan; lease?: LeaseLock | undefined },
): Promise<ReadResults> {
  const { client } = run;
  switch (action.type) {
    case 'read':
      return {
        ...known,
        objects: withEntries(known.objects, await readObjects(client, action.addresses, action.isOptional)),
      };
    case 'list':
      return { ...known, lists: withEntries(known.lists, await listCollections(client, action.collections)) };
    case 'read-revisions': {
      const observations = await snapshot(run, action.workloads, { pods: action.pods });
      return {
        ...known,
        revisions: withEntries(
          known.revisions,
          observations.map((one) => [one.workload.metadata?.uid, one]),
        ),
      };
    }
    case 'dry-run': {
      // An upgrade may have started where this deploy could not lock it out.
      const marked = action.objects.filter(({ live }) => lockingUpgradeOf(live)).map(({ desired }) => desired.address);
      await refuseIfUpgrading(client, marked);
      const tries = action.objects.map(
        async ({ desired, live }) => [desired, await dryRun(client, desired, live, plan.options.fieldManager)] as const,
      );
      return { ...known, previews: withEntries(known.previews, await allDone(tries)) };
    }
    case 'judge':
      return { ...known, tracks: await observeRollouts(run, action.targets, action.options) };
    case 'check': {
      const scope = { release: plan.release, workloads: workloadsOf(plan.objects) };
      return { ...known, check: { failure: await runChecks(run, action.checks, scope) } };
    }
    case 'await':
      return { ...known, unmet: await awaitCondition(run, action.condition) };
    case 'sleep':
      await client.clock.sleep(action.milliseconds, client.signal);
      return NO_ANSWERS;
    case 'confirm-lease':
      await lease?.confirm();
      return { ...known, isLeaseHeld: true };
    case 'check-namespace':
      return { ...known, isNamespaceDeleted: await isNamespaceDeleted(client, plan.release.namespace) };
  }
}
