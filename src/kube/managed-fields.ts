import type { ManagedFieldsEntry } from 'kubernetes-types/meta/v1.js';
import type { Unstructured } from './objects.js';

/**
 * A set of fields, as `managedFields` holds it. `f:NAME` is a field, `k:JSON` a list item by its keys and `v:JSON` an
 * item of a set. An empty node is a member; one with children is a member only if it has the child `.`.
 */
export interface FieldSet {
  [step: string]: FieldSet | undefined;
}

/** The field manager of every write that is not a server-side apply. */
export const UPDATE_MANAGER = 'rollwright-rollout';

function children(set: FieldSet): [string, FieldSet][] {
  return Object.entries(set).flatMap(([step, child]) => (child ? [[step, child] as [string, FieldSet]] : []));
}

export function isLeaf(set: FieldSet): boolean {
  return children(set).length === 0;
}

/** Writes a member without children in the same way as one with. */
function spelledOut(set: FieldSet): FieldSet {
  return isLeaf(set) ? { '.': {} } : set;
}

export function fieldsOf(entry: ManagedFieldsEntry | undefined): FieldSet {
  return { ...entry?.fieldsV1 };
}

export function union(a: FieldSet, b: FieldSet): FieldSet {
  const merged = { ...a };
  for (const [step, child] of children(b)) {
    const own = a[step];
    merged[step] = !own || (isLeaf(own) && isLeaf(child)) ? child : union(spelledOut(own), spelledOut(child));
  }
  return merged;
}

/** The set without anything at or below some paths. */
export function withoutFields(set: FieldSet, ...paths: string[][]): FieldSet {
  return paths.reduce((rest: FieldSet, [step = '', ...below]) => {
    const { [step]: child, ...others } = rest;
    if (!child || (below.length > 0 && isLeaf(child))) return rest;
    const kept = below.length > 0 ? withoutFields(child, below) : {};
    return isLeaf(kept) ? others : { ...others, [step]: kept };
  }, set);
}

export function fieldSetAt(set: FieldSet, path: readonly string[]): FieldSet | undefined {
  return path.reduce((node: FieldSet | undefined, step) => node?.[step], set);
}

/** The part of the set at or below some paths. */
export function fieldsUnder(set: FieldSet, ...paths: string[][]): FieldSet {
  return paths.reduce((found: FieldSet, path) => {
    const node = fieldSetAt(set, path);
    return node
      ? union(
          found,
          path.reduceRight((child: FieldSet, step) => ({ [step]: child }), node),
        )
      : found;
  }, {});
}

/** Whether `whole` reaches every path that `part` does. */
export function isWithin(part: FieldSet, whole: FieldSet | undefined): boolean {
  return whole !== undefined && children(part).every(([step, child]) => step === '.' || isWithin(child, whole[step]));
}

export function countFields(set: FieldSet | undefined): number {
  return set ? children(set).reduce((sum, [, child]) => sum + 1 + countFields(child), 0) : 0;
}

export function annotationPath(name: string): string[] {
  return ['f:metadata', 'f:annotations', `f:${name}`];
}

export function sameManager(a: ManagedFieldsEntry, b: ManagedFieldsEntry): boolean {
  return a.manager === b.manager && a.operation === b.operation && (a.subresource ?? '') === (b.subresource ?? '');
}

/** The entries that own something. The API server takes an empty list as "no change", and one empty entry as "none". */
export function storable(entries: readonly ManagedFieldsEntry[]): ManagedFieldsEntry[] {
  const owning = entries.filter((entry) => !isLeaf(fieldsOf(entry)));
  return owning.length > 0 ? owning : [{}];
}

/** Whether a field comes from someone's files, and not from a controller or a webhook. */
export function isAppliedField({ metadata }: Unstructured, path: readonly string[]): boolean {
  return (
    metadata.managedFields?.some((entry) => entry.operation === 'Apply' && fieldSetAt(fieldsOf(entry), path)) ?? false
  );
}

export function setOf(path: readonly string[]): FieldSet {
  return path.reduceRight((child: FieldSet, step) => ({ [step]: child }), {});
}

export const REPLICAS = ['f:spec', 'f:replicas'];
