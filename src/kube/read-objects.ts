import type { ObjectMeta } from 'kubernetes-types/meta/v1.js';
import { allDone } from '../base/all-done.js';
import { groupBy } from '../base/collections.js';
import type { Client } from './client.js';
import { hasCode } from './errors.js';
import { keyOf } from './identity.js';
import type { KubeObject, Unstructured } from './objects.js';
import type { Address, Collection } from './resources.js';
import { pathOf } from './resources.js';

/** By key. Undefined is for an object that is not there. */
export type LiveObjects = ReadonlyMap<string, Unstructured | undefined>;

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

/** With `isOptional`, the result leaves out the objects that this user may not read. */
export async function readObjects(
  client: Client,
  addresses: readonly Address[],
  isOptional = false,
): Promise<LiveObjects> {
  const read = (address: Address) =>
    client.get<Unstructured>(address).then(
      (found) => [[keyOf(address), found] as const],
      (error: unknown) => (isOptional && hasCode(error, 403) ? [] : Promise.reject(error)),
    );
  const readGroup = async (group: Address[]) => {
    const listed = group.length >= FEWEST_TO_LIST ? await listAmong(client, group) : undefined;
    return listed
      ? group.map((address) => [keyOf(address), listed.get(address.name)] as const)
      : (await allDone(group.map(read))).flat();
  };
  const groups = groupBy(
    addresses,
    ({ resource, namespace }) => `${resource.apiVersion}/${resource.kind}/${namespace}`,
  );
  return new Map((await allDone([...groups.values()].map(readGroup))).flat());
}

/** Lists without the objects' content, which may be large. */
export async function listMetadata(
  client: Client,
  collection: Collection,
  labelSelector: string,
): Promise<ObjectMeta[]> {
  const { items } = await client.request<{ items: KubeObject[] | null }>({
    path: pathOf(collection),
    query: { labelSelector },
    accept: 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json',
  });
  return (items ?? []).map(({ metadata = {} }) => metadata);
}
