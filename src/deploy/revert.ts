import { isMap, type Json, type JsonMap, type Unstructured } from '../kube/objects.js';
import { LAST_APPLIED } from '../rollout/last-applied.js';
import { sameJson } from '../verdict/equality.js';
import { contentOf, substanceOf } from './content.js';
import { groupKind, isJobType } from './identity.js';
import type { Entry } from './journal-format.js';
import { isPartOf, valueAt, withValue } from './json-path.js';
import { readRelease } from './release.js';
import { othersHaveWritten } from './takeover.js';

type Value = Json | undefined;

/** What it takes to bring one object back. */
export type Reversal =
  | { type: 'rewrite'; content: Unstructured }
  | { type: 'create'; content: Unstructured }
  | { type: 'delete' }
  | { type: 'nothing' }
  | { type: 'conflict'; why: string };

/** Someone else's value in these is no reason to leave the rest as it is. */
const YIELDING = ['.spec.replicas', `.metadata.annotations.${LAST_APPLIED}`];

function byName(list: Value): JsonMap | undefined {
  if (list !== undefined && !Array.isArray(list)) return undefined;
  const entries = (list ?? []).map((item) => [valueAt(item, 'name'), item] as const);
  const isKeyed =
    entries.every(([name]) => typeof name === 'string') &&
    new Set(entries.map(([name]) => name)).size === entries.length;
  // The prefix keeps a name that looks like a number in its place.
  return isKeyed ? Object.fromEntries(entries.map(([name, item]) => [`[${name}]`, item])) : undefined;
}

function revertMap(before: Value, after: Value, live: Value, path: string, conflicts: string[]): JsonMap {
  const keys = new Set([before, live].flatMap((map) => Object.keys(isMap(map) ? map : {})));
  const fields = [...keys].map((key) => {
    const inner = key.startsWith('[') ? path + key : `${path}.${key}`;
    return [key, revertValue(valueAt(before, key), valueAt(after, key), valueAt(live, key), inner, conflicts)];
  });
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}

/** Takes back the step from `before` to `after`, and keeps what others have done since. Where both met, it notes the path. */
function revertValue(before: Value, after: Value, live: Value, path: string, conflicts: string[]): Value {
  if (sameJson(before, after) || sameJson(live, before)) return live;
  if (sameJson(live, after)) return before;
  if (isMap(live) && [before, after].every((value) => value === undefined || isMap(value))) {
    return revertMap(before, after, live, path, conflicts);
  }
  const [was, became, is] = [before, after, live].map(byName);
  if (Array.isArray(live) && was && became && is)
    return Object.values(revertMap(was, became, is, path, conflicts)) as Json[];
  if (!YIELDING.includes(path)) conflicts.push(path.slice(1));
  return live;
}

/** Controllers and webhooks add to a new object, so more is fine, except more data in a ConfigMap or Secret. */
function isAsCreated(after: Unstructured, current: Unstructured): boolean {
  const [made, now] = [after, current].map((object) => withValue(substanceOf(object), ['spec', 'replicas'], undefined));
  const holdsOnlyData =
    groupKind(after) === '/ConfigMap' || (groupKind(after) === '/Secret' && after.type === 'Opaque');
  return isPartOf(made, now) && (!holdsOnlyData || sameJson(after.data, current.data));
}

function stepBack(
  entry: Entry,
  current: Unstructured | undefined,
  live: Unstructured | undefined,
): Unstructured | undefined | string {
  const { before, after } = entry;
  if (entry.replaced) return current;
  if (!after) return current ?? (before && !isJobType(before) ? contentOf(before) : undefined);
  if (!current) return before ? 'someone else deleted it' : undefined;
  // A dry run cannot foresee all, such as a port that the server picks. If no one else has written, all is ours.
  const isAllOurs = !entry.confirmed && live !== undefined && !othersHaveWritten(live, before, entry.fieldManager);
  if (!before) {
    if (!sameJson(readRelease(current), readRelease(after))) return 'it is no longer part of this release';
    return entry.temporary || isAllOurs || isAsCreated(after, current)
      ? undefined
      : 'someone else has changed it since';
  }
  const conflicts: string[] = [];
  const [was, became, is] = [contentOf(before), contentOf(after), current] as JsonMap[];
  const reverted = revertMap(was, became, is, '', conflicts) as Unstructured;
  if (conflicts.length === 0) return reverted;
  return isAllOurs ? contentOf(before) : `someone else has changed ${conflicts[0]} since`;
}

/** Decides how to take back all the writes to one object, given oldest first. It never touches another's change. */
export function planReversal(entries: readonly Entry[], found: Unstructured | undefined): Reversal {
  const live = found?.metadata.deletionTimestamp && !entries[0]?.before ? undefined : found;
  let current = live && contentOf(live);
  for (const entry of entries.toReversed()) {
    const result = stepBack(entry, current, live);
    // What was made and is gone again needs no undoing, whatever was done to it in between.
    if (typeof result === 'string')
      return !live && !entries[0]?.before ? { type: 'nothing' } : { type: 'conflict', why: result };
    current = result;
  }
  if (!current) return live ? { type: 'delete' } : { type: 'nothing' };
  return live ? { type: 'rewrite', content: current } : { type: 'create', content: current };
}
