import type { Unstructured } from '../../kube/objects.js';

/** The groups that the API server itself serves. Others that end in k8s.io, such as the Gateway API's, come from CRDs. */
const BUILT_IN_GROUP =
  /^([^.]*|(admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|events|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage)\.k8s\.io)$/;

/** How the objects of a kind are judged. `advisory` ones are not waited for, and get at most a warning. */
export type Treatment = 'health' | 'service' | 'claim' | 'pod' | 'advisory';

const BUILT_IN: Readonly<Record<string, Treatment>> = {
  '/Service': 'service',
  '/PersistentVolumeClaim': 'claim',
  '/Pod': 'pod',
  'apiextensions.k8s.io/CustomResourceDefinition': 'health',
  'apiregistration.k8s.io/APIService': 'health',
  'networking.k8s.io/Ingress': 'advisory',
  'autoscaling/HorizontalPodAutoscaler': 'advisory',
  'batch/CronJob': 'advisory',
};

type Typed = Pick<Unstructured, 'apiVersion' | 'kind'>;

const groupIn = ({ apiVersion }: Typed) => apiVersion.slice(0, Math.max(apiVersion.indexOf('/'), 0));

export function isBuiltIn(type: Typed): boolean {
  return BUILT_IN_GROUP.test(groupIn(type));
}

/** None for a kind that has no status to speak of, such as a ConfigMap, and for workloads. */
export function treatmentOf(type: Typed): Treatment | undefined {
  return isBuiltIn(type) ? BUILT_IN[`${groupIn(type)}/${type.kind}`] : 'health';
}
