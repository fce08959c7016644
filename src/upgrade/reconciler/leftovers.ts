import { allDone } from '../../base/all-done.js';
import type { Client } from '../../kube/client.js';
import type { KubeObject } from '../../kube/objects.js';
import { KNOWN, type Resource } from '../../kube/resources.js';
import { PART_LABEL, SIDE_LABEL } from '../../locks/upgrade-objects.js';
import { labelOf } from '../../verdict/ownership.js';
import type { ClusterState } from '../cluster-state.js';
import { configMapNames } from '../green/desired.js';
import type { Colour } from '../resource/record.js';
import { other } from '../resource/record.js';

/** Deletes what we made for the upgrade, and what served only the side that is gone, unless the side that stays uses it. */
export async function deleteLeftovers(client: Client, cluster: ClusterState, staying: Colour): Promise<void> {
  const { namespace, record } = cluster;
  const gone = record[other(staying)]?.name;
  const stays = cluster.statefulSets(staying);
  const inUse = [...stays.map(({ spec }) => spec?.serviceName), ...configMapNames(stays)];
  const isBlues = (resource: Resource, { metadata }: KubeObject) =>
    resource === KNOWN.Service
      ? record.services?.some(
          ({ name, staysWith, namesPrimary }) => name === metadata?.name && staysWith === gone && !namesPrimary,
        )
      : record.blue?.configMaps?.includes(metadata?.name ?? '');
  const isLeftover = (resource: Resource, object: KubeObject) => {
    // Files that were applied again may have brought blue back.
    if (labelOf(object, PART_LABEL) === undefined)
      return (
        staying === 'green' &&
        !cluster.named.get(record.blue?.name) &&
        isBlues(resource, object) &&
        !inUse.includes(object.metadata?.name)
      );
    if (labelOf(object, PART_LABEL) === 'link' || labelOf(object, PART_LABEL) === 'home') return cluster.isOurs(object);
    return (
      labelOf(object, SIDE_LABEL) === gone &&
      (staying === 'green' || cluster.isOurs(object)) &&
      !inUse.includes(object.metadata?.name)
    );
  };
  for (const resource of [KNOWN.Service, KNOWN.ConfigMap]) {
    const { items } = await client.list({ resource, namespace });
    await allDone(
      items
        .filter((object) => isLeftover(resource, object))
        .map(({ metadata }) =>
          client.delete({ resource, namespace, name: metadata?.name ?? '' }, { uid: metadata?.uid }),
        ),
    );
  }
}
