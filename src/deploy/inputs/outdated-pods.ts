import type { Pod } from 'kubernetes-types/core/v1.js';
import { valueAt } from '../../base/json.js';
import type { Client } from '../../kube/client.js';
import { valueAtPath } from '../../kube/field-paths.js';
import { keyOf } from '../../kube/identity.js';
import { fieldSetAt, fieldsOf, sameManager } from '../../kube/managed-fields.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Shipped } from '../../release/drift/shipped.js';
import { isConfiguration } from '../../rollout/pod-spec.js';
import { containersOf } from '../../verdict/pods/pod.js';
import { listCollections } from '../execute/observe.js';
import { configConsumersByKey, podCollections } from '../plan/config-consumers.js';
import type { FileObject, PlanInputs } from '../plan/types.js';
import { listed } from '../step/reads.js';

/** When someone last gave a key by hand the value that the files give it, where no deploy has rolled the pods for that. */
function editedAt(
  { object }: FileObject,
  live: Unstructured | undefined,
  last: Shipped | undefined,
): number | undefined {
  if (!live || !last) return undefined;
  const entries = live.metadata.managedFields ?? [];
  const ours = fieldsOf(
    entries.find((entry) => sameManager(entry, { manager: last.fieldManager, operation: 'Apply' })),
  );
  const isGone = (key: string) => [object, live].every((one) => valueAt(one, 'data', key) === undefined);
  // A removal leaves no time.
  if (Object.keys(last.object.data ?? {}).some(isGone)) return Number.POSITIVE_INFINITY;
  const paths = ['data', 'binaryData'].flatMap((field) =>
    Object.keys(object[field] ?? {}).map((key) => [`f:${field}`, `f:${key}`]),
  );
  const edited = paths.filter((path) => {
    const value = valueAtPath(object, path);
    return value === valueAtPath(live, path) && (!fieldSetAt(ours, path) || value !== valueAtPath(last.object, path));
  });
  const editors = entries.filter(
    (entry) => entry.manager !== last.fieldManager && edited.some((path) => fieldSetAt(fieldsOf(entry), path)),
  );
  return editors.length > 0
    ? Math.max(...editors.map(({ time = '' }) => Date.parse(time) || Number.POSITIVE_INFINITY))
    : undefined;
}

/** Such configuration looks unchanged to a deploy, but the pods that are older than the edit still hold what it replaced. */
export async function readOutdatedPods(
  client: Client,
  { files, live, shipped }: Pick<PlanInputs, 'files' | 'live' | 'shipped'>,
): Promise<Pod[]> {
  const edits = files
    .filter(({ address }) => isConfiguration(address))
    .flatMap((file) => {
      const time = editedAt(file, live.get(keyOf(file.address)), shipped.get(keyOf(file.address)));
      return time === undefined ? [] : [{ address: file.address, time }];
    });
  const collections = podCollections(edits.map(({ address }) => address));
  const pods = listed({ lists: await listCollections(client, collections) }, collections);
  const readers = configConsumersByKey(pods instanceof Error ? [] : (pods as Pod[]));
  // Times have only seconds, so the same second counts.
  const isOlder = (pod: Pod, time: number) =>
    containersOf(pod).some(({ status }) => Date.parse(status.state?.running?.startedAt ?? '') <= time);
  return edits.flatMap(({ address, time }) => readers.get(keyOf(address))?.filter((pod) => isOlder(pod, time)) ?? []);
}
