import type { PodSpec } from 'kubernetes-types/core/v1.js';

/** The fields that lead to a name, wherever in a container or volume they stand. */
const REFERENCES = {
  ConfigMap: ['configMapRef', 'configMapKeyRef', 'configMap'],
  Secret: ['secretRef', 'secretKeyRef', 'secret', 'nodePublishSecretRef'],
};

export type ConfigurationKind = keyof typeof REFERENCES;

function namesUnder(value: unknown, fields: readonly string[]): string[] {
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([field, inner]) => {
    const name: unknown = fields.includes(field) ? (inner?.name ?? inner?.secretName) : undefined;
    return typeof name === 'string' ? [name] : namesUnder(inner, fields);
  });
}

/** The ConfigMaps or Secrets that a pod's containers read. Pull secrets are not among them. */
export function referencedNames(spec: PodSpec | undefined, kind: ConfigurationKind): string[] {
  return [...new Set(namesUnder(spec, REFERENCES[kind]))];
}
