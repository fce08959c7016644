import { sameJson } from '../base/equality.js';
import { isMap, pointer, valueAt } from '../base/json.js';
import type { JsonPatch } from '../kube/client.js';
import type { Unstructured } from '../kube/objects.js';
import { LAST_APPLIED } from '../rollout/last-applied.js';
import { REVISIONS_ANNOTATION } from '../rollout/revision-marks.js';
import { asWorkload } from '../rollout/workloads.js';
import { TEMPLATE_GENERATION } from '../verdict/kinds/daemonset.js';
import { REVISION_ANNOTATION, sameTemplate } from '../verdict/revisions.js';
import { RELEASE_ANNOTATION } from './ownership.js';

/** These move on by themselves, and never go back. */
const COUNTERS = [REVISION_ANNOTATION, TEMPLATE_GENERATION, REVISIONS_ANNOTATION];

function withoutAnnotations(object: Unstructured, names: readonly string[]): Unstructured {
  const { annotations, ...metadata } = object.metadata;
  const kept = Object.entries(annotations ?? {}).filter(([name]) => !names.includes(name));
  return { ...object, metadata: kept.length > 0 ? { ...metadata, annotations: Object.fromEntries(kept) } : metadata };
}

/** What a deploy can change and a restore can put back. */
export function contentOf({ status: _, ...object }: Unstructured): Unstructured {
  const { name, namespace, labels, annotations, finalizers, ownerReferences } = object.metadata;
  return withoutAnnotations(
    { ...object, metadata: { name, namespace, labels, annotations, finalizers, ownerReferences } },
    COUNTERS,
  );
}

/** The content without the notes that tools keep on it: what a person would call a change. */
export function userContentOf(object: Unstructured): Unstructured {
  return withoutAnnotations(contentOf(object), [RELEASE_ANNOTATION, LAST_APPLIED]);
}

export function sameContent(a: Unstructured | null | undefined, b: Unstructured | null | undefined): boolean {
  return sameJson(a && contentOf(a), b && contentOf(b));
}

/** The content with its identity and field managers, as the journal keeps it. */
export function snapshotOf(object: Unstructured): Unstructured {
  const content = contentOf(object);
  const managedFields = object.metadata.managedFields?.filter(({ subresource }) => subresource !== 'status');
  return { ...content, metadata: { ...content.metadata, uid: object.metadata.uid, managedFields } };
}

/** Whether two ConfigMaps or Secrets give a pod the same. */
export function sameData(a: Unstructured, b: Unstructured): boolean {
  return ['data', 'binaryData'].every((field) => sameJson(a[field] ?? {}, b[field] ?? {}));
}

export function changesTemplate(a: Unstructured | undefined, b: Unstructured | undefined): boolean {
  const [from, to] = [asWorkload(a), asWorkload(b)];
  return from !== undefined && to !== undefined && !sameTemplate(from.spec?.template, to.spec?.template);
}

/** The live object with other content. */
export function withContent(live: Unstructured, content: Unstructured, marks: string | undefined): Unstructured {
  const counters = COUNTERS.map((name) => [
    name,
    name === REVISIONS_ANNOTATION ? marks : live.metadata.annotations?.[name],
  ]);
  const annotations = {
    ...content.metadata.annotations,
    ...Object.fromEntries(counters.filter(([, text]) => text !== undefined)),
  };
  const { labels, finalizers, ownerReferences } = content.metadata;
  return { ...content, metadata: { ...live.metadata, labels, finalizers, ownerReferences, annotations } };
}

/** Turns one object into another whole, apart from its status. */
export function patchBetween(live: Unstructured, target: Unstructured): JsonPatch {
  return Object.keys({ ...live, ...target })
    .filter((key) => key !== 'status' && !sameJson(live[key], target[key]))
    .map((key) =>
      target[key] === undefined
        ? { op: 'remove', path: pointer(key) }
        : { op: 'add', path: pointer(key), value: target[key] },
    );
}

/** The first field that a write was to change, and that the server has left as it was. */
function ignoredField(was: unknown, sent: unknown, is: unknown, path: string): string | undefined {
  if (sameJson(was, sent) || sameJson(is, sent)) return undefined;
  if (![was, sent, is].every(isMap)) return sameJson(was, is) ? path : undefined;
  return Object.keys({ ...(was as object), ...(sent as object) })
    .map((key) => ignoredField(valueAt(was, key), valueAt(sent, key), valueAt(is, key), `${path}.${key}`))
    .find(Boolean);
}

/** Why a write that the server took cannot be called done, as when a schema has dropped a field in silence. */
export function readBackProblem(
  result: Unstructured | undefined,
  sent: { live: Unstructured; content: Unstructured } | undefined,
): string | undefined {
  if (!result) return 'it is gone, or no longer served in that API version';
  const field = sent && ignoredField(userContentOf(sent.live), userContentOf(sent.content), userContentOf(result), '');
  return field && `the API server took the write, but left ${field.slice(1)} as it was`;
}
