import type { ObjectMeta } from 'kubernetes-types/meta/v1.js';

/** What all Kubernetes objects have in common. */
export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata?: ObjectMeta;
}

/** An object of any kind, whole. */
export interface Unstructured {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta & { name: string };
  [field: string]: unknown;
}
