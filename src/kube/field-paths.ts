// A path is a list of steps, each written as in `managedFields`. Unlike a JSON pointer, it finds a list's item by its keys.

import { sameJson } from '../base/equality.js';
import type { Json } from '../base/json.js';
import { isMap, valueAt, withValue } from '../base/json.js';
import type { FieldSet } from './managed-fields.js';
import { isLeaf } from './managed-fields.js';

type Value = Json | undefined;

/** A file may leave out a key that has a default, as a port's protocol has. */
function hasKeys(item: Json, keys: Json): boolean {
  const given = (key: string) => valueAt(item, key) ?? (key === 'protocol' ? 'TCP' : valueAt(keys, key));
  return isMap(item) && Object.entries(keys ?? {}).every(([key, value]) => given(key) === value);
}

export function childAt(value: Value, step: string): Value {
  if (step.startsWith('f:')) return valueAt(value, step.slice(2));
  if (step === '.' || !Array.isArray(value)) return undefined;
  const wanted: Json = JSON.parse(step.slice(2));
  return value.find((item) => (step.startsWith('v:') ? sameJson(item, wanted) : hasKeys(item, wanted)));
}

export function valueAtPath(value: unknown, path: readonly string[]): Value {
  return path.reduce(childAt, value as Value);
}

/** A copy of `target` that has at the path what `source` has there, which may be nothing. */
export function withFieldOf<T>(target: T, source: unknown, [step, ...below]: readonly string[]): T {
  if (step === undefined) return source as T;
  const [old, given] = [childAt(target as Value, step), childAt(source as Value, step)];
  if (old === undefined && given === undefined) return target;
  const value = withFieldOf(old, given, below);
  if (step.startsWith('f:')) return withValue(target, [step.slice(2)], value);
  const items: Value[] = Array.isArray(target) ? target : [];
  const place = old === undefined && Array.isArray(source) ? source.indexOf(given) : items.indexOf(old);
  return items.toSpliced(place, old === undefined ? 0 : 1, ...(value === undefined ? [] : [value])) as T;
}

/** The part of a value that a field manager owns. */
export function ownedPart(value: Value, set: FieldSet): Value {
  const { '.': _, ...children } = set;
  if (isLeaf(children)) return value;
  const parts = Object.entries(children).map(([step, child = {}]) => ({ step, part: childAt(value, step), child }));
  if (Array.isArray(value))
    return value.flatMap((item) =>
      parts.filter(({ part }) => part === item).map(({ child }) => ownedPart(item, child) ?? item),
    );
  return Object.fromEntries(
    parts.flatMap(({ step, part, child }) => (part === undefined ? [] : [[step.slice(2), ownedPart(part, child)]])),
  );
}

/** Such as `spec.template.spec.containers[web].image`. */
export function pathText(path: readonly string[]): string {
  const words = path.map((step) => {
    if (step.startsWith('f:')) return `.${step.slice(2)}`;
    const keys: Json = JSON.parse(step.slice(2));
    return `[${isMap(keys) ? Object.values(keys).join('/') : keys}]`;
  });
  return words.join('').slice(1);
}
