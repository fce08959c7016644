import type { ManagedFieldsEntry } from 'kubernetes-types/meta/v1.js';
import type { Unstructured } from '../kube/objects.js';
import {
  annotationPath,
  type FieldSet,
  fieldsOf,
  isLeaf,
  OWN_MANAGER,
  only,
  sameManager,
  union,
  without,
} from '../rollout/field-sets.js';
import { RESTARTED_AT } from '../rollout/last-applied.js';
import { MARKS_ANNOTATION } from '../rollout/marks.js';
import { asWorkload } from './identity.js';
import { valueAt } from './json-path.js';

const PREDECESSORS = ['kubectl-client-side-apply', 'kubectl', 'helm'];
const RESTART_MARK = ['f:spec', 'f:template', ...annotationPath(RESTARTED_AT)];
const MARKS = annotationPath(MARKS_ANNOTATION);
export const REPLICAS = ['f:spec', 'f:replicas'];

export interface Ownership {
  entries: ManagedFieldsEntry[];
  mine: FieldSet;
  theirs: FieldSet;
  /** Whether the live object's entries have to be rewritten to be so. */
  isPending: boolean;
}

export function isApplier(entry: ManagedFieldsEntry, manager: string): boolean {
  return sameManager(entry, { manager, operation: 'Apply' });
}

/** The API server's defaults for a rolling update belong to no one, so no apply drops them, and they forbid any other strategy. */
function staleStrategy(live: Unstructured, object: Unstructured): string[][] {
  const field = asWorkload(object)?.kind === 'Deployment' ? 'strategy' : 'updateStrategy';
  const type = valueAt(asWorkload(object), 'spec', field, 'type');
  const isStale = type && type !== 'RollingUpdate' && type !== valueAt(live, 'spec', field, 'type');
  return isStale ? [['f:spec', `f:${field}`, 'f:rollingUpdate']] : [];
}

function setOf(path: readonly string[]): FieldSet {
  return path.reduceRight((child: FieldSet, step) => ({ [step]: child }), {});
}

/**
 * Who owns what once we have taken over from the tools that shipped the object before. An apply drops the fields that
 * are ours alone and that it leaves out, so the `spared` ones are given up, and stay as they are.
 */
export function takeOver(
  live: Unstructured,
  object: Unstructured,
  manager: string,
  spared: readonly string[][],
): Ownership {
  const present = live.metadata.managedFields ?? [];
  const isPredecessor = (entry: ManagedFieldsEntry) =>
    !entry.subresource && !isApplier(entry, manager) && PREDECESSORS.includes(entry.manager ?? '');
  const own = present.find((entry) => isApplier(entry, manager));
  const inherited = present.filter(isPredecessor);
  const claimed = staleStrategy(live, object);
  const all = [fieldsOf(own), ...inherited.map(fieldsOf), ...claimed.map(setOf)].reduce(union);
  const mine = without(all, MARKS, RESTART_MARK, ...spared);
  const others = present
    .filter((entry) => entry !== own && !isPredecessor(entry))
    .map((entry) => ({ ...entry, fieldsV1: without(fieldsOf(entry), ...claimed) }));
  // A map that is ours alone would be dropped whole, with the marks in it.
  const marks = only(all, MARKS, RESTART_MARK);
  const keeper = { manager: OWN_MANAGER, operation: 'Update', apiVersion: object.apiVersion, fieldsType: 'FieldsV1' };
  const theirs = isLeaf(marks) ? others : merge(others, [{ ...keeper, fieldsV1: marks }]);
  const applier = { ...keeper, ...own, manager, operation: 'Apply', fieldsV1: mine };
  return {
    entries: [applier, ...theirs],
    mine,
    theirs: theirs.map(fieldsOf).reduce(union, {}),
    isPending: inherited.length + claimed.length > 0 || !isLeaf(only(all, MARKS, RESTART_MARK, ...spared)),
  };
}

function merge(entries: readonly ManagedFieldsEntry[], more: readonly ManagedFieldsEntry[]): ManagedFieldsEntry[] {
  const joined = entries.map((entry) => ({
    ...entry,
    fieldsV1: union(fieldsOf(entry), fieldsOf(more.find((other) => sameManager(entry, other)))),
  }));
  return [...joined, ...more.filter((other) => !entries.some((entry) => sameManager(entry, other)))];
}

/** Who owns what after a restore: those who did before the deploy, and whoever has set something since. */
export function handBack(live: Unstructured, before: Unstructured, managers: readonly string[]): ManagedFieldsEntry[] {
  const since = (live.metadata.managedFields ?? [])
    .filter((entry) => !managers.some((manager) => isApplier(entry, manager)))
    .map((entry) =>
      entry.manager === OWN_MANAGER
        ? { ...entry, fieldsV1: only(fieldsOf(entry), MARKS, RESTART_MARK, ['f:spec', 'f:paused']) }
        : entry,
    );
  return merge(since, before.metadata.managedFields ?? []);
}

/** Whether a manager other than ours has written to the object since `before`. */
export function othersHaveWritten(live: Unstructured, before: Unstructured | null, manager: string): boolean {
  const earlier = before?.metadata.managedFields ?? [];
  return (live.metadata.managedFields ?? [])
    .filter((entry) => entry.subresource !== 'status' && !isApplier(entry, manager))
    .some(
      (entry) =>
        entry.manager !== OWN_MANAGER && !earlier.some((old) => sameManager(old, entry) && old.time === entry.time),
    );
}
