import type { ManagedFieldsEntry } from 'kubernetes-types/meta/v1.js';
import { valueAt } from '../../base/json.js';
import {
  annotationPath,
  type FieldSet,
  fieldSetAt,
  fieldsOf,
  fieldsUnder,
  isLeaf,
  isWithin,
  sameManager,
  setOf,
  UPDATE_MANAGER,
  union,
  withoutFields,
} from '../../kube/managed-fields.js';
import type { Unstructured } from '../../kube/objects.js';
import { differences } from '../../release/drift/differences.js';
import { isSecret } from '../../release/secrets.js';
import { LAST_APPLIED, RESTARTED_AT } from '../../rollout/last-applied.js';
import { podSpecPath } from '../../rollout/pod-spec.js';
import { REVISIONS_ANNOTATION } from '../../rollout/revision-marks.js';
import { isBuiltIn } from '../../verdict/resources/kinds.js';
import type { DesiredState } from '../plan/types.js';
import { exclusiveFields } from './exclusive-fields.js';

const PREVIOUS_TOOLS = ['kubectl-client-side-apply', 'kubectl', 'helm', 'rollwright'];
const RESTART_MARK = ['f:spec', 'f:template', ...annotationPath(RESTARTED_AT)];
const MARKS = annotationPath(REVISIONS_ANNOTATION);

export interface Ownership {
  entries: ManagedFieldsEntry[];
  mine: FieldSet;
  theirs: FieldSet;
  /** Whether the live object's entries have to be rewritten to be so. */
  isPending: boolean;
}

function isApplier(entry: ManagedFieldsEntry, manager: string): boolean {
  return sameManager(entry, { manager, operation: 'Apply' });
}

function isPreviousTool(entry: ManagedFieldsEntry, manager: string): boolean {
  if (entry.subresource || isApplier(entry, manager)) return false;
  const hasSavedConfig =
    entry.manager === 'kubectl-create' && fieldSetAt(fieldsOf(entry), annotationPath(LAST_APPLIED));
  return PREVIOUS_TOOLS.includes(entry.manager ?? '') || Boolean(hasSavedConfig);
}

/** Who applies a Secret's `stringData` is recorded as its owner, though the keys are stored under `data`. */
function asStored(fields: FieldSet, object: Unstructured): FieldSet {
  const { 'f:stringData': keys, ...rest } = fields;
  return isSecret(object) && keys ? union(rest, { 'f:data': keys }) : fields;
}

/** The API server copies `serviceAccountName` to an older field, and back from there once it is dropped. */
function accountAlias(object: Unstructured, mine: FieldSet, theirs: FieldSet): string[][] {
  const pod = podSpecPath(object);
  if (!pod || valueAt(object, ...pod, 'serviceAccountName') || valueAt(object, ...pod, 'serviceAccount')) return [];
  const pathOf = (field: string) => [...pod, field].map((step) => `f:${step}`);
  const name = pathOf('serviceAccountName');
  return fieldSetAt(mine, name) && !fieldSetAt(theirs, name) ? [pathOf('serviceAccount')] : [];
}

/** An apply converts a custom resource to each version that its managers have used, and fails on a field that one lacks. */
export function hasOlderVersions(live: Unstructured, object: Unstructured): boolean {
  const own =
    live.metadata.managedFields?.filter(({ operation, subresource }) => operation === 'Apply' && !subresource) ?? [];
  return !isBuiltIn(object) && own.some(({ apiVersion }) => apiVersion !== object.apiVersion);
}

/**
 * Who owns what once we have taken over from the tools that shipped the object before. An apply drops the fields that
 * are ours alone and that it leaves out, so the `keptFields` ones are given up, and stay as they are.
 */
export function takeOver(
  live: Unstructured,
  { object, keptFields, droppedFields = [] }: Pick<DesiredState, 'object' | 'keptFields' | 'droppedFields'>,
  manager: string,
): Ownership {
  const isMigrating = hasOlderVersions(live, object);
  const present = (live.metadata.managedFields ?? []).map((entry) =>
    isMigrating ? { ...entry, apiVersion: object.apiVersion } : entry,
  );
  const own = present.find((entry) => isApplier(entry, manager));
  const inherited = present.filter((entry) => isPreviousTool(entry, manager));
  const foreign = present.filter((entry) => entry !== own && !inherited.includes(entry));
  const held = [own, ...inherited].map((entry) => asStored(fieldsOf(entry), object)).reduce(union);
  const claimed = [
    ...exclusiveFields(live, object),
    ...droppedFields,
    ...accountAlias(object, held, foreign.map(fieldsOf).reduce(union, {})),
  ];
  const all = claimed.map(setOf).reduce(union, held);
  const setsRestartMark = valueAt(object, ...RESTART_MARK.map((step) => step.slice(2))) !== undefined;
  const markPaths = setsRestartMark ? [MARKS] : [MARKS, RESTART_MARK];
  const mine = withoutFields(all, ...markPaths, ...keptFields);
  const others = foreign.map((entry) => ({ ...entry, fieldsV1: withoutFields(fieldsOf(entry), ...claimed) }));
  // A map that is ours alone would be dropped whole, with the marks in it.
  const marks = fieldsUnder(all, ...markPaths);
  const keeper = {
    manager: UPDATE_MANAGER,
    operation: 'Update',
    apiVersion: object.apiVersion,
    fieldsType: 'FieldsV1',
  };
  const theirs = isLeaf(marks) ? others : merge(others, [{ ...keeper, fieldsV1: marks }]);
  const applier = { ...keeper, ...own, manager, operation: 'Apply', fieldsV1: mine };
  return {
    entries: [applier, ...theirs],
    mine,
    theirs: theirs.map(fieldsOf).reduce(union, {}),
    isPending:
      isMigrating || inherited.length + claimed.length > 0 || !isLeaf(fieldsUnder(all, ...markPaths, ...keptFields)),
  };
}

function merge(entries: readonly ManagedFieldsEntry[], more: readonly ManagedFieldsEntry[]): ManagedFieldsEntry[] {
  const joined = entries.map((entry) => ({
    ...entry,
    fieldsV1: union(fieldsOf(entry), fieldsOf(more.find((other) => sameManager(entry, other)))),
  }));
  return [...joined, ...more.filter((other) => !entries.some((entry) => sameManager(entry, other)))];
}

/** The entries with one more field for our own updates. */
export function alsoOwning({ apiVersion, metadata }: Unstructured, path: readonly string[]): ManagedFieldsEntry[] {
  const claim = {
    manager: UPDATE_MANAGER,
    operation: 'Update',
    apiVersion,
    fieldsType: 'FieldsV1',
    fieldsV1: setOf(path),
  };
  return merge(metadata.managedFields ?? [], [claim]);
}

/**
 * Entries that give the object a new version and nothing else: a claim to a field that it does not have. No controller
 * acts on that, and `ownersAfterRestore` drops it.
 */
export function withGuardFieldManager(live: Unstructured): ManagedFieldsEntry[] {
  return alsoOwning(live, annotationPath('rollwright.dev/fence'));
}

/** Who owns what after a restore: those who did before the deploy, and whoever has set something since. */
export function ownersAfterRestore(
  live: Unstructured,
  before: Unstructured,
  managers: readonly string[],
): ManagedFieldsEntry[] {
  const since = (live.metadata.managedFields ?? [])
    .filter((entry) => !managers.some((manager) => isApplier(entry, manager)))
    .map((entry) =>
      entry.manager === UPDATE_MANAGER
        ? { ...entry, fieldsV1: fieldsUnder(fieldsOf(entry), MARKS, RESTART_MARK, ['f:spec', 'f:paused']) }
        : entry,
    );
  const isOurs = (entry: ManagedFieldsEntry) =>
    entry.manager === UPDATE_MANAGER || managers.some((manager) => isApplier(entry, manager));
  // To claim a field that someone has changed since would hide their drift.
  const changed = differences(before, live, UPDATE_MANAGER)
    .filter((one) => !one.isOurs && !one.owners.some(isOurs))
    .map(({ path }) => path);
  const former = (before.metadata.managedFields ?? []).map((entry) => ({
    ...entry,
    fieldsV1: withoutFields(fieldsOf(entry), ...changed),
  }));
  return merge(since, former);
}

/** Whether a manager other than ours has written to the object since `before`. */
export function othersHaveWritten(live: Unstructured, before: Unstructured | null, manager: string): boolean {
  const earlier = before?.metadata.managedFields ?? [];
  // The time has only seconds. An entry also shrinks without a write of its own, when ours takes fields from it.
  const isOld = (entry: ManagedFieldsEntry) =>
    earlier.some(
      (old) => sameManager(old, entry) && old.time === entry.time && isWithin(fieldsOf(entry), fieldsOf(old)),
    );
  return (live.metadata.managedFields ?? [])
    .filter((entry) => entry.subresource !== 'status' && !isApplier(entry, manager))
    .some((entry) => entry.manager !== UPDATE_MANAGER && !isOld(entry));
}
