import { didYouMean } from '../../base/suggestion.js';
import { reference } from '../../base/wording.js';
import type { Client } from '../../kube/client.js';
import { hasCode, InvalidError } from '../../kube/errors.js';
import { groupOf, KNOWN } from '../../kube/resources.js';
import type { ManifestSources } from '../../manifests/read.js';
import { controllerOf } from '../../verdict/ownership.js';
import type { Workload, WorkloadKind } from '../../verdict/types.js';
import { isWorkloadKind } from '../workloads.js';

export interface Selection {
  /** A label selector, such as `tier=edge,env in (prod)`. */
  selector?: string | undefined;
  /** A field selector, such as `metadata.name=web`. */
  fieldSelector?: string | undefined;
  allNamespaces?: boolean | undefined;
}

export interface NamedTarget {
  kind: WorkloadKind;
  name: string;
  namespace: string;
}

export interface Target {
  workload: Workload;
  /** Asked for by its name, and not found by a selector or a bare kind. */
  named: boolean;
}

/** Past this many names of one kind in a namespace, a list is cheaper than a request for each. */
const MOST_GETS = 20;

const collectionOf = ({ kind, namespace }: NamedTarget) => `${kind}/${namespace}`;
const keyOf = (named: NamedTarget) => `${collectionOf(named)}/${named.name}`;

export function scopeText(client: Client, { selector, fieldSelector, allNamespaces }: Selection): string {
  const selectors = [selector, fieldSelector].filter(Boolean).join(' and ');
  return `${selectors && `that match ${selectors} `}in ${allNamespaces ? 'any namespace' : `namespace ${client.namespace}`}`;
}

/** The API server is the judge of a selector's syntax. */
export function rethrowBadSelector(error: unknown): never {
  throw hasCode(error, 400) ? new InvalidError(`the selector is not valid: ${error.message}`) : error;
}

async function notFound(client: Client, { kind, name, namespace }: NamedTarget): Promise<InvalidError> {
  const hasty = client.with({ retryTimeout: 0 });
  const { items } = await hasty
    .list<Workload>({ resource: KNOWN[kind], namespace }, ({ metadata }) => ({ metadata: { name: metadata?.name } }))
    .catch(() => ({ items: [] }));
  const names = items.map(({ metadata }) => metadata?.name ?? '');
  return new InvalidError(
    `${reference({ kind, name })} does not exist in namespace ${namespace}${didYouMean(name, names)}`,
  );
}

/** Lists each kind and namespace once, when it is first asked for, and finds one of these workloads there. */
function finderOf(client: Client, names: readonly NamedTarget[], labelSelector?: string) {
  const wanted = new Set(names.map(keyOf));
  const lists = new Map<string, Promise<Map<string, Workload>>>();
  const read = async ({ kind, namespace }: NamedTarget) => {
    const found = new Map<string, Workload>();
    await client.list<Workload>({ resource: KNOWN[kind], namespace, labelSelector }, (workload) => {
      const key = keyOf({ kind, namespace, name: workload.metadata?.name ?? '' });
      if (wanted.has(key)) found.set(key, workload);
      return {};
    });
    return found;
  };
  return async (one: NamedTarget): Promise<Workload | undefined> => {
    const list = lists.get(collectionOf(one)) ?? read(one);
    lists.set(collectionOf(one), list);
    return (await list).get(keyOf(one));
  };
}

async function findAlone(
  client: Client,
  { kind, namespace, name }: NamedTarget,
  labelSelector?: string,
): Promise<Workload | undefined> {
  const collection = { resource: KNOWN[kind], namespace };
  if (!labelSelector) return client.get<Workload>({ ...collection, name });
  return (await client.list<Workload>({ ...collection, labelSelector, fieldSelector: `metadata.name=${name}` }))
    .items[0];
}

/** With a selector, those of them that match it. The API server evaluates it, so that it means the same as without names. */
export async function findNamed(client: Client, names: readonly NamedTarget[], selector?: string): Promise<Target[]> {
  const distinct = [...new Map(names.map((one) => [keyOf(one), one])).values()];
  const counts = new Map<string, number>();
  for (const key of distinct.map(collectionOf)) counts.set(key, (counts.get(key) ?? 0) + 1);
  const findAll = (labelSelector?: string) => {
    const inList = finderOf(client, distinct, labelSelector);
    const alone = (one: NamedTarget) => findAlone(client, one, labelSelector);
    // A Role with `resourceNames` forbids the whole list.
    const find = (one: NamedTarget) =>
      (counts.get(collectionOf(one)) ?? 0) <= MOST_GETS
        ? alone(one)
        : inList(one).catch((error: unknown) => (hasCode(error, 403) ? alone(one) : Promise.reject(error)));
    return Promise.all(distinct.map(find));
  };
  const found = await findAll();
  const missing = distinct.find((_, i) => found[i] === undefined);
  if (missing) throw await notFound(client, missing);
  const matching = selector ? await findAll(selector).catch(rethrowBadSelector) : found;
  return matching.flatMap((workload) => (workload ? [{ workload, named: !selector }] : []));
}

/** With `bareOnly`, a ReplicaSet that has a controller is left to that. */
export async function findSelected(
  client: Client,
  kinds: readonly WorkloadKind[],
  selection: Selection,
  { bareOnly, trim }: { bareOnly: boolean; trim?: ((workload: Workload) => Workload) | undefined },
): Promise<Target[]> {
  const { selector: labelSelector, fieldSelector, allNamespaces } = selection;
  const namespace = allNamespaces ? undefined : client.namespace;
  const list = (kind: WorkloadKind) =>
    client.list<Workload>({ resource: KNOWN[kind], namespace, labelSelector, fieldSelector }, trim);
  const lists = await Promise.all([...new Set(kinds)].map(list)).catch(rethrowBadSelector);
  const workloads = lists
    .flatMap(({ items }) => items)
    .filter((workload) => !(bareOnly && workload.kind === 'ReplicaSet' && controllerOf(workload)));
  if (workloads.length > 0) return workloads.map((workload) => ({ workload, named: false }));
  const what = kinds.length === 1 && kinds[0] ? KNOWN[kinds[0]].plural : 'workloads';
  throw new InvalidError(`there are no ${what} ${scopeText(client, selection)}`);
}

/** The namespace that an object from a file belongs in. */
export function namespaceFor(client: Client, stated: string | undefined, place: string): string {
  if (stated && client.namespaceIsExplicit && stated !== client.namespace) {
    throw new InvalidError(
      `${place}: the namespace is ${stated}, but -n says ${client.namespace}; drop one of the two`,
    );
  }
  return stated || client.namespace;
}

/** The workloads of these kinds among some files' objects. The other objects are passed over. */
export async function namedInFiles(
  client: Client,
  sources: ManifestSources,
  kinds: readonly WorkloadKind[],
): Promise<NamedTarget[]> {
  const { readManifests } = await import('../../manifests/read.js');
  const names = (await readManifests(sources, client.signal)).flatMap((manifest) => {
    const { apiVersion, kind, metadata } = manifest.object;
    if (groupOf(apiVersion) !== 'apps' || !isWorkloadKind(kind) || !kinds.includes(kind)) return [];
    return [
      {
        kind,
        name: metadata.name,
        namespace: namespaceFor(client, metadata.namespace, manifest.locate('metadata.namespace')),
      },
    ];
  });
  if (names.length === 0) throw new InvalidError(`the files hold no ${kinds.join(' or ')}`);
  return names;
}
