import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { ConfigMap, Service } from 'kubernetes-types/core/v1.js';
import { allDone } from '../../base/all-done.js';
import { withValue } from '../../base/json.js';
import { reference } from '../../base/wording.js';
import type { Client, JsonPatch } from '../../kube/client.js';
import { hasCode, InvalidError } from '../../kube/errors.js';
import { storable } from '../../kube/managed-fields.js';
import type { KubeObject, Unstructured } from '../../kube/objects.js';
import { patchWithRetry } from '../../kube/patch-with-retry.js';
import { KNOWN } from '../../kube/resources.js';
import { LOCKED_SERVICES, PART_LABEL, POD_NAME, SIDE_LABEL } from '../../locks/upgrade-objects.js';
import { snapshotOf } from '../../release/content.js';
import type { ClusterState } from '../cluster-state.js';
import type { Driver } from '../drivers/driver.js';
import { isLink, linkName, MADE_BY_ANNOTATION } from '../names.js';
import type { UpgradeRecord } from '../resource/record.js';
import { WRITER } from '../resource/upgrade.js';
import { discoveryOf } from './discovery.js';
import { greenManifestsOf, readConfigMaps, upgradedStatefulSet } from './manifests.js';

type Creatable = StatefulSet | Service | ConfigMap;

/** Creates an object, or finds that an earlier try did. One of that name that is not ours is never taken over. */
async function createOnce<T extends Creatable>(client: Client, cluster: ClusterState, object: T): Promise<T> {
  const { name = '' } = object.metadata ?? {};
  const collection = { resource: KNOWN[object.kind ?? 'ConfigMap'], namespace: cluster.namespace };
  const marked = withValue(object, ['metadata', 'annotations', MADE_BY_ANNOTATION], cluster.upgrade.metadata.uid);
  try {
    return await client.create(collection, withValue(marked, ['metadata', 'namespace'], cluster.namespace), WRITER);
  } catch (error) {
    const live = hasCode(error, 409) ? await client.get<T>({ ...collection, name }) : undefined;
    if (!live) throw error;
    if (cluster.isOurs(live)) return live;
    if (!isLink(live) || live.metadata?.deletionTimestamp)
      throw new InvalidError(`someone else has made a ${reference(object)}`);
    await client.delete({ ...collection, name }, { uid: live.metadata?.uid });
    return createOnce(client, cluster, object);
  }
}

/** For what holds no data and serves only the upgrade, and so may go with the Upgrade. */
function ownedByUpgrade(
  { upgrade: { apiVersion, kind, metadata } }: ClusterState,
  side: string,
  part: string,
): KubeObject['metadata'] {
  const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid ?? '' }];
  return { name: linkName(side), labels: { [SIDE_LABEL]: side, [PART_LABEL]: part }, ownerReferences };
}

/** It also shows users who may not read Upgrades which objects this one has locked. */
export function createLinkService(
  client: Client,
  cluster: ClusterState,
  { port = 0, leader = 0, services = [] }: Pick<UpgradeRecord, 'port' | 'leader' | 'services'>,
  side: string,
): Promise<Service> {
  const annotations = { [LOCKED_SERVICES]: services.map(({ name }) => name).join() };
  const spec = { publishNotReadyAddresses: true, selector: { [POD_NAME]: `${side}-${leader}` }, ports: [{ port }] };
  const metadata = { ...ownedByUpgrade(cluster, side, 'link'), annotations };
  return createOnce<Service>(client, cluster, { apiVersion: 'v1', kind: 'Service', metadata, spec });
}

function blueOf(cluster: ClusterState): StatefulSet {
  const blue = cluster.statefulSet('blue');
  if (blue) return blue;
  throw new InvalidError(`statefulset/${cluster.record.blue?.name} was deleted`);
}

/** Keeps blue's manifest past its deletion. A pod template can hold a password, so it has no place in the status. */
export async function saveBlueManifest(client: Client, cluster: ClusterState): Promise<void> {
  const data = { 'statefulset.json': JSON.stringify(snapshotOf(blueOf(cluster) as Unstructured)) };
  await createOnce(client, cluster, {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: ownedByUpgrade(cluster, cluster.record.green?.name ?? '', 'home'),
    data,
  });
}

/** What we own, the user's next server-side apply could not change. */
function disown({ metadata }: KubeObject): JsonPatch {
  const others = metadata?.managedFields?.filter(({ manager }) => manager !== WRITER.fieldManager);
  return [{ op: 'add', path: '/metadata/managedFields', value: storable(others ?? []) }];
}

/** Blue's successor under blue's own name, with the ConfigMaps and field managers that the user's files expect. */
async function createUnderOriginalName(client: Client, cluster: ClusterState, driver: Driver): Promise<void> {
  const { namespace, record, upgrade } = cluster;
  const saved = await client.get<ConfigMap>({
    resource: KNOWN.ConfigMap,
    namespace,
    name: linkName(record.blue?.name ?? ''),
  });
  if (!saved || !cluster.isOurs(saved))
    throw new InvalidError(`the saved manifest of statefulset/${record.green?.name} is gone`);
  const original: StatefulSet = JSON.parse(saved.data?.['statefulset.json'] ?? '{}');
  for (const { name, data } of upgrade.spec.configMaps ?? []) {
    const address = { resource: KNOWN.ConfigMap, namespace, name };
    const changed = await client.patch<ConfigMap>(address, { type: 'merge', body: { data } }, WRITER);
    await patchWithRetry(client, address, changed, disown, WRITER);
  }
  const name = record.green?.name ?? '';
  const created = await createOnce(
    client,
    cluster,
    withValue(upgradedStatefulSet(original, upgrade.spec, driver), ['metadata', 'name'], name),
  );
  const restoreManagers = (): JsonPatch => [
    { op: 'add', path: '/metadata/managedFields', value: storable(original.metadata?.managedFields ?? []) },
  ];
  await patchWithRetry(client, { resource: KNOWN.StatefulSet, namespace, name }, created, restoreManagers, WRITER);
}

async function createGreen(client: Client, cluster: ClusterState, driver: Driver): Promise<void> {
  const { spec } = cluster.upgrade;
  const wanted = upgradedStatefulSet(blueOf(cluster), spec, driver);
  const green = cluster.record.green?.name ?? '';
  // Those that an earlier try made under their given names are not blue's, to be copied.
  const used = (await readConfigMaps(client, wanted)).filter((configMap) => !cluster.isOurs(configMap));
  const discovery = discoveryOf(wanted, used, [...cluster.services.values()], cluster.side('blue')?.pods ?? [], driver);
  const { statefulSet, peers, configMaps } = greenManifestsOf(wanted, used, spec.configMaps, green, discovery);
  await allDone([peers, ...configMaps].map((object) => createOnce(client, cluster, object)));
  await createOnce(client, cluster, statefulSet);
}

/** Makes the links and, the first time, green. */
export async function provision(client: Client, cluster: ClusterState, driver: Driver): Promise<void> {
  const { blue, green, done, isRenaming } = cluster.record;
  await allDone([blue, green].map((side) => createLinkService(client, cluster, cluster.record, side?.name ?? '')));
  if (!done?.includes('provision')) await (isRenaming ? createUnderOriginalName : createGreen)(client, cluster, driver);
}
