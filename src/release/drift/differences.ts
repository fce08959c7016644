import type { ManagedFieldsEntry } from 'kubernetes-types/meta/v1.js';
import { sameJson } from '../../base/equality.js';
import type { Json } from '../../base/json.js';
import { isMap, isPartOf, valueAt } from '../../base/json.js';
import { childAt } from '../../kube/field-paths.js';
import type { FieldSet } from '../../kube/managed-fields.js';
import { fieldSetAt, fieldsOf, isLeaf, REPLICAS, union } from '../../kube/managed-fields.js';
import type { Unstructured } from '../../kube/objects.js';
import { isBuiltIn } from '../../verdict/resources/kinds.js';
import { isController } from './managers.js';

type Value = Json | undefined;

/** A field that is not as some files give it. */
export interface Difference {
  path: string[];
  given: Json;
  live: Value;
  /** Whether our own apply owns it. The API server or a webhook has then put the value in its own words. */
  isOurs: boolean;
  /** The other field managers that own it. There is none for a field that was removed. */
  owners: ManagedFieldsEntry[];
}

/** What each field manager owns at one place. */
interface Ownership {
  ours: FieldSet | undefined;
  others: { entry: ManagedFieldsEntry; set: FieldSet }[];
}

function below({ ours, others }: Ownership, step: string): Ownership {
  const inner = others.flatMap(({ entry, set: { [step]: set } }) => (set ? [{ entry, set }] : []));
  // What we own as a whole is ours inside too, until another takes it.
  return { ours: ours && isLeaf(ours) && inner.length === 0 ? ours : ours?.[step], others: inner };
}

/** The steps to the parts of a value. Undefined for one that is only ever replaced as a whole. */
function partsOf(given: Json, { ours, others }: Ownership): string[] | undefined {
  const sets = [...(ours ? [ours] : []), ...others.map(({ set }) => set)];
  if (isMap(given))
    return sets.length > 0 && sets.every(isLeaf) ? undefined : Object.keys(given).map((key) => `f:${key}`);
  const known = sets.flatMap(Object.keys).filter((step) => /^[kv]:/.test(step));
  if (!Array.isArray(given) || !known[0]) return undefined;
  if (known[0].startsWith('v:')) return given.map((item) => `v:${JSON.stringify(item)}`);
  const keys = Object.keys(JSON.parse(known[0].slice(2)));
  const stepTo = (item: Json) =>
    `k:${JSON.stringify(Object.fromEntries(keys.map((key) => [key, valueAt(item, key)])))}`;
  return given.map((item) => known.find((step) => childAt([item], step)) ?? stepTo(item));
}

/** The API server stores none of these. */
function isBlank(value: Json): boolean {
  return !value || (typeof value === 'object' && Object.values(value).every((inner) => isBlank(inner ?? null)));
}

function differencesIn(given: Value, live: Value, ownership: Ownership, path: string[]): Difference[] {
  const { ours, others } = ownership;
  if (given === undefined || given === null || (live === undefined && isBlank(given))) return [];
  const isContained = isPartOf(given, live);
  if (isContained && others.length === 0) return [];
  const isMissingItem = live === undefined && !path.at(-1)?.startsWith('f:');
  const parts = isMissingItem ? undefined : partsOf(given, ownership);
  if (parts)
    return parts.flatMap((step) =>
      differencesIn(childAt(given, step), childAt(live, step), below(ownership, step), [...path, step]),
    );
  // Whoever adds a key to a map that is replaced as a whole, such as a selector, becomes its owner.
  const hasGrown = !ours && isMap(given) && !isBlank(given) && !sameJson(given, live);
  if (isContained && !hasGrown) return [];
  return [{ path, given, live, isOurs: ours !== undefined, owners: others.map(({ entry }) => entry) }];
}

/** Compares only the fields that `given` sets. `fieldManager` is who has applied it. */
export function differences(given: Unstructured, live: Unstructured, fieldManager: string): Difference[] {
  const { apiVersion: _, kind: __, status: ___, metadata, ...content } = given;
  const entries = (live.metadata.managedFields ?? []).filter(({ subresource }) => subresource !== 'status');
  const own = entries.filter(({ manager, subresource }) => manager === fieldManager && !subresource);
  const ours = own.map(fieldsOf).reduce(union, {});
  const ownership = {
    ours: isLeaf(ours) ? undefined : ours,
    others: entries.filter((entry) => !own.includes(entry)).map((entry) => ({ entry, set: fieldsOf(entry) })),
  };
  const compared = { ...content, metadata: { labels: metadata.labels, annotations: metadata.annotations } };
  return differencesIn(compared as Json, live as Json, ownership, []);
}

/** Whether it is a controller's work, and so no one's mistake. A removal leaves no name, but an operator makes them too. */
export function isByController({ path, owners }: Difference, live: Unstructured): boolean {
  const isNear = (entry: ManagedFieldsEntry) =>
    !entry.subresource && fieldSetAt(fieldsOf(entry), path.slice(0, path[0] === 'f:metadata' ? 2 : 1));
  const suspects = owners.length > 0 || isBuiltIn(live) ? owners : (live.metadata.managedFields ?? []).filter(isNear);
  return suspects.some((entry) => isController(entry, live));
}

export function isReplicas({ path }: Pick<Difference, 'path'>): boolean {
  return sameJson(path, REPLICAS);
}
