import type { Job } from 'kubernetes-types/batch/v1.js';
import type { PodTemplateSpec } from 'kubernetes-types/core/v1.js';
import type { Typed } from '../kube/identity.js';
import { groupKind } from '../kube/identity.js';
import type { Unstructured } from '../kube/objects.js';
import type { Address } from '../kube/resources.js';
import { groupOf, KNOWN } from '../kube/resources.js';
import type { Workload, WorkloadKind } from '../verdict/types.js';

/** What can be followed to a verdict. */
export type WorkloadOrJob = Workload | Job;

export const WORKLOAD_KINDS: readonly WorkloadKind[] = ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet'];

export function isWorkloadKind(kind: string | undefined): kind is WorkloadKind {
  return WORKLOAD_KINDS.some((known) => known === kind);
}

export function addressOf({ kind = 'Deployment', metadata }: WorkloadOrJob): Address {
  return { resource: KNOWN[kind], namespace: metadata?.namespace, name: metadata?.name ?? '' };
}

export function isWorkloadType(type: Typed): boolean {
  return groupOf(type.apiVersion) === 'apps' && isWorkloadKind(type.kind);
}

export function isJobType(type: Typed): boolean {
  return groupKind(type) === 'batch/Job';
}

export function asWorkload(object: Unstructured | null | undefined): Workload | undefined {
  return object && isWorkloadType(object) ? (object as Workload) : undefined;
}

export function templateOf(object: Unstructured | null | undefined): PodTemplateSpec | undefined {
  return asWorkload(object)?.spec?.template;
}

export function asWorkloadOrJob(object: Unstructured | null | undefined): WorkloadOrJob | undefined {
  return object && isJobType(object) ? (object as WorkloadOrJob) : asWorkload(object);
}
