import type { JsonMap } from '../base/json.js';
import { isMap } from '../base/json.js';
import type { Unstructured } from '../kube/objects.js';
import { isPathSegment } from '../kube/resources.js';
import { invalidAt, lineOf, type Outline, type Parsed, type Path, type Place, partOf } from './document.js';
import type { InputLimits } from './limits.js';
import { locateLine } from './locate.js';
import { findPlaceholder } from './templates.js';

export interface Manifest {
  object: Unstructured;
  /** "file:line" of the object. */
  source: string;
  /** "file:line" of a field path as the API server writes it in errors, or of the deepest part of it that exists. */
  locate(path: string): string;
}

type Refuse = (path: Path, problem: string) => Error;

export const NOT_AN_OBJECT = 'expected a Kubernetes object, with apiVersion, kind and metadata.name';

const SERVER_METADATA = [
  'uid',
  'resourceVersion',
  'generation',
  'creationTimestamp',
  'deletionTimestamp',
  'deletionGracePeriodSeconds',
  'managedFields',
  'selfLink',
];
const HOOK_ANNOTATIONS = ['argocd.argoproj.io/hook', 'helm.sh/hook'];
const SERVER_ANNOTATIONS = [
  'kubectl.kubernetes.io/last-applied-configuration',
  'deployment.kubernetes.io/revision',
  'deprecated.daemonset.template.generation',
];

/** The objects of one document: itself, or the items of a List. */
export function* objectsOf({ value, outline }: Parsed, place: Place, budget: InputLimits): Generator<Manifest> {
  const refuse: Refuse = (path, problem) => invalidAt(place(lineOf(path.reduce(partOf, outline))), problem);
  if (Array.isArray(value)) {
    throw refuse([], 'expected a Kubernetes object, found a list; separate objects with "---", or use kind: List');
  }
  if (!isMap(value)) throw refuse([], NOT_AN_OBJECT);
  const { kind, items } = value;
  if (typeof kind !== 'string' || !(kind === 'List' || (kind.endsWith('List') && items !== undefined))) {
    budget.spendObject(place(lineOf(outline)));
    checkType(value, refuse);
    dropServerFields(value, checkMetadata(value, refuse));
    yield manifestOf(value as unknown as Unstructured, outline, place);
    return;
  }
  if (items != null && !Array.isArray(items)) throw refuse(['items'], 'the items of a List must be a list of objects');
  for (const [index, item] of (items ?? []).entries()) {
    // The API server leaves the type out of the items of a typed list.
    const untyped = kind !== 'List' && isMap(item) && !item.kind && !item.apiVersion;
    const typed = untyped ? { ...item, apiVersion: value.apiVersion, kind: kind.slice(0, -'List'.length) } : item;
    yield* objectsOf({ value: typed, outline: partOf(partOf(outline, 'items'), index) }, place, budget);
  }
}

function manifestOf(object: Unstructured, outline: Outline, place: Place): Manifest {
  return { object, source: place(lineOf(outline)), locate: (path) => place(locateLine(object, outline, path)) };
}

function checkType(object: JsonMap, refuse: Refuse): void {
  const { apiVersion, kind } = object;
  const isKustomize = typeof apiVersion === 'string' && apiVersion.startsWith('kustomize.config.k8s.io/');
  if (isKustomize || (!kind && Array.isArray(object.resources))) {
    throw refuse([], 'this is a kustomization; give its folder with -k instead of -f');
  }
  if (apiVersion == null && kind == null) {
    throw refuse([], 'apiVersion and kind are missing; if this is not a manifest, leave it out or move it elsewhere');
  }
  for (const field of ['apiVersion', 'kind']) {
    if (object[field] == null || object[field] === '') throw refuse([field], `${field} is missing; add it`);
    if (typeof object[field] !== 'string') throw refuse([field], `${field} must be text`);
  }
  if (!/^([\w.-]+\/)?\w[\w-]*$/.test(String(apiVersion))) {
    throw refuse(['apiVersion'], 'apiVersion must be a version, or a group and a version, such as v1 or apps/v1');
  }
  if (!/^[\w-]+$/.test(String(kind))) throw refuse(['kind'], 'kind must be one word, such as Deployment');
}

function checkMetadata(object: JsonMap, refuse: Refuse): JsonMap {
  const metadata = object.metadata ?? {};
  if (!isMap(metadata)) throw refuse(['metadata'], 'metadata must be a map that holds the name');
  // A hook is replaced at each run, so one fixed name serves it as well as a new one would.
  const isHook = isMap(metadata.annotations) && HOOK_ANNOTATIONS.some((key) => key in Object(metadata.annotations));
  if (isHook && typeof metadata.generateName === 'string')
    metadata.name ||= metadata.generateName.replace(/[-.]+$/, '');
  if (metadata.name == null || metadata.name === '') {
    if (!metadata.generateName) throw refuse(['metadata', 'name'], 'metadata.name is missing; add it');
    const problem = 'an object with generateName cannot be applied or found again; give it a fixed metadata.name';
    throw refuse(['metadata', 'generateName'], `${problem}, or create it with kubectl create`);
  }
  if (metadata.namespace === null || metadata.namespace === '') delete metadata.namespace;
  for (const field of ['name', 'namespace']) {
    if (metadata[field] !== undefined && typeof metadata[field] !== 'string') {
      throw refuse(['metadata', field], `metadata.${field} must be text; put it in quotes`);
    }
  }
  const placeholder = findPlaceholder(object);
  if (placeholder) {
    const problem = `a template was left unrendered in this ${placeholder.at(-1)}`;
    throw refuse(placeholder, `${problem}; render it first (helm template, envsubst)`);
  }
  for (const field of ['name', 'namespace']) {
    if (!isPathSegment(String(metadata[field]))) {
      throw refuse(['metadata', field], `metadata.${field} cannot be "." or "..", or hold "/" or "%"; rename it`);
    }
  }
  for (const field of ['labels', 'annotations']) {
    const map = metadata[field] ?? {};
    if (!isMap(map)) throw refuse(['metadata', field], `metadata.${field} must be a map of keys to text`);
    const key = Object.keys(map).find((key) => map[key] !== null && typeof map[key] !== 'string');
    if (key === undefined) continue;
    throw refuse(['metadata', field, key], `values in metadata.${field} must be text; put this one in quotes`);
  }
  return metadata;
}

function dropServerFields(object: JsonMap, metadata: JsonMap): void {
  delete object.status;
  for (const field of SERVER_METADATA) delete metadata[field];
  const { annotations } = metadata;
  if (!isMap(annotations) || !SERVER_ANNOTATIONS.some((key) => key in annotations)) return;
  for (const key of SERVER_ANNOTATIONS) delete annotations[key];
  if (Object.keys(annotations).length === 0) delete metadata.annotations;
}
