// `commit --keep-name`: blue's successors under blue's own names, as the user's files and tools expect them.

import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { ConfigMap } from 'kubernetes-types/core/v1.js';
import { withValue } from '../../base/json.js';
import type { Client, JsonPatch } from '../../kube/client.js';
import { InvalidError } from '../../kube/errors.js';
import { storable } from '../../kube/managed-fields.js';
import type { KubeObject, Unstructured } from '../../kube/objects.js';
import { patchWithRetry } from '../../kube/patch-with-retry.js';
import { KNOWN } from '../../kube/resources.js';
import { snapshotOf } from '../../release/content.js';
import type { ClusterState } from '../cluster-state.js';
import type { Driver } from '../drivers/driver.js';
import { linkName } from '../names.js';
import { membersOf } from '../resource/record.js';
import { WRITER } from '../resource/upgrade.js';
import { createOnce, ownedByUpgrade } from './create.js';
import type { Group } from './desired.js';
import { desiredConfigMaps, desiredStatefulSets, readConfigMaps } from './desired.js';
import { readFiles } from './files.js';

const keyOf = (i: number) => (i === 0 ? 'statefulset.json' : `follower-${i - 1}.json`);

/** Keeps blue's manifests past their deletion. A pod template can hold a password, so it has no place in the status. */
export async function saveBlueManifest(client: Client, cluster: ClusterState): Promise<void> {
  const { record, upgrade } = cluster;
  // Without the files there could be no successor, so blue must not go.
  await readFiles(client, upgrade);
  const entries = membersOf(record.blue).map((member, i) => {
    const statefulSet = cluster.statefulSetOf(member);
    if (!statefulSet) throw new InvalidError(`statefulset/${member.name} was deleted`);
    return [keyOf(i), JSON.stringify(snapshotOf(statefulSet as Unstructured))];
  });
  await createOnce(client, cluster, {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: ownedByUpgrade(cluster, record.green?.name ?? '', 'home'),
    data: Object.fromEntries(entries),
  });
}

async function readSaved(client: Client, cluster: ClusterState): Promise<Group> {
  const { namespace, record } = cluster;
  const saved = await client.get<ConfigMap>({
    resource: KNOWN.ConfigMap,
    namespace,
    name: linkName(record.blue?.name ?? ''),
  });
  const [primary, ...followers] = membersOf(record.green).map(
    (_, i): StatefulSet => JSON.parse(saved?.data?.[keyOf(i)] ?? '{}'),
  );
  if (!primary || !cluster.isOurs(saved))
    throw new InvalidError(`the saved manifest of statefulset/${record.green?.name} is gone`);
  return [primary, ...followers];
}

/** What we own, the user's next server-side apply could not change. */
function disown({ metadata }: KubeObject): JsonPatch {
  const others = metadata?.managedFields?.filter(({ manager }) => manager !== WRITER.fieldManager);
  return [{ op: 'add', path: '/metadata/managedFields', value: storable(others ?? []) }];
}

async function updateConfigMap(
  client: Client,
  cluster: ClusterState,
  live: ConfigMap | undefined,
  wanted: ConfigMap,
): Promise<void> {
  const address = { resource: KNOWN.ConfigMap, namespace: cluster.namespace, name: wanted.metadata?.name ?? '' };
  const replacing = (before: object = {}, after: object = {}) => ({
    ...Object.fromEntries(Object.keys(before).map((key) => [key, null])),
    ...after,
  });
  const body = {
    metadata: { labels: wanted.metadata?.labels, annotations: wanted.metadata?.annotations },
    data: replacing(live?.data, wanted.data),
    binaryData: replacing(live?.binaryData, wanted.binaryData),
  };
  await patchWithRetry(
    client,
    address,
    await client.patch<ConfigMap>(address, { type: 'merge', body }, WRITER),
    disown,
    WRITER,
  );
}

export async function createUnderOriginalNames(
  client: Client,
  cluster: ClusterState,
  driver: Driver,
  part: 'primary' | 'followers',
): Promise<void> {
  const { namespace, record, upgrade } = cluster;
  const [originals, files] = await Promise.all([readSaved(client, cluster), readFiles(client, upgrade)]);
  const wanted = desiredStatefulSets(originals, upgrade.spec, files, driver);
  const used = part === 'primary' ? await readConfigMaps(client, wanted) : [];
  for (const configMap of part === 'primary' ? desiredConfigMaps(wanted, used, upgrade.spec, files) : [])
    await updateConfigMap(
      client,
      cluster,
      used.find(({ metadata }) => metadata?.name === configMap.metadata?.name),
      configMap,
    );
  for (const [i, { name }] of membersOf(record.green).entries()) {
    if ((i === 0) !== (part === 'primary')) continue;
    const created = await createOnce(client, cluster, withValue(wanted[i] ?? {}, ['metadata', 'name'], name));
    const restoreManagers = (): JsonPatch => [
      { op: 'add', path: '/metadata/managedFields', value: storable(originals[i]?.metadata?.managedFields ?? []) },
    ];
    await patchWithRetry(client, { resource: KNOWN.StatefulSet, namespace, name }, created, restoreManagers, WRITER);
  }
}
