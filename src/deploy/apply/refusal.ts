import type { StatusCause } from 'kubernetes-types/meta/v1.js';
import { sameJson } from '../../base/equality.js';
import type { Json } from '../../base/json.js';
import { isMap, isPartOf, valueAt } from '../../base/json.js';
import type { Redactor } from '../../base/redaction.js';
import { enumerate } from '../../base/wording.js';
import { type ApiError, hasCode } from '../../kube/errors.js';
import { groupKind, nameOf } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Address } from '../../kube/resources.js';
import { isSecret, withoutValues } from '../../release/secrets.js';
import { isJobType } from '../../rollout/workloads.js';
import type { DesiredState } from '../plan/types.js';
import { findInvalidValue } from './invalid-values.js';
import { isReplaceable } from './replace.js';

/** The API server will not take an object. The message has file, line and field. */
export class Refusal extends Error {
  override name = 'Refusal';

  constructor(
    message: string,
    readonly address: Address,
  ) {
    super(message);
  }
}

interface Complaint {
  field: string;
  problem: string;
}

/** With the value that each has where the files leave it out. */
const FIXED_IN_STATEFULSET = {
  selector: undefined,
  serviceName: '',
  podManagementPolicy: 'OrderedReady',
  revisionHistoryLimit: 10,
};
const CANNOT_CHANGE =
  /\bimmutable([ .,]|$)|may not change|updates to .* are forbidden|may not be changed|cannot change|can not be less than/i;
const STORAGE = 'spec.resources.requests.storage';
const LONGEST = 600;

function causesAboutFixedFields({ status }: ApiError): StatusCause[] {
  return (status.details?.causes ?? []).filter(({ message = '' }) => CANNOT_CHANGE.test(message));
}

export function isAboutImmutableField(error: unknown): boolean {
  return hasCode(error, 422) && causesAboutFixedFields(error).length > 0;
}

/** The server lists the fields of a StatefulSet that may change, but not those that did. */
function fixedFieldsOfStatefulSet(object: Unstructured, live: Unstructured, { message }: ApiError): string[] {
  const differs = ([field, absent]: [string, unknown]) =>
    !sameJson(valueAt(object, 'spec', field) ?? absent, valueAt(live, 'spec', field) ?? absent);
  const fields = Object.entries(FIXED_IN_STATEFULSET)
    .filter((entry) => differs(entry) && !message.includes(`'${entry[0]}'`))
    .map(([field]) => `spec.${field}`);
  return fields.length > 0 ? fields : ['spec.volumeClaimTemplates'];
}

/** The server blames a claim's whole spec, a ConfigMap's whole data, and a Service's list of addresses for its one. */
function narrowed(field: string, object: Unstructured, live: Unstructured): string {
  if (field.startsWith('spec.clusterIPs') && valueAt(object, 'spec', 'clusterIP')) return 'spec.clusterIP';
  const given = object[field];
  const changed = Object.entries(isMap(given) ? given : {})
    .filter(([key, value]) => !isPartOf(value, valueAt(live, field, key)))
    .map(([key]) => key);
  // A claim may grow, and the server writes sizes in its own way.
  const key = changed.find((key) => key !== 'resources') ?? changed[0];
  return key === undefined ? field : `${field}.${key}`;
}

function fixedField({ address, object }: DesiredState, live: Unstructured, error: ApiError): Complaint {
  const isStatefulSet = groupKind(object) === 'apps/StatefulSet';
  const fields = isStatefulSet
    ? fixedFieldsOfStatefulSet(object, live, error)
    : causesAboutFixedFields(error).map(({ field = 'spec' }) => narrowed(field, object, live));
  const advice = isStatefulSet
    ? `keep it as it is, or move to a new StatefulSet with the data: rollwright upgrade start ${nameOf(address)} --patch FILE`
    : isJobType(object)
      ? 'wait until the Job has finished, or delete it'
      : 'keep it as it is, or give the object a new name';
  const flag = isReplaceable(object) && !isJobType(object) ? '. --force-replace deletes it and makes it again' : '';
  return {
    field: fields[0] ?? '',
    problem: `${enumerate([...new Set(fields)])} cannot be changed in place; ${advice}${flag}`,
  };
}

function complaint({ status, message }: ApiError): Complaint {
  const causes = status.details?.causes?.filter(({ field }) => field) ?? [];
  if (causes[0]?.field)
    return { field: causes[0].field, problem: causes.map(({ field, message }) => `${field}: ${message}`).join('; ') };
  const problem = message
    .replace(/^failed to create typed patch object \([^)]*\): (errors:\s*)?/, '')
    .replace(/\s*\n\s*/g, '; ');
  if (/pvc can be resized/.test(message)) return { field: STORAGE, problem: `${STORAGE}: ${problem}` };
  const field = /^(\..+?): /.exec(problem)?.[1] ?? /unknown field "([^"]+)"/.exec(problem)?.[1] ?? '';
  const readable = problem
    .replaceAll('field not declared in schema', 'there is no such field; check its spelling and indentation')
    .replace(/duplicate entries for key (\[.*?\])/g, '$1 is given twice; remove one')
    .replace(/got &value\.valueUnstructured\{Value:(.*?)\}/g, 'got $1');
  return { field, problem: readable };
}

function shortened(problem: string): string {
  return problem.length > LONGEST ? `${problem.slice(0, LONGEST).replace(/\S*$/, '')}…` : problem;
}

export function refusalOf(
  desired: DesiredState,
  live: Unstructured | undefined,
  error: ApiError,
  redactor: Redactor,
): Refusal {
  const { address, object, manifest } = desired;
  const { field, problem } =
    live && isAboutImmutableField(error)
      ? fixedField(desired, live, error)
      : (findInvalidValue(object as Json, error.message) ?? complaint(error));
  const told = isSecret(object) ? withoutValues(problem, [object, live]) : shortened(redactor.text(problem));
  return new Refusal(`${manifest.locate(field)}: ${nameOf(address)}: ${told}`, address);
}
