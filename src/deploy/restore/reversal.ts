import { sameJson } from '../../base/equality.js';
import type { Json, JsonMap } from '../../base/json.js';
import { isMap, isPartOf, valueAt, withValue } from '../../base/json.js';
import { groupKind, nameOf } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Address } from '../../kube/resources.js';
import { contentOf, sameContent, sameData, userContentOf } from '../../release/content.js';
import { withoutPlaceholders } from '../../release/drift/placeholders.js';
import type { JournalEntry } from '../../release/journal/format.js';
import { belongsTo, RELEASE_ANNOTATION, releasesOf } from '../../release/ownership.js';
import { isSecret } from '../../release/secrets.js';
import { LAST_APPLIED } from '../../rollout/last-applied.js';
import { isJobType } from '../../rollout/workloads.js';
import { mayRestoreByReplacing } from '../apply/replace.js';
import { othersHaveWritten } from '../apply/takeover.js';
import { RETENTION } from '../plan/claims.js';
import { jobResult } from '../plan/jobs.js';
import { deployPartOf, ROLL_TOKEN } from '../plan/roll.js';

type Value = Json | undefined;

/** What it takes to bring one object back. */
export type Reversal =
  | { type: 'rewrite'; content: Unstructured }
  | { type: 'create'; content: Unstructured }
  | { type: 'delete' }
  | { type: 'nothing' }
  /** `forced` is what it takes in spite of the other's change, where that can be done. */
  | { type: 'conflict'; why: string; forced?: Reversal | undefined };

/** Someone else's value in these is no reason to leave the rest as it is. */
const CONFLICT_FREE = [
  '.spec.replicas',
  `.metadata.annotations.${LAST_APPLIED}`,
  `.metadata.annotations.${RELEASE_ANNOTATION}`,
];

const ROLL_PATH = `.${ROLL_TOKEN.join('.')}`;

function byName(list: Value): JsonMap | undefined {
  if (list !== undefined && !Array.isArray(list)) return undefined;
  const entries = (list ?? []).map((item) => [valueAt(item, 'name'), item] as const);
  const isKeyed =
    entries.every(([name]) => typeof name === 'string') &&
    new Set(entries.map(([name]) => name)).size === entries.length;
  // The prefix keeps a name that looks like a number in its place.
  return isKeyed ? Object.fromEntries(entries.map(([name, item]) => [`[${name}]`, item])) : undefined;
}

/**
 * One field at the two ends of all the writes: before the first, and as it was found before any was taken back. Further
 * values are how someone else had left it by our later writes, where this one may never have landed.
 */
type Ends = readonly Value[];

function revertMap(before: Value, after: Value, live: Value, ends: Ends, path: string, conflicts: string[]): JsonMap {
  const keys = new Set([before, live].flatMap((map) => Object.keys(isMap(map) ? map : {})));
  const fields = [...keys].map((key) => {
    const inner = key.startsWith('[') ? path + key : `${path}.${key}`;
    const innerEnds = ends.map((end) => valueAt(end, key));
    return [
      key,
      revertValue(valueAt(before, key), valueAt(after, key), valueAt(live, key), innerEnds, inner, conflicts),
    ];
  });
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}

/** Takes back the step from `before` to `after`, and keeps what others have done since. Where both met, it notes the path. */
function revertValue(before: Value, after: Value, live: Value, ends: Ends, path: string, conflicts: string[]): Value {
  if (sameJson(before, after) || sameJson(live, before)) return live;
  if (sameJson(live, after)) return before;
  // What is left of a list item that we added, without our fields, would not even have a name.
  const isOurItem = before === undefined && path.endsWith(']');
  if (isMap(live) && !isOurItem && [before, after].every((value) => value === undefined || isMap(value))) {
    return revertMap(before, after, live, ends, path, conflicts);
  }
  const [was, became, is] = [before, after, live].map(byName);
  if (Array.isArray(live) && was && became && is)
    return Object.values(revertMap(was, became, is, ends.map(byName), path, conflicts)) as Json[];
  const [original, found, ...theirs] = ends;
  if (path === ROLL_PATH && live !== undefined) {
    if (deployPartOf(live) === deployPartOf(after)) return before;
    if ([before, original].some((token) => deployPartOf(token) === deployPartOf(live))) return live;
  }
  if (theirs.some((value) => sameJson(live, value))) return live;
  // A restore that was cut short has been here already.
  if (CONFLICT_FREE.includes(path) || sameJson(live, original)) return live;
  // Someone's change between two of our writes, which the later one has replaced.
  if (!sameJson(live, found)) return before;
  conflicts.push(path.slice(1));
  return before;
}

/** Controllers and webhooks add to a new object, so more is fine, except more data in a ConfigMap or Secret. */
function isAsCreated(after: Unstructured, current: Unstructured): boolean {
  // The retention policy is ours to change, just before the deletion.
  const [made, now] = [after, current].map((object) =>
    withValue(withValue(userContentOf(object), ['spec', 'replicas'], undefined), RETENTION, undefined),
  );
  const holdsOnlyData =
    groupKind(after) === '/ConfigMap' || (isSecret(after) && after.type !== 'kubernetes.io/service-account-token');
  return isPartOf(made, now) && (!holdsOnlyData || sameData(after, current));
}

/** What an object was before one write. With `why`, to make it so would overwrite someone else's change. */
type StepBack = { content: Unstructured | undefined; why?: string | undefined };

function stepBack(
  entry: JournalEntry,
  later: readonly JournalEntry[],
  current: Unstructured | undefined,
  live: Unstructured | undefined,
  original: Unstructured | null | undefined,
): StepBack {
  const { before, after } = entry;
  if (original && sameContent(live, original)) return { content: current };
  if (!after) return { content: current ?? (before && !isJobType(before) ? contentOf(before) : undefined) };
  if (!current && before)
    return { content: contentOf(before), why: entry.replaced ? undefined : 'someone else deleted it' };
  if (!current) return { content: undefined };
  // A dry run cannot foresee all, such as a port that the server picks. If no one else has written, all is ours.
  const isAllOurs = !entry.confirmed && live !== undefined && !othersHaveWritten(live, before, entry.fieldManager);
  if (!before) {
    if (!releasesOf(after).every((release) => belongsTo(current, release)))
      return { content: current, why: 'it is no longer part of this release' };
    const made = live && !isSecret(after) ? withoutPlaceholders(after, after, live, entry.fieldManager) : after;
    const isUntouched = entry.temporary || isAllOurs || isAsCreated(made, current);
    return { content: undefined, why: isUntouched ? undefined : 'someone else has changed it since' };
  }
  const conflicts: string[] = [];
  const [was, became, is] = [contentOf(before), contentOf(after), current] as JsonMap[];
  const met = entry.confirmed ? [] : later.flatMap((next) => next.before ?? []);
  const theirs = met.filter((found) => othersHaveWritten(found, before, entry.fieldManager));
  const ends = [original, live, ...theirs].map((end) => (end ? contentOf(end) : undefined)) as Ends;
  const reverted = revertMap(was, became, is, ends, '', conflicts) as Unstructured;
  if (conflicts.length === 0) return { content: reverted };
  return isAllOurs
    ? { content: contentOf(before) }
    : { content: reverted, why: `someone else has changed ${conflicts[0]} since` };
}

/** The old Job cannot come back without running again. Ours stays in its place, unless it has yet to finish. */
function reverseReplacement(entries: readonly JournalEntry[], live: Unstructured | undefined): Reversal {
  const original = entries[0]?.before;
  const isOurs =
    live &&
    !live.metadata.deletionTimestamp &&
    live.metadata.uid !== original?.metadata.uid &&
    entries.some(({ after, confirmed }) =>
      confirmed ? after?.metadata.uid === live.metadata.uid : after && sameJson(releasesOf(after), releasesOf(live)),
    );
  return isOurs && (!original || !jobResult(live)) ? { type: 'delete' } : { type: 'nothing' };
}

/** Decides how to take back all the writes to one object, given oldest first. It never touches another's change. */
export function planReversal(entries: readonly JournalEntry[], found: Unstructured | undefined): Reversal {
  if (entries.some(({ replaced, address }) => replaced && isJobType(address.resource)))
    return reverseReplacement(entries, found);
  const isGoing = Boolean(found?.metadata.deletionTimestamp);
  const original = entries[0]?.before;
  if (isGoing && original && !isJobType(original)) return { type: 'conflict', why: 'it is being deleted' };
  const live = isGoing ? undefined : found;
  // A kill may have come between a deletion and the creation that follows it.
  if (!live && original && mayRestoreByReplacing(entries)) return { type: 'create', content: contentOf(original) };
  let current = live && contentOf(live);
  let why: string | undefined;
  for (const [i, entry] of [...entries.entries()].toReversed()) {
    const step = stepBack(entry, entries.slice(i + 1), current, live, original);
    [current, why] = [step.content, why ?? step.why];
  }
  // What was made and is gone again needs no undoing, whatever was done to it in between. Jobs go by themselves.
  if (why && !live && (!original || isJobType(original))) return { type: 'nothing' };
  const reversal: Reversal = current
    ? { type: live ? 'rewrite' : 'create', content: current }
    : { type: live ? 'delete' : 'nothing' };
  return why ? { type: 'conflict', why, forced: reversal } : reversal;
}

export function conflictProblem(
  address: Address,
  why: string,
): { address: Address; message: string; isPending: boolean } {
  return { address, message: `${nameOf(address)} is left as it is: ${why}`, isPending: false };
}
