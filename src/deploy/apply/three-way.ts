// Compares the last files, the new files and the live object, in the fields that other field managers own.

import type { ManagedFieldsEntry } from 'kubernetes-types/meta/v1.js';
import { sameJson } from '../../base/equality.js';
import type { Json } from '../../base/json.js';
import { isMap, isPartOf, valueAt, withValue } from '../../base/json.js';
import type { FieldSet } from '../../kube/managed-fields.js';
import { fieldsOf, isLeaf, union } from '../../kube/managed-fields.js';
import type { Unstructured } from '../../kube/objects.js';
import { isSecret } from '../../release/secrets.js';
import { podSpecPath } from '../../rollout/pod-spec.js';
import { replacementRule } from '../plan/jobs.js';
import type { DesiredState } from '../plan/types.js';
import { takeOver } from './takeover.js';

type Value = Json | undefined;
interface Sides {
  last: Value;
  given: Value;
  live: Value;
}

/** Tools that put whole files in the cluster. What they own is no controller's work. */
const SHIPS_FILES =
  /^(kubectl(-client-side-apply|-create|-replace)?|helm|argocd-.*|(kustomize|helm)-controller|rollwright.*)$/;
const DUMMY =
  /^\s*(placeholder|dummy|change.?me|replace.?me|to.?be.?(filled|replaced|set).*|todo|tbd|-|\{\}|\[\])?\s*$/i;

/** A step is written as in `managedFields`. A file may leave out a key that has a default, as a port's protocol has. */
function childAt(value: Value, step: string): Value {
  if (step.startsWith('f:')) return valueAt(value, step.slice(2));
  if (step === '.' || !Array.isArray(value)) return undefined;
  const wanted: Json = JSON.parse(step.slice(2));
  if (step.startsWith('v:')) return value.find((item) => sameJson(item, wanted));
  return value.find((item) => isMap(item) && isPartOf(wanted, { protocol: 'TCP', ...item }));
}

function childrenOf(owned: FieldSet, { last, given, live }: Sides): [string, FieldSet, Sides][] {
  return Object.entries(owned).map(([step, child = {}]) => [
    step,
    child,
    { last: childAt(last, step), given: childAt(given, step), live: childAt(live, step) },
  ]);
}

function foreignEntries(live: Unstructured, manager: string): ManagedFieldsEntry[] {
  return (live.metadata.managedFields ?? []).filter((entry) => entry.manager !== manager && !entry.subresource);
}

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

function isDummy(value: Json, isEncoded: boolean): boolean {
  if (typeof value === 'string') return DUMMY.test(isEncoded ? Buffer.from(value, 'base64').toString() : value);
  return typeof value === 'object' && Object.keys(value ?? {}).length === 0;
}

function withoutFilled(owned: FieldSet, sides: Sides, isFilled: (step: string, sides: Sides) => boolean): Value {
  return childrenOf(owned, sides).reduce((result: Value, [step, child, inner]) => {
    if (inner.given === undefined) return result;
    const isOmitted =
      step.startsWith('f:') && isLeaf(child) && !sameJson(inner.given, inner.live) && isFilled(step, inner);
    const value = isOmitted ? undefined : withoutFilled(child, inner, isFilled);
    if (value === inner.given) return result;
    return Array.isArray(result)
      ? result.map((item) => (item === inner.given ? (value ?? item) : item))
      : withValue(result, [step.slice(2)], value);
  }, sides.given);
}

/** A key that was filled in with `kubectl apply` becomes ours at the takeover, and would go if it were left out. */
function withLiveKeys(last: Unstructured, secret: Unstructured, live: Unstructured): Unstructured {
  return Object.entries(isMap(secret.data) ? secret.data : {}).reduce((result, [key, value = null]) => {
    const filled = valueAt(live, 'data', key) ?? value;
    const stays = filled !== value && value === valueAt(last, 'data', key) && isDummy(value, true);
    return stays ? withValue(result, ['data', key], filled) : result;
  }, secret);
}

/**
 * The object without its placeholders: empty or dummy values that someone else has filled in, and that the files have not
 * changed since. In a Secret or a webhook configuration any value can be one, if a program has replaced it.
 */
export function withoutPlaceholders(
  last: Unstructured | undefined,
  given: Unstructured,
  live: Unstructured,
  manager: string,
): Unstructured {
  const isFilledByPrograms = given.kind.endsWith('WebhookConfiguration') || isSecret(given);
  const fillers = foreignEntries(live, manager).filter((entry) => !SHIPS_FILES.test(entry.manager ?? ''));
  const rest = fillers.reduce((object, entry) => {
    const isByHand = entry.manager?.startsWith('kubectl');
    if (isByHand && podSpecPath(given)) return object;
    const isFilled = (step: string, field: Sides) => {
      if (last && !sameJson(field.last, field.given)) return false;
      const isTakenOver = !isByHand && (step === 'f:caBundle' || (isFilledByPrograms && last !== undefined));
      return isTakenOver || isDummy(field.given ?? null, isSecret(given) || step === 'f:caBundle');
    };
    return withoutFilled(fieldsOf(entry), { last, given: object, live } as Sides, isFilled) as Unstructured;
  }, given);
  return last && isSecret(given) ? withLiveKeys(last, rest, live) : rest;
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
