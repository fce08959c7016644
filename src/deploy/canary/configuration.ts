// Until the last step has passed, a changed ConfigMap or Secret stays as it is, and only the new pods read a copy with its new content.

import type { Json } from '../../base/json.js';
import { isMap, valueAt, withValue } from '../../base/json.js';
import type { Address } from '../../kube/resources.js';
import { temporaryName } from '../../release/canary.js';
import { sameData } from '../../release/content.js';
import { isConfiguration, reads } from '../../rollout/pod-spec.js';
import type { DesiredState, PendingApply, PlannedObject } from '../plan/types.js';
import { temporaryObject } from './steps.js';

/** Whether it is configuration that running pods have, and that gets other data. */
export function changesConfiguration({ file, preview }: PlannedObject): boolean {
  return isConfiguration(file.address) && preview?.live !== undefined && !sameData(preview.live, preview.after);
}

export function copyOf({ desired, preview }: PlannedObject): PendingApply {
  const { data, binaryData, type } = preview?.after ?? desired.object;
  const address = { ...desired.address, name: temporaryName(desired.address.name, 'canary') };
  // The API server would fill in a token of its own.
  const kept = type === 'kubernetes.io/service-account-token' ? undefined : type;
  return { desired: temporaryObject(address, { data, binaryData, type: kept }, desired) };
}

/** The fields of a pod spec that name a ConfigMap or a Secret, in a variable, a volume or a projection. */
const REFERENCE = { ConfigMap: /^configMap(Ref|KeyRef)?$/, Secret: /^secret(Ref|KeyRef)?$/ };

function renaming(value: Json | undefined, key: string, { resource, name }: Address): Json | undefined {
  if (Array.isArray(value)) return value.map((item) => renaming(item, '', { resource, name }) ?? null);
  if (!isMap(value)) return value;
  const field = 'secretName' in value ? 'secretName' : 'name';
  if (REFERENCE[resource.kind === 'Secret' ? 'Secret' : 'ConfigMap'].test(key) && value[field] === name)
    return { ...value, [field]: temporaryName(name, 'canary') };
  return Object.fromEntries(
    Object.entries(value).map(([inner, child]) => [inner, renaming(child, inner, { resource, name })]),
  );
}

export function readingCopies(desired: DesiredState, configuration: readonly Address[]): DesiredState {
  const path = ['spec', 'template', 'spec'];
  const read = configuration.filter((address) => reads(desired.object, address));
  const pod = read.reduce((spec, address) => renaming(spec, '', address), valueAt(desired.object, ...path));
  return read.length > 0 ? { ...desired, object: withValue(desired.object, path, pod) } : desired;
}
