import type { ControllerRevision, ReplicaSet } from 'kubernetes-types/apps/v1.js';
import type { PodTemplateSpec } from 'kubernetes-types/core/v1.js';
import type { ObjectMeta } from 'kubernetes-types/meta/v1.js';
import { sameJson } from '../base/equality.js';
import { compareText } from '../base/wording.js';
import { isControlledBy, labelOf } from './ownership.js';
import { latest } from './time.js';
import type { Identified, Observation } from './types.js';

export const REVISION_ANNOTATION = 'deployment.kubernetes.io/revision';
export const TEMPLATE_HASH = 'pod-template-hash';
export const REVISION_HASH = 'controller-revision-hash';

/** A ReplicaSet of a Deployment, or a ControllerRevision of a StatefulSet or DaemonSet. */
export interface Revision {
  /** Going back to a revision gives it a new number, but it keeps its name. */
  name: string;
  number: number;
  template: PodTemplateSpec;
  metadata: ObjectMeta;
}

function withoutHash(template: PodTemplateSpec = {}): PodTemplateSpec {
  const { [TEMPLATE_HASH]: _, ...labels } = template.metadata?.labels ?? {};
  const { labels: __, ...metadata } = template.metadata ?? {};
  return { ...template, metadata: Object.keys(labels).length > 0 ? { ...metadata, labels } : metadata };
}

export function sameTemplate(a: PodTemplateSpec | undefined, b: PodTemplateSpec | undefined): boolean {
  return sameJson(withoutHash(a), withoutHash(b));
}

function fromReplicaSet({ metadata = {}, spec }: ReplicaSet): Revision {
  const number = Number(metadata.annotations?.[REVISION_ANNOTATION]) || 0;
  return { name: metadata.name ?? '', number, template: withoutHash(spec?.template), metadata };
}

function fromControllerRevision({ metadata = {}, revision, data }: ControllerRevision): Revision {
  const patch: { spec?: { template?: PodTemplateSpec & { $patch?: string } } } | undefined = data;
  const { $patch: _, ...template } = patch?.spec?.template ?? {};
  return { name: metadata.name ?? '', number: revision ?? 0, template, metadata };
}

/** A workload's revisions, oldest first. */
export function revisionsOf({ workload, replicaSets = [], controllerRevisions = [] }: Observation): Revision[] {
  const revisions =
    workload.kind === 'Deployment'
      ? replicaSets.filter((set) => isControlledBy(set, workload)).map(fromReplicaSet)
      : controllerRevisions.filter((revision) => isControlledBy(revision, workload)).map(fromControllerRevision);
  return revisions.sort((a, b) => a.number - b.number || compareText(a.name, b.name));
}

/**
 * The revision that holds the workload's template. The highest number will not do: a paused or Recreate Deployment
 * reports its generation as seen before it makes the ReplicaSet for it.
 */
export function currentRevision(observation: Observation, revisions: readonly Revision[]): Revision | undefined {
  const { workload } = observation;
  const named =
    workload.kind === 'StatefulSet' && hasObservedGeneration(observation) && workload.status?.updateRevision;
  if (named) return revisions.find(({ name }) => name === named);
  const same = revisions.findLast(({ template }) => sameTemplate(template, workload.spec?.template));
  if (same || workload.kind !== 'Deployment' || !hasObservedGeneration(observation)) return same;
  // The controller takes templates for equal that are written differently, as with 1Gi and 1073741824.
  const number = Number(workload.metadata?.annotations?.[REVISION_ANNOTATION]);
  return workload.status?.updatedReplicas ? revisions.find((revision) => revision.number === number) : undefined;
}

/** When the spec was last written, as far as the field managers' records tell. */
export function specChanged({ metadata }: Identified): number {
  const writers = metadata?.managedFields?.filter(({ fieldsV1 }) => fieldsV1 && 'f:spec' in fieldsV1) ?? [];
  return latest(metadata?.creationTimestamp, ...writers.map(({ time }) => time));
}

export function hasObservedGeneration({ workload }: Pick<Observation, 'workload'>): boolean {
  return (workload.status?.observedGeneration ?? 0) >= (workload.metadata?.generation ?? 1);
}

/** A StatefulSet labels its pods with the revision's name, and a DaemonSet with its hash. */
export function isOnRevision(pod: Identified, revision: Identified): boolean {
  if (isControlledBy(pod, revision)) return true;
  const hash = labelOf(pod, REVISION_HASH);
  return hash !== undefined && (hash === revision.metadata?.name || hash === labelOf(revision, REVISION_HASH));
}
