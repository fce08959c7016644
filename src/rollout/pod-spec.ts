import type { PodSpec } from 'kubernetes-types/core/v1.js';
import { valueAt } from '../base/json.js';
import { groupKind } from '../kube/identity.js';
import type { Unstructured } from '../kube/objects.js';
import type { Address } from '../kube/resources.js';
import { KNOWN } from '../kube/resources.js';
import type { ConfigurationKind } from '../verdict/pods/references.js';
import { referencedNames } from '../verdict/pods/references.js';
import { asWorkloadOrJob } from './workloads.js';

/** Where the kinds that run pods describe them. */
export function podSpecPath(object: Unstructured): string[] | undefined {
  if (asWorkloadOrJob(object)) return ['spec', 'template', 'spec'];
  if (groupKind(object) === 'batch/CronJob') return ['spec', 'jobTemplate', 'spec', 'template', 'spec'];
  return groupKind(object) === '/Pod' ? ['spec'] : undefined;
}

function podSpecOf(object: Unstructured): PodSpec | undefined {
  const path = podSpecPath(object);
  return path && (valueAt(object, ...path) as PodSpec | undefined);
}

/** The ConfigMaps or Secrets that a workload's containers read. Pull secrets are not among them. */
export function configurationOf(object: Unstructured, kind: ConfigurationKind): string[] {
  return referencedNames(podSpecOf(object), kind);
}

export function configurationAddresses(object: Unstructured): Address[] {
  const { namespace } = object.metadata;
  return (['ConfigMap', 'Secret'] as const).flatMap((kind) =>
    configurationOf(object, kind).map((name) => ({ resource: KNOWN[kind], namespace, name })),
  );
}

export function isConfiguration({ resource }: Address): boolean {
  return ['/ConfigMap', '/Secret'].includes(groupKind(resource));
}

/** Whether the address is that of a ConfigMap or Secret which the workload's containers read. */
export function reads(workload: Unstructured, { resource, namespace, name }: Address): boolean {
  const kind = (['ConfigMap', 'Secret'] as const).find((one) => groupKind(resource) === `/${one}`);
  return (
    kind !== undefined && workload.metadata.namespace === namespace && configurationOf(workload, kind).includes(name)
  );
}

/** Whether its pods need the object: they read it, pull their images with it, or run as it. */
export function uses(workload: Unstructured, address: Address): boolean {
  const { imagePullSecrets = [], serviceAccountName } = podSpecOf(workload) ?? {};
  const { kind } = address.resource;
  if (kind === 'ServiceAccount') return serviceAccountName === address.name;
  return reads(workload, address) || (kind === 'Secret' && imagePullSecrets.some(({ name }) => name === address.name));
}

/** Whether it keeps data in volume claims, which outlive it. */
export function hasVolumes(object: Unstructured): boolean {
  const templates = valueAt(asWorkloadOrJob(object), 'spec', 'volumeClaimTemplates');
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
