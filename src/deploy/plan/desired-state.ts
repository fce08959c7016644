import { valueAt, withValue } from '../../base/json.js';
import { asWorkload, isJobType } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import type { JournalEntry } from '../../release/journal/format.js';
import { RELEASE_ANNOTATION, type Release, releasesAfter, writeReleases } from '../../release/release.js';
import { LAST_APPLIED } from '../../rollout/last-applied.js';
import { REVISIONS_ANNOTATION } from '../../rollout/revision-marks.js';
import type { DesiredState } from '../apply/dry-run.js';
import { REPLICAS } from '../apply/takeover.js';
import type { FileObject } from '../inputs/files.js';
import { ROLL_TOKEN, ROLL_VERSION } from './roll.js';

const TIME_TO_LIVE = ['spec', 'ttlSecondsAfterFinished'];
/** A Job that deletes itself at once cannot be told from one that someone deleted. */
const SHORTEST_TIME_TO_LIVE = 30;
/** All annotations together may have 256 KiB. */
const LONGEST_LAST_APPLIED = 200_000;

export interface Circumstances {
  release: Release;
  live: Unstructured | undefined;
  /** Where the workload's pods must be replaced for their configuration: a value that was never used. */
  rollToken: string | undefined;
  isAutoscaled: boolean;
}

/** Whether an earlier deploy, or its restore, changed the workload's configuration and ended before it had rolled it. */
export function owesRoll(entries: readonly JournalEntry[], live: Unstructured, wasRestoring: boolean): boolean {
  const token = valueAt(live, ...ROLL_TOKEN);
  if (wasRestoring && entries[0]?.before && valueAt(entries[0].before, ...ROLL_TOKEN) !== token) return true;
  return entries.some(
    ({ before, after }) =>
      before && after && valueAt(before, ...ROLL_TOKEN) === token && valueAt(after, ...ROLL_TOKEN) !== token,
  );
}

function annotated(object: Unstructured, name: string, text: string): Unstructured {
  return withValue(object, ['metadata', 'annotations', name], text);
}

/** What is sent for one object of the files. */
export function intentFor(
  { address, object: given, manifest, timing }: FileObject,
  circumstances: Circumstances,
): DesiredState {
  const { release, live, rollToken, isAutoscaled } = circumstances;
  // The marks in a saved object are of another time, or another cluster.
  let object = withValue(given, ['metadata', 'annotations', REVISIONS_ANNOTATION], undefined);
  object = annotated(object, RELEASE_ANNOTATION, writeReleases(releasesAfter(live, release)));
  // Kept current, so that a later `kubectl apply` still knows which fields to drop.
  const lastApplied = live?.metadata.annotations?.[LAST_APPLIED] && `${JSON.stringify(given)}\n`;
  if (lastApplied && lastApplied.length < LONGEST_LAST_APPLIED) object = annotated(object, LAST_APPLIED, lastApplied);

  const token = rollToken === undefined ? valueAt(live, ...ROLL_TOKEN) : `${ROLL_VERSION}:${rollToken}`;
  if (asWorkload(object) && token !== undefined) object = withValue(object, ROLL_TOKEN, token);
  if (isAutoscaled) object = withValue(object, ['spec', 'replicas'], undefined);
  const timeToLive = isJobType(object) ? valueAt(object, ...TIME_TO_LIVE) : undefined;
  if (typeof timeToLive === 'number' && timeToLive >= 0)
    object = withValue(object, TIME_TO_LIVE, Math.max(timeToLive, SHORTEST_TIME_TO_LIVE));
  return { address, object, manifest, keptFields: isAutoscaled ? [REPLICAS] : [], rerun: timing.isHook };
}
