import { sameJson } from '../../base/equality.js';
import { valueAt, withValue } from '../../base/json.js';
import { REPLICAS } from '../../kube/managed-fields.js';
import type { Unstructured } from '../../kube/objects.js';
import { withoutPlaceholders } from '../../release/drift/placeholders.js';
import { keepingHelmMarks } from '../../release/helm/marks.js';
import { RELEASE_ANNOTATION, releasesAfter, writeReleases } from '../../release/ownership.js';
import type { Release } from '../../release/release.js';
import { isSecret } from '../../release/secrets.js';
import { LAST_APPLIED } from '../../rollout/last-applied.js';
import { REVISIONS_ANNOTATION } from '../../rollout/revision-marks.js';
import { asWorkload, isJobType } from '../../rollout/workloads.js';
import { isReplaceable } from '../apply/replace.js';
import { droppedFields } from '../apply/three-way.js';
import { ROLL_TOKEN } from './roll.js';
import type { DesiredState, FileObject, PlanOptions } from './types.js';

const TIME_TO_LIVE = ['spec', 'ttlSecondsAfterFinished'];
/** A Job that deletes itself at once cannot be told from one that someone deleted. */
const SHORTEST_TIME_TO_LIVE = 30;
/** All annotations together may have 256 KiB. */
const LONGEST_LAST_APPLIED = 200_000;

interface Context {
  release: Release;
  live: Unstructured | undefined;
  /** Where the workload's pods must be replaced for their configuration. */
  rollToken?: string | undefined;
  isAutoscaled?: boolean;
  /** The object as the last files gave it, and whether their deploy was complete. */
  last: Unstructured | undefined;
  wasComplete: boolean;
  /** For a Job whose configuration changes. */
  rerun: boolean;
  options: Pick<PlanOptions, 'fieldManager' | 'forceReplace'>;
}

function annotated(object: Unstructured, name: string, text: string): Unstructured {
  return withValue(object, ['metadata', 'annotations', name], text);
}

/** What is sent for one object of the files. */
export function desiredStateOf(
  { address, object: given, manifest, timing }: FileObject,
  context: Context,
): DesiredState {
  const { release, live, rollToken, isAutoscaled, last, options } = context;
  const filled = live ? withoutPlaceholders(last, given, live, options.fieldManager) : given;
  // The marks in a saved object are of another time, or another cluster.
  let object = withValue(keepingHelmMarks(filled, live), ['metadata', 'annotations', REVISIONS_ANNOTATION], undefined);
  object = annotated(object, RELEASE_ANNOTATION, writeReleases(releasesAfter(live, release)));
  // Kept current, so that a later `kubectl apply` still knows which fields to drop.
  const lastApplied = live?.metadata.annotations?.[LAST_APPLIED] && `${JSON.stringify(given)}\n`;
  if (lastApplied && lastApplied.length < LONGEST_LAST_APPLIED) object = annotated(object, LAST_APPLIED, lastApplied);

  const token = rollToken ?? valueAt(live, ...ROLL_TOKEN);
  if (asWorkload(object) && token !== undefined) object = withValue(object, ROLL_TOKEN, token);
  if (isAutoscaled) object = withValue(object, ['spec', 'replicas'], undefined);
  const timeToLive = isJobType(object) ? valueAt(object, ...TIME_TO_LIVE) : undefined;
  if (typeof timeToLive === 'number' && timeToLive >= 0)
    object = withValue(object, TIME_TO_LIVE, Math.max(timeToLive, SHORTEST_TIME_TO_LIVE));
  return {
    ...{ address, object, manifest },
    keptFields: isAutoscaled ? [REPLICAS] : [],
    filledKeys: Object.keys((isSecret(filled) && filled.data) || {}).filter(
      (key) => valueAt(filled, 'data', key) !== valueAt(given, 'data', key),
    ),
    droppedFields: live ? droppedFields(last, given, live, options.fieldManager) : [],
    rerun: timing.isHook || context.rerun,
    // What others have filled in would be lost.
    mayReplace: options.forceReplace && isReplaceable(given) && filled === given,
    isRepeat: context.wasComplete && sameJson(last, given),
  };
}
