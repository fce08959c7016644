import type { ManagedFieldsEntry } from 'kubernetes-types/meta/v1.js';
import type { Json } from '../../base/json.js';
import { childAt } from '../../kube/field-paths.js';
import type { FieldSet } from '../../kube/managed-fields.js';
import type { Unstructured } from '../../kube/objects.js';

/** One place in the last files, the new files and the live object. */
export interface Sides {
  last: Json | undefined;
  given: Json | undefined;
  live: Json | undefined;
}

export function childrenOf(owned: FieldSet, { last, given, live }: Sides): [string, FieldSet, Sides][] {
  return Object.entries(owned).map(([step, child = {}]) => [
    step,
    child,
    { last: childAt(last, step), given: childAt(given, step), live: childAt(live, step) },
  ]);
}

export function foreignEntries(live: Unstructured, manager: string): ManagedFieldsEntry[] {
  return (live.metadata.managedFields ?? []).filter((entry) => entry.manager !== manager && !entry.subresource);
}
