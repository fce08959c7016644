import { allDone } from '../../base/all-done.js';
import type { Client } from '../../kube/client.js';
import type { KubeObject, Unstructured } from '../../kube/objects.js';
import { KNOWN, type Resource } from '../../kube/resources.js';
import { configurationOf } from '../../rollout/pod-spec.js';
import { labelOf } from '../../verdict/ownership.js';
import { PART, SIDE } from '../names.js';
import { other } from '../step/actions.js';
import type { Colour } from '../step/types.js';
import type { World } from '../cluster-state.js';

/** Deletes what we made for the upgrade, and what served only the side that is gone, unless the side that stays uses it. */
export async function sweep(client: Client, world: World, staying: Colour): Promise<void> {
  const { namespace, record } = world;
  const gone = record[other(staying)]?.name;
  const stays = world.statefulSet(staying);
  const inUse = [stays?.spec?.serviceName, ...(stays ? configurationOf(stays as Unstructured, 'ConfigMap') : [])];
  const isBlues = (resource: Resource, { metadata }: KubeObject) =>
    resource === KNOWN.Service
      ? record.services?.some(({ name, staysWith }) => name === metadata?.name && staysWith === gone)
      : record.blue?.configMaps?.includes(metadata?.name ?? '');
  const isSpent = (resource: Resource, object: KubeObject) => {
    // Files that were applied again may have brought blue back.
    if (labelOf(object, PART) === undefined)
      return (
        staying === 'green' && !world.named.blue && isBlues(resource, object) && !inUse.includes(object.metadata?.name)
      );
    if (labelOf(object, PART) === 'link' || labelOf(object, PART) === 'home') return world.isOurs(object);
    return (
      labelOf(object, SIDE) === gone &&
      (staying === 'green' || world.isOurs(object)) &&
      !inUse.includes(object.metadata?.name)
    );
  };
  for (const resource of [KNOWN.Service, KNOWN.ConfigMap]) {
    const { items } = await client.list({ resource, namespace });
    await allDone(
      items
        .filter((object) => isSpent(resource, object))
        .map(({ metadata }) =>
          client.delete({ resource, namespace, name: metadata?.name ?? '' }, { uid: metadata?.uid }),
        ),
    );
  }
}
