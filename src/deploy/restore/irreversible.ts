// Changes that Kubernetes does not let go back, or that would take others' data with them.

import { sameJson } from '../../base/equality.js';
import type { Json } from '../../base/json.js';
import { isMap, isPartOf, valueAt, withValue } from '../../base/json.js';
import { reference } from '../../base/wording.js';
import { groupKind } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Collection } from '../../kube/resources.js';
import { listAt, textAt } from '../../verdict/health/conditions.js';
import { CLAIM_SIZE, isLarger } from '../plan/claims.js';

const isDefinition = (object: Unstructured) => groupKind(object) === 'apiextensions.k8s.io/CustomResourceDefinition';
const versionsOf = (definition: Unstructured) => listAt(definition, 'spec', 'versions');
const versionIn = (definition: Unstructured, name: string) =>
  versionsOf(definition).find((one) => textAt(one, 'name') === name);
const schemaOf = (version: Json | undefined) => valueAt(version, 'schema', 'openAPIV3Schema');
const storageVersion = (definition: Unstructured) =>
  textAt(
    versionsOf(definition).find((one) => valueAt(one, 'storage')),
    'name',
  );

function grows(from: Unstructured, to: Unstructured): boolean {
  return (
    groupKind(to) === '/PersistentVolumeClaim' && isLarger(valueAt(to, ...CLAIM_SIZE), valueAt(from, ...CLAIM_SIZE))
  );
}

/** What a deploy says beforehand. */
export function irreversibleChange(live: Unstructured, after: Unstructured): string | undefined {
  if (grows(live, after)) return `grows to ${valueAt(after, ...CLAIM_SIZE)}`;
  return isDefinition(after) && !versionIn(live, storageVersion(after))
    ? `stores its objects as ${storageVersion(after)}`
    : undefined;
}

/** The version to read a CRD's objects in: the newest storage version that it has both now and after the restore. */
function commonVersion(live: Unstructured, content: Unstructured): string {
  return storageVersion(versionIn(content, storageVersion(live)) ? live : content);
}

/** The objects of a CRD whose schema is going back, to tell whether they would lose a field. */
export function instancesToCheck(live: Unstructured, content: Unstructured): Collection[] {
  const name = isDefinition(live) ? commonVersion(live, content) : '';
  const [present, older] = [versionIn(live, name), versionIn(content, name)];
  if (!older || !valueAt(present, 'served') || sameJson(schemaOf(present), schemaOf(older))) return [];
  const [kind = '', plural = ''] = ['kind', 'plural'].map((field) => textAt(live, 'spec', 'names', field));
  const namespaced = textAt(live, 'spec', 'scope') === 'Namespaced';
  return [{ resource: { apiVersion: `${textAt(live, 'spec', 'group')}/${name}`, kind, plural, namespaced } }];
}

function schemaBelow(schema: Json | undefined, key: string): Json | undefined {
  return valueAt(schema, 'properties', key) ?? valueAt(schema, 'additionalProperties');
}

/** The API server drops in silence what a schema does not declare. A default is no one's data. */
function lostField(
  value: Json | undefined,
  present: Json | undefined,
  older: Json | undefined,
  path: string,
): string | undefined {
  if (Array.isArray(value))
    return value.map((item) => lostField(item, valueAt(present, 'items'), valueAt(older, 'items'), path)).find(Boolean);
  if (!isMap(value) || !isMap(older) || older['x-kubernetes-preserve-unknown-fields']) return undefined;
  const lostAt = ([key, inner]: [string, Json | undefined]) => {
    const [is, was] = [schemaBelow(present, key), schemaBelow(older, key)];
    if (was !== undefined) return lostField(inner, is, was, `${path}.${key}`);
    return is === undefined || isPartOf(inner, valueAt(is, 'default')) ? undefined : `${path}.${key}`;
  };
  return Object.entries(value).map(lostAt).find(Boolean);
}

function reasonToKeepSchema(
  live: Unstructured,
  content: Unstructured,
  others: readonly Unstructured[] | Error,
): string | undefined {
  if (others instanceof Error) return 'this user may not list its objects, which may use the new fields';
  const [present, older] = [live, content].map((definition) =>
    schemaOf(versionIn(definition, commonVersion(live, content))),
  );
  for (const object of others) {
    // A controller writes its status anew.
    const fields = Object.entries(object).filter(
      ([key]) => !['apiVersion', 'kind', 'metadata', 'status'].includes(key),
    );
    const field = lostField(Object.fromEntries(fields) as Json, present, older, '');
    if (field) return `${reference(object)} would lose ${field.slice(1)}`;
  }
  return undefined;
}

/** The old content with what must stay, and a phrase for each. `others` are a CRD's objects that the restore does not put back. */
export function keepingIrreversible(
  live: Unstructured,
  content: Unstructured,
  others: readonly Unstructured[] | Error,
): { content: Unstructured; kept: string[] } {
  const size = valueAt(live, ...CLAIM_SIZE);
  if (grows(content, live))
    return {
      content: withValue(content, CLAIM_SIZE, size),
      kept: [`keeps its size of ${size}, since a claim cannot shrink`],
    };
  if (!isDefinition(live)) return { content, kept: [] };

  const stored = listAt(live, 'status', 'storedVersions')
    .map(String)
    .filter((name) => !versionIn(content, name));
  const reason = reasonToKeepSchema(live, content, others);
  const name = commonVersion(live, content);
  const versions = [
    ...versionsOf(content).map((one) =>
      reason && textAt(one, 'name') === name
        ? withValue(one, ['schema'], valueAt(versionIn(live, name), 'schema'))
        : one,
    ),
    ...stored.map((one) => withValue(versionIn(live, one), ['storage'], false)),
  ];
  // Only the converter that came with a version can read what is stored in it.
  const conversion = valueAt(stored.length > 0 ? live : content, 'spec', 'conversion');
  return {
    content: withValue(withValue(content, ['spec', 'versions'], versions), ['spec', 'conversion'], conversion),
    kept: [
      ...stored.map((one) => `keeps version ${one}, since objects may be stored in it`),
      ...(reason ? [`keeps its newer schema, since ${reason}`] : []),
    ],
  };
}
