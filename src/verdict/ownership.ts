import type { LabelSelector, ObjectMeta, OwnerReference } from 'kubernetes-types/meta/v1.js';

interface WithMetadata {
  metadata?: ObjectMeta;
}

export function controllerOf(object: WithMetadata): OwnerReference | undefined {
  return object.metadata?.ownerReferences?.find((owner) => owner.controller);
}

export function isControlledBy(object: WithMetadata, owner: WithMetadata): boolean {
  const uid = owner.metadata?.uid;
  return uid !== undefined && controllerOf(object)?.uid === uid;
}

export function labelOf(object: WithMetadata, key: string): string | undefined {
  const labels = object.metadata?.labels;
  return labels && Object.hasOwn(labels, key) ? labels[key] : undefined;
}

export function matches(selector: LabelSelector | undefined, object: WithMetadata): boolean {
  if (!selector) return false;
  const hasLabels = Object.entries(selector.matchLabels ?? {}).every(([key, value]) => labelOf(object, key) === value);
  return (
    hasLabels &&
    (selector.matchExpressions ?? []).every(({ key, operator, values }) => {
      const value = labelOf(object, key);
      const listed = value !== undefined && (values ?? []).includes(value);
      if (operator === 'In') return listed;
      if (operator === 'NotIn') return !listed;
      return (operator === 'Exists') === (value !== undefined);
    })
  );
}

/** The objects that an owner controls and that its selector matches. */
export function ownedBy<T extends WithMetadata>(
  owner: WithMetadata & { spec?: { selector?: LabelSelector } },
  objects: readonly T[] = [],
): T[] {
  return objects.filter((object) => isControlledBy(object, owner) && matches(owner.spec?.selector, object));
}
