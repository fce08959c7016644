import { reference } from '../base/wording.js';
import type { KubeObject } from '../kube/objects.js';
import type { Address } from '../kube/resources.js';

/** An object that a verb may change or delete, with what it is to become where that is known. */
export interface LockTarget extends Address {
  object?: KubeObject;
}

export function referenceTo({ resource: { kind }, name }: Address): string {
  return reference({ kind, name });
}

/** The targets that both a deploy and an upgrade write to, which are Services and StatefulSets, by namespace. */
export function lockableByNamespace(targets: readonly LockTarget[]): Map<string, LockTarget[]> {
  const groups = new Map<string, LockTarget[]>();
  for (const target of targets) {
    const { resource, namespace = '' } = target;
    if (!['v1/Service', 'apps/v1/StatefulSet'].includes(`${resource.apiVersion}/${resource.kind}`)) continue;
    const group = groups.get(namespace) ?? [];
    groups.set(namespace, group);
    group.push(target);
  }
  return groups;
}
