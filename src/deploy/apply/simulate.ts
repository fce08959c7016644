import type { Json, JsonMap } from '../../base/json.js';
import { isMap } from '../../base/json.js';
import { type FieldSet, isLeaf } from '../../kube/managed-fields.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Ownership } from './takeover.js';

type Value = Json | undefined;

interface Owners {
  mine: FieldSet | undefined;
  theirs: FieldSet | undefined;
}

function below({ mine, theirs }: Owners, step: string): Owners {
  return { mine: mine?.[step], theirs: theirs?.[step] };
}

function projectMap(live: JsonMap, wanted: JsonMap | undefined, owners: Owners): JsonMap {
  const keys = new Set([...Object.keys(live), ...Object.keys(wanted ?? {})]);
  const own = (map: JsonMap | undefined, key: string) => (map && Object.hasOwn(map, key) ? map[key] : undefined);
  const fields = [...keys].map((key) => [key, project(own(live, key), own(wanted, key), below(owners, `f:${key}`))]);
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}

/** What tells an item from the others in its list: its key fields, or in a set the item itself. */
function identityOf(item: Json, keys: readonly string[]): string {
  if (keys.length === 0 || !isMap(item)) return JSON.stringify(item);
  // Of all the fields that identify a list item, only this one has a default.
  return JSON.stringify(keys.map((key) => item[key] ?? (key === 'protocol' ? 'TCP' : null)));
}

function projectList(live: Json[], wanted: Json[], owners: Owners): Json[] {
  const owned = Object.keys({ ...owners.mine, ...owners.theirs })
    .filter((step) => /^[kv]:/.test(step))
    .map((step) => ({ step, item: JSON.parse(step.slice(2)) as Json }));
  const keys = [...new Set(owned.flatMap(({ item }) => (isMap(item) ? Object.keys(item) : [])))];
  const steps = new Map(owned.map(({ step, item }) => [identityOf(item, keys), step]));
  const ownersOf = (item: Json) => below(owners, steps.get(identityOf(item, keys)) ?? '');
  const merged = wanted.map((item) => {
    const twin = live.find((other) => identityOf(other, keys) === identityOf(item, keys));
    return { twin, value: project(twin, item, ownersOf(item)) ?? item };
  });
  // Others' items keep their places as far as they can. So do those of no one, which admission has added.
  const result = merged.map(({ value }) => value);
  let place = 0;
  for (const item of live) {
    const match = merged.find(({ twin }) => twin === item);
    const kept = match ? undefined : project(item, undefined, ownersOf(item));
    if (match) place = result.indexOf(match.value) + 1;
    else if (kept !== undefined) result.splice(place++, 0, kept);
  }
  return result;
}

function project(live: Value, given: Value, owners: Owners): Value {
  const { mine, theirs } = owners;
  const wanted = given ?? undefined;
  if (wanted === undefined && !mine) return live;
  if (wanted === undefined && !theirs) return undefined;
  // Where no one owns anything inside a value, it is replaced as a whole.
  const hasParts = [mine, theirs].some((set) => set && !isLeaf(set));
  if (isMap(live) && (hasParts || (!mine && !theirs)) && (wanted === undefined || isMap(wanted)))
    return projectMap(live, wanted, owners);
  if (Array.isArray(live) && hasParts && (wanted === undefined || Array.isArray(wanted)))
    return projectList(live, wanted ?? [], owners);
  return wanted ?? live;
}

/**
 * What an apply will make of an object after the takeover. The API server cannot tell us: a dry run does not remember
 * the dry run before it. So this is worked out here, and then sent for the server to check and default.
 */
export function simulateApply(live: Unstructured, object: Unstructured, { mine, theirs }: Ownership): Unstructured {
  return projectMap(live as JsonMap, object as JsonMap, { mine, theirs }) as Unstructured;
}
