import { allDone } from '../../base/all-done.js';
import { withEntries } from '../../base/collections.js';
import { withValue } from '../../base/json.js';
import type { Client } from '../../kube/client.js';
import type { ApiError } from '../../kube/errors.js';
import { hasCode, isNamespaceEnding } from '../../kube/errors.js';
import { keyOf } from '../../kube/identity.js';
import type { LeaseLock } from '../../kube/lease.js';
import { UPDATE_MANAGER } from '../../kube/managed-fields.js';
import type { Unstructured } from '../../kube/objects.js';
import { readObjects } from '../../kube/read-objects.js';
import type { Collection } from '../../kube/resources.js';
import { KNOWN } from '../../kube/resources.js';
import { noteOn, putNote } from '../../locks/steering.js';
import { lockingUpgradeOf, refuseIfUpgrading } from '../../locks/upgrade-lock.js';
import { leaseNameOf } from '../../release/release.js';
import { observeRollouts } from '../../rollout/follow/follow.js';
import { snapshot } from '../../rollout/follow/snapshot.js';
import type { Run } from '../../rollout/run.js';
import { dryRun } from '../apply/dry-run.js';
import { runChecks } from '../checks/run.js';
import { workloadsOf } from '../plan/stages.js';
import type { Plan } from '../plan/types.js';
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
    case 'read': {
      const found = await readObjects(client, action.addresses, action.isOptional);
      const all = action.addresses.map(keyOf).map((key) => [key, found.get(key)] as const);
      return { ...known, objects: withEntries(known.objects, all) };
    }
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
      return { ...known, checks: await runChecks(run, action.checks, scope, action.isGate) };
    }
    case 'show-step': {
      const step = client.redactor.deep(action.step, new Set(['state', 'result', 'holdUntil']));
      const seen = lease && (await putNote(client, leaseNameOf(plan.release), lease.identity, 'step', step));
      await lease?.confirmNow(seen);
      // The next wave counts its steps from 1 again.
      if (lease && !step && noteOn(seen, 'promote')?.full === false)
        await putNote(client, leaseNameOf(plan.release), lease.identity, 'promote', null);
      return {
        ...known,
        steering: { isPaused: noteOn(seen, 'pause') !== undefined, promotion: noteOn(seen, 'promote') },
      };
    }
    case 'await':
      return { ...known, unmet: await awaitCondition(run, action.condition) };
    case 'sleep':
      await client.clock.sleep(action.milliseconds, client.signal);
      return NO_ANSWERS;
    case 'confirm-lease':
      await lease?.confirmNow();
      return { ...known, isLeaseHeld: true };
    case 'check-namespace':
      return { ...known, isNamespaceDeleted: await isNamespaceDeleted(client, plan.release.namespace) };
  }
}
