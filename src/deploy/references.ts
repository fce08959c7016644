import type { PodSpec } from 'kubernetes-types/core/v1.js';
import { valueAt } from '../kube/json-path.js';
import { isMap, type Unstructured } from '../kube/objects.js';
import type { Address } from '../kube/resources.js';
import { asFollowable, groupKind } from './identity.js';

/** The fields that lead to a name, wherever in a container or volume they stand. */
const REFERENCES = {
  ConfigMap: ['configMapRef', 'configMapKeyRef', 'configMap'],
  Secret: ['secretRef', 'secretKeyRef', 'secret', 'nodePublishSecretRef'],
};

/** Where the kinds that run pods describe them. */
export function podSpecPath(object: Unstructured): string[] | undefined {
  if (asFollowable(object)) return ['spec', 'template', 'spec'];
  if (groupKind(object) === 'batch/CronJob') return ['spec', 'jobTemplate', 'spec', 'template', 'spec'];
  return groupKind(object) === '/Pod' ? ['spec'] : undefined;
}

function podSpecOf(object: Unstructured): PodSpec | undefined {
  const path = podSpecPath(object);
  return path && (valueAt(object, ...path) as PodSpec | undefined);
}

function namesUnder(value: unknown, fields: readonly string[]): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => namesUnder(item, fields));
  if (!isMap(value)) return [];
  return Object.entries(value).flatMap(([field, inner]) => {
    const name = fields.includes(field) ? (valueAt(inner, 'name') ?? valueAt(inner, 'secretName')) : undefined;
    return typeof name === 'string' ? [name] : namesUnder(inner, fields);
  });
}

/** The ConfigMaps or Secrets that a workload's containers read. Pull secrets are not among them. */
export function configurationOf(object: Unstructured, kind: keyof typeof REFERENCES): string[] {
  return [...new Set(namesUnder(podSpecOf(object), REFERENCES[kind]))];
}

/** Whether the address is that of a ConfigMap or Secret which the workload's containers read. */
export function reads(workload: Unstructured, { resource, namespace, name }: Address): boolean {
  const kind = (['ConfigMap', 'Secret'] as const).find((one) => groupKind(resource) === `/${one}`);
  return (
    kind !== undefined && workload.metadata.namespace === namespace && configurationOf(workload, kind).includes(name)
  );
}

/** Whether it keeps data in volume claims, which outlive it. */
export function hasVolumes(object: Unstructured): boolean {
  const templates = valueAt(asFollowable(object), 'spec', 'volumeClaimTemplates');
  const volumes = podSpecOf(object)?.volumes;
  return (
    (Array.isArray(templates) && templates.length > 0) ||
    (Array.isArray(volumes) && volumes.some((volume) => volume?.persistentVolumeClaim))
  );
}

function mentions(value: unknown, text: string): boolean {
  return typeof value === 'object' && value !== null
    ? Object.values(value).some((inner) => mentions(inner, text))
    : value === text;
}

/** The Secrets of a workload that one of these custom resources seems to make: it names them, or they are named after it. */
export function secretsMadeBy(customResources: readonly Unstructured[], object: Unstructured): string[] {
  const makers = customResources.filter(({ metadata }) =>
    [undefined, object.metadata.namespace].includes(metadata.namespace),
  );
  return configurationOf(object, 'Secret').filter((name) =>
    makers.some((maker) => mentions(maker, name) || name.startsWith(`${maker.metadata.name}-`)),
  );
}
