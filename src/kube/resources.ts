/** A kind, as the API server serves it. */
export interface Resource {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
}

/** The objects of one kind in a namespace, or with none in the whole cluster. */
export interface Collection {
  resource: Resource;
  namespace?: string | undefined;
  labelSelector?: string | undefined;
  fieldSelector?: string | undefined;
}

/** Where one object is. */
export interface Address {
  resource: Resource;
  namespace?: string | undefined;
  name: string;
  subresource?: 'status' | 'ephemeralcontainers';
}

function resource(apiVersion: string, kind: string, namespaced = true): Resource {
  return { apiVersion, kind, plural: `${kind.toLowerCase()}s`, namespaced };
}

/** Kinds that every supported cluster serves in the same place, so they need no discovery. */
export const KNOWN = {
  Deployment: resource('apps/v1', 'Deployment'),
  StatefulSet: resource('apps/v1', 'StatefulSet'),
  DaemonSet: resource('apps/v1', 'DaemonSet'),
  ReplicaSet: resource('apps/v1', 'ReplicaSet'),
  ControllerRevision: resource('apps/v1', 'ControllerRevision'),
  Job: resource('batch/v1', 'Job'),
  CronJob: resource('batch/v1', 'CronJob'),
  Pod: resource('v1', 'Pod'),
  Event: resource('v1', 'Event'),
  Secret: resource('v1', 'Secret'),
  ConfigMap: resource('v1', 'ConfigMap'),
  Service: resource('v1', 'Service'),
  PersistentVolumeClaim: resource('v1', 'PersistentVolumeClaim'),
  Node: resource('v1', 'Node', false),
  Namespace: resource('v1', 'Namespace', false),
  NetworkPolicy: { ...resource('networking.k8s.io/v1', 'NetworkPolicy'), plural: 'networkpolicies' },
  Lease: resource('coordination.k8s.io/v1', 'Lease'),
  HorizontalPodAutoscaler: resource('autoscaling/v2', 'HorizontalPodAutoscaler'),
} as const;

export function groupOf(apiVersion: string): string {
  return apiVersion.includes('/') ? apiVersion.slice(0, apiVersion.indexOf('/')) : '';
}

export function versionPath(apiVersion: string): string {
  return `/${apiVersion.includes('/') ? 'apis' : 'api'}/${apiVersion.split('/').map(encodeURIComponent).join('/')}`;
}

export function pathOf({ resource, namespace, name, subresource }: Collection & Partial<Address>): string {
  const scope = resource.namespaced && namespace ? ['namespaces', namespace] : [];
  const segments = [...scope, resource.plural, name, subresource].filter((segment) => segment !== undefined);
  return `${versionPath(resource.apiVersion)}/${segments.map(encodeURIComponent).join('/')}`;
}

/** Whether the API server takes the text as one part of a path, and not as a way to another. */
export function isPathSegment(name: string): boolean {
  return name !== '' && name !== '.' && name !== '..' && !/[/%]/.test(name);
}
