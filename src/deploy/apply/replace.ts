// An object whose immutable field changes can only be deleted and made again.

import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import { sameJson } from '../../base/equality.js';
import { groupKind } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import type { JournalEntry } from '../../release/journal/format.js';
import { isConfiguration } from '../../rollout/pod-spec.js';
import { isJobType, templateOf } from '../../rollout/workloads.js';
import { listAt, textAt } from '../../verdict/health/conditions.js';
import { matches } from '../../verdict/ownership.js';
import { isBuiltIn } from '../../verdict/resources/kinds.js';
import { holdsData } from '../plan/claims.js';

/** Nobody can tell what goes with a custom resource when it is deleted. */
export function isReplaceable(object: Unstructured): boolean {
  return isBuiltIn(object) && !holdsData(object);
}

/** Whether a StatefulSet's successor can adopt its pods as they run. A pod's volumes and its DNS name are fixed. */
export function canAdoptPods(live: Unstructured, successor: Unstructured): boolean {
  if (groupKind(live) !== 'apps/StatefulSet') return false;
  const fixedInPods = (object: Unstructured) => [
    textAt(object, 'spec', 'serviceName'),
    ...listAt(object, 'spec', 'volumeClaimTemplates').map((template) => textAt(template, 'metadata', 'name')),
  ];
  return (
    sameJson(fixedInPods(live), fixedInPods(successor)) &&
    matches((successor as StatefulSet).spec?.selector, templateOf(live) ?? {})
  );
}

/** Whether the way back from these writes may need a replacement. A Job is never made again. */
export function mayRestoreByReplacing(entries: readonly JournalEntry[]): boolean {
  return entries.some(
    ({ address, before, after, replaced }) =>
      !isJobType(address.resource) &&
      (replaced || (isConfiguration(address) && before && after?.immutable === true && !before.immutable)),
  );
}
