import { type ApiError, hasCode } from '../kube/errors.js';
import type { Unstructured } from '../kube/objects.js';
import type { Address } from '../kube/resources.js';
import type { Manifest } from '../manifests/read.js';
import { groupKind, nameOf } from './identity.js';
import { isPartOf, valueAt } from './json-path.js';
import { isSecret } from './secrets.js';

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

export interface Refused {
  address: Address;
  object: Unstructured;
  manifest: Pick<Manifest, 'locate'>;
}

const FIXED_IN_STATEFULSET = [
  'serviceName',
  'selector',
  'volumeClaimTemplates',
  'podManagementPolicy',
  'revisionHistoryLimit',
];
const CANNOT_CHANGE = /immutable|may not change once set|updates to .* are forbidden|may not be changed/i;
const LONGEST = 600;

export function isAboutFixedField(error: unknown): boolean {
  return hasCode(error, 422) && CANNOT_CHANGE.test(error.message);
}

/** The server lists the fields of a StatefulSet that may change, but not the one that did. */
function fixedFieldOfStatefulSet(object: Unstructured, live: Unstructured): string {
  const differs = (field: string) => !isPartOf(valueAt(object, 'spec', field), valueAt(live, 'spec', field));
  const isDropped = (field: string) =>
    valueAt(object, 'spec', field) === undefined &&
    ![undefined, '', 'OrderedReady', 10].includes(valueAt(live, 'spec', field) as string);
  const field = FIXED_IN_STATEFULSET.find(differs) ?? FIXED_IN_STATEFULSET.find(isDropped) ?? 'volumeClaimTemplates';
  return `spec.${field}`;
}

function fixedField(
  { address, object }: Refused,
  live: Unstructured,
  error: ApiError,
): { field: string; problem: string } {
  if (groupKind(object) === 'apps/StatefulSet') {
    const field = fixedFieldOfStatefulSet(object, live);
    const advice = `move to a new StatefulSet with the data: rollwright upgrade start ${nameOf(address)} --patch FILE`;
    return { field, problem: `${field} cannot be changed in place; keep it as it is, or ${advice}` };
  }
  const field = error.status.details?.causes?.find(({ message = '' }) => CANNOT_CHANGE.test(message))?.field ?? 'spec';
  const advice =
    groupKind(object) === 'batch/Job'
      ? 'wait until the Job has finished, or delete it'
      : 'keep it as it is, or give the object a new name';
  return { field, problem: `${field} cannot be changed in place; ${advice}` };
}

function complaint({ status, message }: ApiError): { field: string; problem: string } {
  const causes = status.details?.causes?.filter(({ field }) => field) ?? [];
  if (causes[0]?.field)
    return { field: causes[0].field, problem: causes.map(({ field, message }) => `${field}: ${message}`).join('; ') };
  const problem = message
    .replace(/^failed to create typed patch object \([^)]*\): (errors:\s*)?/, '')
    .replace(/\s*\n\s*/g, '; ');
  const field = /^(\..+?): /.exec(problem)?.[1] ?? /unknown field "([^"]+)"/.exec(problem)?.[1] ?? '';
  const readable = problem
    .replaceAll('field not declared in schema', 'there is no such field; check its spelling and indentation')
    .replace(/got &value\.valueUnstructured\{Value:(.*?)\}/g, 'got $1');
  return { field, problem: readable };
}

export function refusalOf(refused: Refused, live: Unstructured | undefined, error: ApiError): Refusal {
  const { address, object, manifest } = refused;
  const { field, problem } = live && isAboutFixedField(error) ? fixedField(refused, live, error) : complaint(error);
  const discreet = isSecret(object)
    ? problem.replace(/(data\S*: Invalid value: )"(?:[^"\\]|\\.)*"/g, '$1[redacted]')
    : problem;
  const short = discreet.length > LONGEST && !isSecret(object) ? `${discreet.slice(0, LONGEST)}…` : discreet;
  return new Refusal(`${manifest.locate(field)}: ${nameOf(address)}: ${short}`, address);
}
