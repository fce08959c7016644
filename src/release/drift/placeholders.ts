import { sameJson } from '../../base/equality.js';
import type { Json } from '../../base/json.js';
import { isMap, valueAt, withValue } from '../../base/json.js';
import type { FieldSet } from '../../kube/managed-fields.js';
import { fieldsOf, isLeaf } from '../../kube/managed-fields.js';
import type { Unstructured } from '../../kube/objects.js';
import { podSpecPath } from '../../rollout/pod-spec.js';
import { isSecret } from '../secrets.js';
import { isInteractive, shipsFiles } from './managers.js';
import type { Sides } from './sides.js';
import { childrenOf, foreignEntries } from './sides.js';

type Value = Json | undefined;

const DUMMY =
  /^\s*(placeholder|dummy|change.?me|replace.?me|to.?be.?(filled|replaced|set).*|todo|tbd|-|\{\}|\[\])?\s*$/i;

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
  const fillers = foreignEntries(live, manager).filter((entry) => !shipsFiles(entry));
  const rest = fillers.reduce((object, entry) => {
    const isByHand = isInteractive(entry);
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
