import { randomBytes } from 'node:crypto';
import type { Pod } from 'kubernetes-types/core/v1.js';
import { allDone } from '../../base/all-done.js';
import { uniqueBy, withEntries } from '../../base/collections.js';
import type { Client } from '../../kube/client.js';
import { keyOf, nameOf } from '../../kube/identity.js';
import type { LiveObjects } from '../../kube/read-objects.js';
import { readObjects } from '../../kube/read-objects.js';
import type { Address } from '../../kube/resources.js';
import { isPathSegment, KNOWN } from '../../kube/resources.js';
import { differences } from '../../release/drift/differences.js';
import type { Shipped } from '../../release/drift/shipped.js';
import { readShipped, shippedBy } from '../../release/drift/shipped.js';
import type { JournalBody, JournalEntry } from '../../release/journal/format.js';
import { isUnfinished } from '../../release/journal/journal.js';
import { belongsTo } from '../../release/ownership.js';
import type { Release } from '../../release/release.js';
import { encodedValuesOf, redactEntries } from '../../release/secrets.js';
import type { StoredRelease } from '../../release/stored.js';
import { bodyFromHelm, currentPoint } from '../../release/stored.js';
import { configurationAddresses, isConfiguration } from '../../rollout/pod-spec.js';
import { isWorkloadType, templateOf } from '../../rollout/workloads.js';
import { dryRun } from '../apply/dry-run.js';
import { isSettled } from '../apply/three-way.js';
import { routerOf, withRoutesWhole } from '../canary/traffic/routers.js';
import { listCollections } from '../execute/observe.js';
import { isScalable } from '../plan/autoscalers.js';
import { podCollections } from '../plan/config-consumers.js';
import { endpointCollections } from '../plan/endpoints.js';
import type { DryRuns } from '../plan/plan.js';
import { changedConfiguration, nextDryRuns, planDeploy } from '../plan/plan.js';
import { isFromOwnWebhook } from '../plan/prerequisites.js';
import type {
  DeployPlan,
  DesiredState,
  FileObject,
  LiveObject,
  PlanInputs,
  PlanOptions,
  RouteInputs,
  Shipment,
} from '../plan/types.js';
import { listed, listKey } from '../step/reads.js';
import { readClaimGrowth } from './claim-growth.js';
import { readOutdatedPods } from './outdated-pods.js';

/** Has the values of the files' Secrets redacted, but not what is also a name or an image there. */
export function redactFiles({ redactor }: Client, files: readonly FileObject[]): void {
  const images = files.flatMap(
    ({ object }) => JSON.stringify(templateOf(object) ?? {}).match(/"image":"[^"]*"/g) ?? [],
  );
  redactor.allow([...files.map(({ address }) => `${address.namespace} ${nameOf(address)}`), ...images]);
  redactor.add(encodedValuesOf(files.map(({ object }) => object)));
}

export function readLive(client: Client, files: readonly FileObject[]): Promise<LiveObjects> {
  return readObjects(
    client,
    files.filter(({ isServed }) => isServed).map(({ address }) => address),
  );
}

/** A check or a refusal may quote a Secret that the pods read and the files do not hold. */
async function redactSecretsReadBy(client: Client, files: readonly FileObject[]): Promise<void> {
  const held = new Set(files.map(({ address }) => keyOf(address)));
  const addresses = files
    .flatMap(({ object }) => configurationAddresses(object))
    .filter((address) => address.resource === KNOWN.Secret && isPathSegment(address.name) && !held.has(keyOf(address)));
  client.redactor.add(encodedValuesOf([...(await readObjects(client, uniqueBy(addresses, keyOf), true)).values()]));
}

/** An object that another release has taken since is no longer ours to prune. */
async function readDropped(
  client: Client,
  release: Release,
  { files, keep = [] }: Shipment,
  { inventory, unfinished }: Pick<JournalBody, 'inventory'> & Pick<PlanInputs, 'unfinished'>,
): Promise<LiveObject[]> {
  const held = new Set([...files.map(({ address }) => keyOf(address)), ...keep]);
  // An undo that was cut short may have made again what the deploy had pruned, and struck from its inventory.
  const pruned = unfinished.filter(({ after }) => after === null);
  const addresses = uniqueBy(
    [...inventory, ...pruned].map(({ address }) => address),
    keyOf,
  ).filter((address) => !held.has(keyOf(address)));
  const found = await readObjects(client, addresses);
  return addresses.flatMap((address) => {
    const live = found.get(keyOf(address));
    return live && !live.metadata.deletionTimestamp && belongsTo(live, release) ? [{ address, live }] : [];
  });
}

async function readAutoscalers(client: Client, live: LiveObjects): Promise<PlanInputs['autoscalers']> {
  const namespaces = new Set([...live.values()].filter(isScalable).map(({ metadata }) => metadata.namespace));
  const collections = [...namespaces].map((namespace) => ({ resource: KNOWN.HorizontalPodAutoscaler, namespace }));
  const lists = await listCollections(client, collections);
  return new Map(
    collections.map((collection) => {
      const found = listed({ lists }, [collection]);
      return [collection.namespace, found instanceof Error ? undefined : found];
    }),
  );
}

async function readRoute(client: Client, address: Address, unfinished: readonly JournalEntry[]): Promise<RouteInputs> {
  const live = withRoutesWhole(await readObjects(client, [address]), unfinished).get(keyOf(address));
  const names = live ? routerOf(address).servicesOf(live).filter(isPathSegment) : [];
  const services = await readObjects(
    client,
    names.map((name) => ({ resource: KNOWN.Service, namespace: address.namespace, name })),
  );
  const { items: pods } = await client.list<Pod>(
    { resource: KNOWN.Pod, namespace: address.namespace },
    ({ metadata, status }) => ({
      metadata: { labels: metadata?.labels },
      status: { phase: status?.phase },
    }),
  );
  return { address, live, pods, services: [...services.values()].filter((service) => service !== undefined) };
}

export async function readInputs(
  client: Client,
  stored: StoredRelease,
  shipment: Shipment,
  options: PlanOptions,
): Promise<PlanInputs> {
  const { release, journal } = stored;
  const { files } = shipment;
  const point = currentPoint(stored);
  const [found, body, overtaken] = await Promise.all([
    readLive(client, files),
    point ? journal.read(point, isUnfinished(point) ? 'whole' : 'readable') : bodyFromHelm(client, stored),
    journal.entriesOf([journal.overtaken ?? []].flat(), 'readable'),
    redactSecretsReadBy(client, files),
  ]);
  const previous = point && { point, body };
  const isInFlux = point ? isUnfinished(point) : stored.latest?.info.status !== 'deployed';
  // A deploy that stopped at a step may have left the copies that a StatefulSet reads.
  const copies = point?.state === 'complete' ? [] : body.entries.filter(({ address }) => isConfiguration(address));
  const unfinished = point && isInFlux ? body.entries : [...overtaken, ...copies].filter(({ temporary }) => temporary);
  const live = withRoutesWhole(found, unfinished);
  const lastOnly = shippedBy(isInFlux, body);
  // The earlier revisions are worth reading only where their writes can tell drift from the API server's own spelling.
  const isInDoubt = ({ address, object, fieldManager, applied }: Shipped) => {
    const found = live.get(keyOf(address));
    return (
      !applied &&
      found &&
      isWorkloadType(found) &&
      differences(object, found, fieldManager).some(({ isOurs }) => isOurs)
    );
  };
  const shipped =
    point && (!body.files || [...lastOnly.values()].some(isInDoubt))
      ? await readShipped(client, journal, point)
      : lastOnly;
  client.redactor.add(encodedValuesOf([...live.values(), ...[...shipped.values()].map(({ object }) => object)]));
  redactEntries(client.redactor, body.entries);
  const [dropped, autoscalers, outdatedPods, route] = await Promise.all([
    readDropped(client, release, shipment, { inventory: body.inventory, unfinished }),
    readAutoscalers(client, live),
    readOutdatedPods(client, { files, live, shipped }),
    options.route && readRoute(client, { ...options.route, namespace: release.namespace }, unfinished),
  ]);
  const lastFiles = new Map(
    body.files?.map(({ address, object, last = object }) => [keyOf(address), last ?? undefined]),
  );
  return {
    ...{ ...shipment, release, options, live, previous, unfinished, lastFiles, shipped, outdatedPods },
    ...{ nextRevision: journal.nextRevision, dropped, autoscalers, route, nonce: newNonce() },
  };
}

export function newNonce(): string {
  return randomBytes(8).toString('hex');
}

/** Asks the API server what the planner needs to know, and then the planner. Nothing is changed. */
export async function makePlan(client: Client, inputs: PlanInputs): Promise<DeployPlan> {
  const answerFor = async (file: FileObject, desired: DesiredState) => {
    if (!file.isServed) return undefined;
    const live = inputs.live.get(keyOf(file.address));
    if (live && isSettled(desired, live, inputs.options.fieldManager))
      return { live, after: live, action: 'unchanged' } as const;
    return dryRun(client, desired, live, inputs.options.fieldManager).catch((error: unknown) =>
      isFromOwnWebhook(error, inputs.files) ? error : Promise.reject(error),
    );
  };
  let dryRuns: DryRuns = new Map();
  for (let due = nextDryRuns(inputs, dryRuns); due.length > 0; due = nextDryRuns(inputs, dryRuns)) {
    const tries = due.map(
      async ({ file, desired }) => [keyOf(file.address), { desired, answer: await answerFor(file, desired) }] as const,
    );
    dryRuns = withEntries(dryRuns, await allDone(tries));
  }
  const changed = changedConfiguration(inputs, dryRuns).map(({ address }) => address);
  const collections = uniqueBy([...podCollections(changed), ...endpointCollections(inputs)], listKey);
  const pods = listed({ lists: await listCollections(client, collections) }, collections);
  return planDeploy(
    inputs,
    dryRuns,
    pods instanceof Error ? undefined : (pods as Pod[]),
    await readClaimGrowth(client, inputs, dryRuns),
  );
}
