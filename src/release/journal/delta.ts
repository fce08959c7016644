import { isMap, valueAt } from '../../base/json.js';

/** What turns one JSON map into another: by key, `[value]` to set it, `[]` to remove it, or the delta of an inner map. */
export interface Delta {
  [key: string]: [] | [unknown] | Delta;
}

export function deltaOf(from: object, to: object): Delta {
  const changes = [...new Set([...Object.keys(from), ...Object.keys(to)])].flatMap((key): [string, Delta[string]][] => {
    const [was, is] = [valueAt(from, key), valueAt(to, key)];
    if (was === is) return [];
    if (is === undefined) return [[key, []]];
    if (!isMap(was) || !isMap(is)) return JSON.stringify(was) === JSON.stringify(is) ? [] : [[key, [is]]];
    const inner = deltaOf(was, is);
    return Object.keys(inner).length > 0 ? [[key, inner]] : [];
  });
  return Object.fromEntries(changes);
}

export function applyDelta(from: unknown, delta: Delta): object {
  const fields = new Map<string, unknown>(Object.entries(from ?? {}));
  for (const [key, change] of Object.entries(delta)) {
    if (!Array.isArray(change)) fields.set(key, applyDelta(fields.get(key), change));
    else if (change.length > 0) fields.set(key, change[0]);
    else fields.delete(key);
  }
  return Object.fromEntries(fields);
}
