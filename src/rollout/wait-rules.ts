// The annotations by which a user says when an object is ready or has failed, in the grammar of `kubectl wait --for`.

import { type JSONValue, jsonpath } from 'json-p3';
import { reference } from '../base/wording.js';
import { InvalidError, messageOf } from '../kube/errors.js';
import type { Unstructured } from '../kube/objects.js';
import { conditionsOf, isAboutGeneration } from '../verdict/health/conditions.js';
import type { ResourceContext, WaitRule, WaitRules } from '../verdict/resources/types.js';

const READY_WHEN = 'rollwright.dev/ready-when';
const FAILED_WHEN = 'rollwright.dev/failed-when';
const WAIT = 'rollwright.dev/wait';
const LONGEST_RULE = 1000;
const FORMS = "write it as for kubectl wait --for, such as condition=Ready or jsonpath='{.status.phase}'=Running";

const unquoted = (text: string) => text.trim().replace(/^(['"])(.*)\1$/s, '$2');

/** kubectl's paths have no `$`, and their names may hold dashes, slashes and escaped dots. */
function asStandardPath(path: string): string {
  const inner = unquoted(path)
    .replace(/^\{(.*)\}$/s, '$1')
    .replace(/^\$?(?![.[])/, '.')
    .replace(/^\$/, '');
  const quoting = (whole: string, name?: string) =>
    name === undefined ? whole : `[${JSON.stringify(name.replaceAll('\\', ''))}]`;
  return `$${inner.replace(/"[^"]*"|'[^']*'|\.\.|\d+\.\d+|\.((?:\\.|[\w/-])+)/g, quoting)}`;
}

function conditionRule(type: string, status = 'True'): WaitRule['holdsFor'] {
  const same = (a: string, b: string) => a.toLowerCase() === b.toLowerCase();
  return (object) =>
    conditionsOf(object).some((one) => same(one.type, type) && same(one.status, status) && !one.isStale);
}

function pathRule(path: string, value: string | undefined): WaitRule['holdsFor'] {
  const query = jsonpath.compile(asStandardPath(path));
  return (object) => {
    const found = query.query(object as unknown as JSONValue).values();
    return found.length > 0 && (value === undefined || found.every((one) => String(one) === unquoted(value)));
  };
}

function parseRule(text: string): WaitRule {
  if (text.length > LONGEST_RULE) throw new Error(`it is longer than ${LONGEST_RULE} characters`);
  const [, type, status] = /^condition=([^=\s]+)(?:=(\w+))?$/i.exec(text) ?? [];
  // A comparison in a filter has two signs, or comes after !, < or >.
  const [, path, value] = /^jsonpath=((?:[=!<>]=|[^=])+)(?:=(.+))?$/s.exec(text) ?? [];
  const holds = type
    ? conditionRule(type, status)
    : path
      ? pathRule(path, value)
      : text === 'create'
        ? () => true
        : undefined;
  if (!holds) throw new Error(FORMS);
  return { text, holdsFor: (object) => isAboutGeneration(object, object.status) !== false && holds(object) };
}

/** Throws an `InvalidError` for one that cannot be parsed. `locate` says where an annotation was written. */
export function waitRulesOf(
  object: Unstructured,
  locate: (annotation: string) => string = () => reference(object),
): WaitRules & Pick<ResourceContext, 'skipReason'> {
  const annotations = object.metadata.annotations ?? {};
  const invalid = (name: string, why: string) =>
    new InvalidError(`${locate(name)}: the annotation ${name} is not valid: ${why}`);
  const rule = (name: string) => {
    try {
      return annotations[name] === undefined ? undefined : parseRule(String(annotations[name]).trim());
    } catch (error) {
      throw invalid(name, messageOf(error));
    }
  };
  const wait = annotations[WAIT] ?? 'true';
  if (wait !== 'true' && wait !== 'false') throw invalid(WAIT, 'it takes "true" or "false", in quotes');
  return {
    readyWhen: rule(READY_WHEN),
    failedWhen: rule(FAILED_WHEN),
    skipReason: wait === 'false' ? `it has ${WAIT}: "false"` : undefined,
  };
}
