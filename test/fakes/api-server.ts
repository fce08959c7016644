import type { ManagedFieldsEntry } from 'kubernetes-types/meta/v1.js';
import { sameJson } from '../../src/base/equality.js';
import { isMap, valueAt, withValue } from '../../src/base/json.js';
import type { JsonPatch } from '../../src/kube/client.js';
import { ApiError } from '../../src/kube/errors.js';
import type { Request } from '../../src/kube/http/requester.js';
import { type FieldSet, fieldsOf, isLeaf, sameManager, union, withoutFields } from '../../src/kube/managed-fields.js';
import type { Unstructured } from '../../src/kube/objects.js';

/** What the API server has stored. Nothing in it is ever changed in place. */
export interface Store {
  /** By path. */
  objects: Readonly<Record<string, Unstructured>>;
  version: number;
}

const refusal = (code: number, message: string) => new ApiError(code, { code, message });

/** A list counts as one field. */
function leavesOf(value: unknown, path: string[] = []): string[][] {
  if (!isMap(value)) return value === undefined ? [] : [path];
  return Object.entries(value).flatMap(([key, field]) => leavesOf(field, [...path, key]));
}

function ownableOf({ data, spec, metadata: { labels, annotations } }: Unstructured): string[][] {
  return leavesOf({ data, spec, metadata: { labels, annotations } });
}

const stepsOf = (path: readonly string[]) => path.map((key) => `f:${key}`);

function setOf(paths: readonly string[][]): FieldSet {
  return paths.reduce((set: FieldSet, path) => withValue(set, stepsOf(path), {}), {});
}

function pathsOf(set: FieldSet, path: string[] = []): string[][] {
  return Object.entries(set).flatMap(([step, child = {}]) => {
    if (step === '.') return [];
    return isLeaf(child) ? [[...path, step.slice(2)]] : pathsOf(child, [...path, step.slice(2)]);
  });
}

/** The API server keeps no empty map. */
function withoutField<T>(object: T, path: readonly string[]): T {
  const rest = withValue(object, path, undefined);
  const parent = valueAt(rest, ...path.slice(0, -1));
  return isMap(parent) && Object.keys(parent).length === 0 ? withoutField(rest, path.slice(0, -1)) : rest;
}

/** Whoever changes a field takes it from the others. */
function withOwners(live: Unstructured | undefined, next: Unstructured, writer: ManagedFieldsEntry): Unstructured {
  const differs = (path: string[]) => !sameJson(valueAt(live, ...path), valueAt(next, ...path));
  const changed = ownableOf(next).filter(differs);
  const taken = [...changed, ...(live ? ownableOf(live).filter(differs) : [])].map(stepsOf);
  const present = next.metadata.managedFields ?? [];
  const entries = present.map((entry) => ({ ...entry, fieldsV1: withoutFields(fieldsOf(entry), ...taken) }));
  const own = entries.find((entry) => sameManager(entry, writer));
  const fieldsV1 = writer.fieldsV1 ?? union(fieldsOf(own), setOf(changed));
  const managedFields = [...entries.filter((entry) => entry !== own), { ...writer, fieldsV1 }]
    .filter((entry) => !isLeaf(fieldsOf(entry)))
    .sort((a, b) => `${a.manager}`.localeCompare(`${b.manager}`));
  return withValue(next, ['metadata', 'managedFields'], managedFields);
}

function merged(live: Unstructured, body: unknown): Unstructured {
  return leavesOf(body).reduce((object, path) => withValue(object, path, valueAt(body, ...path) ?? undefined), live);
}

function applied(live: Unstructured | undefined, body: Unstructured, manager: string): Unstructured {
  const writer = { manager, operation: 'Apply', fieldsV1: setOf(ownableOf(body)) };
  const entries = live?.metadata.managedFields ?? [];
  const theirs = entries.filter((entry) => !sameManager(entry, writer)).flatMap((entry) => pathsOf(fieldsOf(entry)));
  const dropped = pathsOf(fieldsOf(entries.find((entry) => sameManager(entry, writer)))).filter(
    (path) => valueAt(body, ...path) === undefined && !theirs.some((other) => sameJson(other, path)),
  );
  return withOwners(live, live ? merged(dropped.reduce(withoutField, live), body) : body, writer);
}

function patched(live: Unstructured, patch: JsonPatch): Unstructured {
  const next = patch.reduce((object, { path, value }) => withValue(object, path.split('/').slice(1), value), live);
  return sameJson(next.metadata.annotations, {}) ? withValue(next, ['metadata', 'annotations'], undefined) : next;
}

function written(live: Unstructured | undefined, { method, body, contentType, query }: Request): Unstructured {
  const manager = String(query?.fieldManager);
  if (method === 'POST' && live) throw refusal(409, 'it exists already');
  if (contentType?.includes('apply')) return applied(live, body as Unstructured, manager);
  const sent = method === 'POST' ? (body as Unstructured) : undefined;
  const next = sent ?? (live && (Array.isArray(body) ? patched(live, body) : merged(live, body)));
  if (!next) throw refusal(404, 'not found');
  return ['Secret', 'Lease'].includes(next.kind) ? next : withOwners(live, next, { manager, operation: 'Update' });
}

function demand(live: Unstructured | undefined, preconditions: unknown): void {
  for (const field of ['uid', 'resourceVersion'] as const) {
    const wanted = valueAt(preconditions, field);
    if (wanted && wanted !== live?.metadata[field]) throw refusal(409, 'the object has been modified');
  }
}

export function isList({ method, path }: Request): boolean {
  return !method && /\/namespaces\/[^/]+\/[^/]+$/.test(path);
}

/** All of a namespace's objects of one kind, whatever the selector. */
export function listOf({ objects }: Store, { path }: Request): object {
  const items = Object.entries(objects).flatMap(([at, object]) => (at.startsWith(`${path}/`) ? [object] : []));
  return { kind: 'List', items, metadata: {} };
}

export function targetOf({ method, path, body }: Request): string {
  return method === 'POST' ? `${path}/${valueAt(body, 'metadata', 'name')}` : path;
}

/** Stores an object under a new version, unless it is as it was. */
export function put(store: Store, path: string, next: Unstructured): Store {
  const live = store.objects[path];
  if (sameJson(live, next)) return store;
  const version = store.version + 1;
  const generation = (live?.metadata.generation ?? 0) + (sameJson(live?.spec, next.spec) ? 0 : 1);
  const uid = live?.metadata.uid ?? `uid-${version}`;
  const metadata = { ...next.metadata, uid, resourceVersion: String(version), generation };
  return { objects: { ...store.objects, [path]: { ...next, metadata } }, version };
}

/** One request about one object, with its preconditions, field managers and dry run. It throws what the server would. */
export function serve(store: Store, request: Request): { store: Store; reply: Unstructured | undefined } {
  const path = targetOf(request).replace(/\/status$/, '');
  const { [path]: live, ...others } = store.objects;
  const { method = 'GET', body, query } = request;
  if (!live && (method === 'GET' || method === 'DELETE')) throw refusal(404, 'not found');
  if (method === 'GET') return { store, reply: live };
  if (method === 'DELETE') {
    demand(live, valueAt(body, 'preconditions'));
    return { store: { ...store, objects: others }, reply: live };
  }
  const next = written(live, request);
  demand(live, next.metadata);
  const after = put(store, path, next);
  return { store: query?.dryRun ? store : after, reply: after.objects[path] };
}
