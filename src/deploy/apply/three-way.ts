// Compares the last files, the new files and the live object, in the fields that other field managers own.

import { isPartOf } from '../../base/json.js';
import type { FieldSet } from '../../kube/managed-fields.js';
import { fieldsOf, isLeaf, union } from '../../kube/managed-fields.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Sides } from '../../release/drift/sides.js';
import { childrenOf, foreignEntries } from '../../release/drift/sides.js';
import { replacementRule } from '../plan/jobs.js';
import type { DesiredState } from '../plan/types.js';
import { takeOver } from './takeover.js';

function droppedIn(owned: FieldSet, sides: Sides, path: string[]): string[][] {
  return childrenOf(owned, sides).flatMap(([step, child, inner]) => {
    const { last, given, live } = inner;
    // An injected CA is of no use without the webhook around it, and the server refuses it there.
    if (step === 'f:caBundle' && sides.last !== undefined && sides.given === undefined) return [[...path, step]];
    if (last === undefined || live === undefined) return [];
    const isWhole = isLeaf(child) || !step.startsWith('f:');
    if (given === undefined && isWhole) return isPartOf(last, live) ? [[...path, step]] : [];
    return droppedIn(child, inner, [...path, step]);
  });
}

/** What the files have dropped, and would stay because the tool that shipped the object before owns it too. */
export function droppedFields(
  last: Unstructured | undefined,
  given: Unstructured,
  live: Unstructured,
  manager: string,
): string[][] {
  const owned = foreignEntries(live, manager).map(fieldsOf).reduce(union, {});
  return droppedIn(owned, { last, given, live } as Sides, []);
}

/** Whether an apply is certain to change nothing, so that the API server need not be asked. */
export function isSettled(desired: DesiredState, live: Unstructured, manager: string): boolean {
  if (!desired.isRepeat || live.metadata.deletionTimestamp || replacementRule(desired, live) === 'always') return false;
  // Whoever adds a key to a map that is replaced as a whole, such as a selector, becomes its owner.
  const isShared = foreignEntries(live, manager).some((entry) =>
    Object.keys(fieldsOf(entry)).some((step) => step !== 'f:metadata'),
  );
  const isOurs = live.metadata.managedFields?.some((entry) => entry.manager === manager && entry.operation === 'Apply');
  return !isShared && isOurs === true && isPartOf(desired.object, live) && !takeOver(live, desired, manager).isPending;
}
