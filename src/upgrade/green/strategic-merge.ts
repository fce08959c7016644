import type { Json, JsonMap } from '../../base/json.js';
import { isMap, valueAt } from '../../base/json.js';

/** The lists of a StatefulSet that are merged, and by what. Claim templates are too, which in kubectl they are not. */
const MERGE_KEYS: ReadonlyMap<string, string[]> = new Map([
  ...['containers', 'initContainers', 'env', 'volumes', 'imagePullSecrets'].map((list): [string, string[]] => [
    list,
    ['name'],
  ]),
  ['volumeMounts', ['mountPath']],
  ['volumeDevices', ['devicePath']],
  ['ports', ['containerPort']],
  ['hostAliases', ['ip']],
  ['topologySpreadConstraints', ['topologyKey']],
  ['volumeClaimTemplates', ['metadata', 'name']],
]);

/** A volume has one source and a variable one kind of value, so a patch that gives another replaces the item. */
function keptOf(list: string, item: Json, patch: Json): Json | undefined {
  if ((list !== 'volumes' && list !== 'env') || !isMap(item) || !isMap(patch)) return item;
  return Object.keys(patch).every((field) => field in item) ? item : undefined;
}

function mergeList(list: string, key: string[], base: Json[], patch: Json[]): Json[] {
  const directive = (item: Json) => valueAt(item, '$patch');
  const items = patch.filter((item) => valueAt(item, ...key) !== undefined || directive(item) === undefined);
  const start = patch.some((item) => !items.includes(item) && directive(item) === 'replace') ? [] : base;
  const twinIn = (others: Json[], item: Json) =>
    others.find((other) => valueAt(other, ...key) === valueAt(item, ...key));
  const merged = start.map((item) => {
    const change = twinIn(items, item);
    return change === undefined ? item : merge(keptOf(list, item, change), change);
  });
  const added = items.filter((item) => twinIn(start, item) === undefined).map((item) => merge(undefined, item));
  return [...merged, ...added].filter((item) => item !== undefined);
}

function merge(base: Json | undefined, patch: Json | undefined, field = ''): Json | undefined {
  const key = MERGE_KEYS.get(field);
  if (Array.isArray(patch) && key) return mergeList(field, key, Array.isArray(base) ? base : [], patch);
  if (!isMap(patch)) return patch ?? undefined;
  const { $patch: directive, ...changes } = patch;
  if (directive === 'delete') return undefined;
  const kept = isMap(base) && directive !== 'replace' ? base : {};
  const fields = Object.keys({ ...kept, ...changes }).map((name) => [
    name,
    Object.hasOwn(changes, name) ? merge(valueAt(kept, name), changes[name], name) : kept[name],
  ]);
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}

/** Applies a patch to a StatefulSet as `kubectl patch` would. The API server does so only to an object that exists. */
export function strategicMerge<T extends object>(base: T, patch: object): T {
  return (merge(base as JsonMap, patch as JsonMap) ?? {}) as T;
}
