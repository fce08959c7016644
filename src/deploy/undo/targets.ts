// What each object is to become in an undo. The journal's writes lead back to what was running before a deploy. The
// revision's files then put right what someone had changed by hand, before that deploy or after it.

import type { ManagedFieldsEntry } from 'kubernetes-types/meta/v1.js';
import { uniqueBy } from '../../base/collections.js';
import { sameJson } from '../../base/equality.js';
import { withValue } from '../../base/json.js';
import { valueAtPath, withFieldOf } from '../../kube/field-paths.js';
import { keyOf } from '../../kube/identity.js';
import {
  fieldsOf,
  isAppliedField,
  REPLICAS,
  sameManager,
  setOf,
  UPDATE_MANAGER,
  union,
  withoutFields,
} from '../../kube/managed-fields.js';
import type { Unstructured } from '../../kube/objects.js';
import type { LiveObjects } from '../../kube/read-objects.js';
import { contentOf, sameContent, sameData, snapshotOf, userContentOf } from '../../release/content.js';
import { differences, isByController, isReplicas } from '../../release/drift/differences.js';
import { withoutPlaceholders } from '../../release/drift/placeholders.js';
import type { Shipped, ShippedObjects } from '../../release/drift/shipped.js';
import { isLasting } from '../../release/drift/shipped.js';
import type { JournalEntry } from '../../release/journal/format.js';
import type { ObjectHistory } from '../../release/journal/object-history.js';
import { historiesOf } from '../../release/journal/object-history.js';
import { otherReleasesOf, RELEASE_ANNOTATION, writeReleases } from '../../release/ownership.js';
import type { Release } from '../../release/release.js';
import { isConfiguration } from '../../rollout/pod-spec.js';
import { isWorkloadType } from '../../rollout/workloads.js';
import { exclusiveFields } from '../apply/exclusive-fields.js';
import { isRouteEntry } from '../canary/traffic/routers.js';
import { holdsData } from '../plan/claims.js';
import type { Expected } from '../plan/types.js';
import { liveForReversal } from '../restore/plan.js';
import type { Reversal } from '../restore/reversal.js';
import { planReversal } from '../restore/reversal.js';

export interface UndoInputs {
  release: Release;
  /** The writes to take back. */
  entries: readonly JournalEntry[];
  current: ShippedObjects;
  /** The revision to go to. None for a deploy that did not finish: that goes back to what was running before it. */
  goal: ShippedObjects | undefined;
  live: LiveObjects;
}

export interface UndoTarget extends ObjectHistory {
  live: Unstructured | undefined;
  /** Undefined where it is deleted, or stays away. */
  content: Unstructured | undefined;
  fieldManager: string;
  /** The fields that come from the files, and whether the count of replicas is someone else's. */
  fromFiles: string[][];
  keepsReplicas: boolean;
  /** Whether `entries` alone would not lead to `content`. */
  isAdjusted: boolean;
  /** Why the writes cannot be taken back without overwriting someone's change. */
  conflict: string | undefined;
}

function contentAfter(reversal: Reversal, live: Unstructured | undefined): Unstructured | undefined {
  if (reversal.type === 'conflict') return contentAfter(reversal.forced ?? { type: 'nothing' }, live);
  if (reversal.type === 'nothing') return live && !live.metadata.deletionTimestamp ? contentOf(live) : undefined;
  return reversal.type === 'delete' ? undefined : reversal.content;
}

function withOwners(object: Unstructured, ...sources: (Unstructured | null | undefined)[]): Unstructured {
  return withValue(
    object,
    ['metadata', 'managedFields'],
    sources.flatMap((source) => source?.metadata.managedFields ?? []),
  );
}

/** The fields to take from the files. What a controller has set, or has filled in, stays. */
function pathsFromFiles({ object, fieldManager }: Shipped, owned: Unstructured): string[][] {
  return differences(withoutPlaceholders(object, object, owned, fieldManager), owned, fieldManager)
    .filter((one) => !isByController(one, owned) && sameJson(one.given, valueAtPath(object, one.path)))
    .map(({ path }) => path);
}

function withFiles(content: Unstructured, files: Unstructured, paths: readonly string[][]): Unstructured {
  const overlaid = paths.reduce((object, path) => withFieldOf(object, files, path), content);
  return (paths.length > 0 ? exclusiveFields(overlaid, files) : []).reduce(
    (object, path) => withFieldOf(object, undefined, path),
    overlaid,
  );
}

/** A conflict may be with our own earlier undo, or lie in a field that is ours. Only another's field is worth a refusal. */
function overwritesOthers(live: Unstructured, content: Unstructured, fieldManager: string): boolean {
  return differences(userContentOf(live), withOwners(content, live), fieldManager).some(
    (one) => !one.isOurs && one.owners.length > 0 && !isReplicas(one),
  );
}

/** For an object that the journal has no earlier content of, since someone had deleted it. */
function contentFromFiles({ object }: Shipped, release: Release): Unstructured {
  return withValue(object, ['metadata', 'annotations', RELEASE_ANNOTATION], writeReleases([release]));
}

function conflictOf(
  reversal: Reversal,
  { live, content, fieldManager }: Pick<UndoTarget, 'live' | 'content' | 'fieldManager'>,
  followsFiles: boolean,
): string | undefined {
  if (reversal.type !== 'conflict')
    return reversal.type === 'nothing' && !live && content ? 'someone else deleted it' : undefined;
  const isRewrite = reversal.forced?.type === 'rewrite' && live && content && !sameContent(live, content);
  return followsFiles && isRewrite && !overwritesOthers(live, content, fieldManager) ? undefined : reversal.why;
}

/** Zero is what a maintenance has left, or an autoscaler that goes now. Only files that say so may lead back to it. */
function withPods(
  content: Unstructured,
  live: Unstructured | undefined,
  last: Shipped | undefined,
  wanted: Shipped | undefined,
): Unstructured {
  const [count, present, given = 1] = [content, live, wanted?.object].map((object) => valueAtPath(object, REPLICAS));
  if (!wanted || count !== 0 || !isWorkloadType(content) || !(present || last?.isAutoscaled)) return content;
  return withValue(content, ['spec', 'replicas'], wanted.isAutoscaled ? present : given);
}

function targetOf(
  { address, entries }: ObjectHistory,
  { release, current, goal, live: objects }: UndoInputs,
): UndoTarget {
  const key = keyOf(address);
  const [live, last] = [liveForReversal({ address, entries }, objects.get(key), 'dry-run'), current.get(key)];
  const wanted = otherReleasesOf(live, release).length > 0 ? undefined : goal?.get(key);
  const fieldManager = entries.at(-1)?.fieldManager ?? (last ?? wanted)?.fieldManager ?? UPDATE_MANAGER;
  const reversal: Reversal = entries.length > 0 ? planReversal(entries, live) : { type: 'nothing' };
  const restored = contentAfter(reversal, live);
  const base = restored ?? (wanted && (live && holdsData(live) ? contentOf(live) : contentFromFiles(wanted, release)));
  const isScaledByOthers = live !== undefined && isWorkloadType(live) && !isAppliedField(live, REPLICAS);
  const givesReplicas = valueAtPath(last?.object, REPLICAS) !== undefined && !last?.isAutoscaled;
  const keepsReplicas = goal !== undefined && isScaledByOthers && givesReplicas;
  const paths = wanted && base ? pathsFromFiles(wanted, withOwners(base, entries[0]?.before, live)) : [];
  const fromFiles = paths.filter((path) => !isReplicas({ path }) || !(isScaledByOthers || wanted?.isAutoscaled));
  const overlaid = base && wanted ? withFiles(base, wanted.object, fromFiles) : base;
  const content =
    overlaid && (keepsReplicas ? withFieldOf(overlaid, live, REPLICAS) : withPods(overlaid, live, last, wanted));
  const isForced = reversal.type === 'conflict' && reversal.forced !== undefined;
  return {
    ...{ address, entries, live, content, fieldManager, fromFiles, keepsReplicas },
    isAdjusted: isForced || keepsReplicas || !sameContent(content, restored),
    conflict: conflictOf(reversal, { live, content, fieldManager }, goal !== undefined),
  };
}

export function undoTargets(inputs: UndoInputs): UndoTarget[] {
  const unwritten = [...(inputs.goal?.values() ?? [])].map(({ address }) => ({ address, entries: [] }));
  return uniqueBy(
    [...unwritten, ...historiesOf(inputs.entries.filter((entry) => !isRouteEntry(entry)))],
    ({ address }) => keyOf(address),
  ).map((history) => targetOf(history, inputs));
}

export function changesObject({ live, content }: UndoTarget): boolean {
  return !sameJson(live && userContentOf(live), content && userContentOf(content));
}

/** As before the deploy, except that what comes from the files is ours, and a count that stays is not. */
function ownersOf({
  entries,
  live,
  fromFiles,
  keepsReplicas,
  fieldManager,
  address,
}: UndoTarget): ManagedFieldsEntry[] {
  const applier = {
    manager: fieldManager,
    operation: 'Apply',
    apiVersion: address.resource.apiVersion,
    fieldsType: 'FieldsV1',
  };
  const before =
    (entries[0]?.before ?? (live ? snapshotOf(live) : entries.at(-1)?.after))?.metadata.managedFields ?? [];
  const own = before.find((entry) => sameManager(entry, applier));
  const given = keepsReplicas ? [REPLICAS] : [];
  const fieldsV1 = withoutFields(fromFiles.map(setOf).reduce(union, fieldsOf(own)), ...given);
  const others = before
    .filter((entry) => entry !== own)
    .map((entry) => ({ ...entry, fieldsV1: withoutFields(fieldsOf(entry), ...fromFiles, ...given) }));
  // An object that is made from the files alone is ours as a whole.
  const whole = before.length > 0 ? {} : { 'f:spec': {}, 'f:data': {} };
  return [{ ...applier, ...own, fieldsV1: { ...whole, ...fieldsV1 } }, ...others];
}

/**
 * Writes that, taken back, lead from the live object to the target. They pass through all that the real ones wrote.
 * `wasReverted` is for configuration that an earlier try has put back already, and whose readers it may not have replaced.
 */
export function entriesTowards(target: UndoTarget, wasReverted: boolean): JournalEntry[] {
  const { address, entries, live, content, fieldManager, isAdjusted } = target;
  if (wasReverted && live && !changesObject(target)) {
    const before = snapshotOf(live);
    return [
      { address, before, after: { ...before, data: {}, binaryData: {} }, fieldManager, confirmed: true, readers: {} },
    ];
  }
  if (!isAdjusted || (entries.length === 0 && !changesObject(target))) return entries;
  const original = entries[0]?.before ?? live;
  const first = content
    ? { ...content, metadata: { ...content.metadata, uid: original?.metadata.uid, managedFields: ownersOf(target) } }
    : null;
  // No record says which pods have read what someone wrote by hand.
  const isUnrecorded = isConfiguration(address) && !(original && content && sameData(original, content));
  const writes = [...entries, { address, after: live ? snapshotOf(live) : null, fieldManager, confirmed: true }];
  return writes.map((entry, i) => ({
    ...entry,
    before: i === 0 ? first : (writes[i - 1]?.after ?? null),
    ...(isUnrecorded && { readers: {} }),
  }));
}

export function expectedAfter(targets: readonly UndoTarget[], { goal }: UndoInputs): Expected[] {
  return targets.flatMap(({ address, content: applied, fieldManager }) =>
    applied && isLasting(applied)
      ? [
          {
            address,
            object: goal?.get(keyOf(address))?.object ?? applied,
            fieldManager,
            applied,
            mayScaleToZero: goal?.get(keyOf(address))?.isAutoscaled,
          },
        ]
      : [],
  );
}
