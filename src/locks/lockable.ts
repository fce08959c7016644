import type { KubeObject } from '../kube/objects.js';
import type { Address } from '../kube/resources.js';
import { reference } from '../verdict/wording.js';

/** An object that a verb may change or delete, with what it is to become where that is known. */
export interface Target extends Address {
  object?: KubeObject;
}

export function referenceTo({ resource: { kind }, name }: Address): string {
  return reference({ kind, name });
}

/** The targets that both a deploy and an upgrade write to, which are Services and StatefulSets, by namespace. */
export function lockableByNamespace(targets: readonly Target[]): Map<string, Target[]> {
  const groups = new Map<string, Target[]>();
  for (const target of targets) {
    const { resource, namespace = '' } = target;
    if (!['v1/Service', 'apps/v1/StatefulSet'].includes(`${resource.apiVersion}/${resource.kind}`)) continue;
    const group = groups.get(namespace) ?? [];
    groups.set(namespace, group);
    group.push(target);
  }
  return groups;
}
