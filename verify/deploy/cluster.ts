import type { PodTemplateSpec } from 'kubernetes-types/core/v1.js';
import { sameJson } from '../../src/base/equality.js';
import { valueAt, withValue } from '../../src/base/json.js';
import type { Unstructured } from '../../src/kube/objects.js';
import { KNOWN, pathOf } from '../../src/kube/resources.js';
import { temporaryName } from '../../src/release/canary.js';
import { put, type Store } from '../../test/fakes/api-server.js';
import { READY_ENDPOINTS, withRouteAccepted } from './route.js';

export const NOW = Date.parse('2030-01-01T12:00:00Z');
export const RELEASE = { namespace: 'shop', name: 'web' };
const LONG_AGO = '2030-01-01T11:59:00Z';
const { namespace } = RELEASE;
const labels = { app: 'web' };

export const PATHS = {
  settings: pathOf({ resource: KNOWN.ConfigMap, namespace, name: 'settings' }),
  extra: pathOf({ resource: KNOWN.ConfigMap, namespace, name: 'extra' }),
  web: pathOf({ resource: KNOWN.Deployment, namespace, name: 'web' }),
  canary: pathOf({ resource: KNOWN.Deployment, namespace, name: temporaryName('web', 'canary') }),
  copy: pathOf({ resource: KNOWN.ConfigMap, namespace, name: temporaryName('settings', 'canary') }),
  hook: pathOf({ resource: KNOWN.Job, namespace, name: 'migrate' }),
  journal: pathOf({ resource: KNOWN.Secret, namespace, name: 'rollwright.web' }),
  lease: pathOf({ resource: KNOWN.Lease, namespace, name: 'rollwright.web' }),
};

/** All that anyone changes. `note` and `label` are in no files. A deletion or a scale to zero reads as `theirs`. */
export interface Fields {
  mode?: string | undefined;
  note?: string | undefined;
  image?: string | undefined;
  label?: string | undefined;
  extra?: string | undefined;
  scale?: string | undefined;
}

export const FILES = {
  old: { mode: 'old', image: 'web:1' },
  good: { mode: 'new', image: 'web:1' },
  bad: { mode: 'broken', image: 'web:2', extra: 'ours' },
  slow: { mode: 'new', image: 'never ready' },
  larger: { mode: 'old', image: 'web:1', extra: 'ours' },
} satisfies Record<string, Fields>;
export type Files = keyof typeof FILES;

function configMap(name: string, data: object): Unstructured {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data };
}

function podSpec(image: string | undefined) {
  return { containers: [{ name: 'web', image, envFrom: [{ configMapRef: { name: 'settings' } }] }] };
}

export function objectsOf({ mode, image, extra }: Fields): Unstructured[] {
  const template = { metadata: { labels }, spec: podSpec(image) };
  const spec = { replicas: 1, selector: { matchLabels: labels }, template };
  return [
    configMap('settings', { mode }),
    ...(extra ? [configMap('extra', { extra })] : []),
    { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'web' }, spec },
  ];
}

/** A migration that fails for the files that are bad. */
export function hookOf({ image }: Fields): Unstructured {
  const metadata = { name: 'migrate', annotations: { 'helm.sh/hook': 'pre-upgrade' } };
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata,
    spec: { template: { spec: { containers: [{ name: 'migrate', image }] } } },
  };
}

export const EDITS: Record<keyof Fields, { path: string; body: object }> = {
  mode: { path: PATHS.settings, body: { data: { mode: 'theirs' } } },
  note: { path: PATHS.settings, body: { data: { note: 'theirs' } } },
  image: { path: PATHS.web, body: { spec: { template: { spec: podSpec('theirs') } } } },
  label: { path: PATHS.web, body: { metadata: { labels: { label: 'theirs' } } } },
  extra: { path: PATHS.extra, body: { data: { extra: 'theirs' } } },
  scale: { path: PATHS.web, body: { spec: { replicas: 0 } } },
};
export const FIELDS = Object.keys(EDITS) as (keyof Fields)[];

/** What `kubectl rollout undo` does: the template goes back, and the configuration stays. */
export function withOldTemplate(store: Store): Store {
  const [web, template] = [store.objects[PATHS.web], valueAt(objectsOf(FILES.old).at(-1), 'spec', 'template')];
  return web ? put(store, PATHS.web, withValue(web, ['spec', 'template'], template)) : store;
}

export function templateOf({ objects }: Store): PodTemplateSpec | undefined {
  return valueAt(objects[PATHS.web], 'spec', 'template') as PodTemplateSpec | undefined;
}

function imageOf(template: unknown): string | undefined {
  return (template as PodTemplateSpec | undefined)?.spec?.containers[0]?.image;
}

const isScaledToZero = ({ objects }: Store) => valueAt(objects[PATHS.web], 'spec', 'replicas') === 0;

export function fieldsIn(store: Store): Fields {
  const text = (path: string, ...keys: string[]) => valueAt(store.objects[path], ...keys) as string | undefined;
  return {
    mode: text(PATHS.settings, 'data', 'mode') ?? 'theirs',
    note: text(PATHS.settings, 'data', 'note'),
    image: imageOf(templateOf(store)) ?? 'theirs',
    scale: isScaledToZero(store) ? 'theirs' : undefined,
    label: text(PATHS.web, 'metadata', 'labels', 'label'),
    extra: text(PATHS.extra, 'data', 'extra'),
  };
}

/** The Deployment's one pod. It reads its configuration when it starts, so only one that crashes sees a change. */
export interface Pod {
  id: number;
  template: PodTemplateSpec;
  mode: string | undefined;
}

export interface Cluster {
  store: Store;
  pod: Pod | undefined;
}

export const isCrashing = (pod: Pod | undefined) => pod?.mode === 'broken';

export const isUnready = (pod: Pod | undefined) => isCrashing(pod) || imageOf(pod?.template) === FILES.slow.image;

export function hasItsPod({ store, pod }: Cluster): boolean {
  return sameJson(pod?.template, isScaledToZero(store) ? undefined : templateOf(store));
}

/** The canary's controller sees it, and the hook runs to its end. */
function withStatuses(store: Store): Store {
  const { [PATHS.canary]: canary, [PATHS.hook]: hook } = store.objects;
  const seen = canary
    ? put(store, PATHS.canary, { ...canary, status: { observedGeneration: canary.metadata.generation } })
    : store;
  const type = imageOf(valueAt(hook, 'spec', 'template')) === FILES.bad.image ? 'Failed' : 'Complete';
  return hook ? put(seen, PATHS.hook, { ...hook, status: { conditions: [{ type, status: 'True' }] } }) : seen;
}

/** Where the controllers and the kubelet take the cluster, or undefined where they have nothing to do. */
export function converged(cluster: Cluster): Cluster | undefined {
  const { store, pod } = cluster;
  const [web, template, { mode }] = [store.objects[PATHS.web], templateOf(store), fieldsIn(store)];
  if (!web || !template) return pod && { store, pod: undefined };
  const next = put(withRouteAccepted(withStatuses(store)), PATHS.web, {
    ...web,
    status: { observedGeneration: web.metadata.generation },
  });
  if (hasItsPod(cluster) && !(isCrashing(pod) && mode !== pod?.mode))
    return next === store ? undefined : { store: next, pod };
  return {
    store: next,
    pod: isScaledToZero(store) ? undefined : { id: (pod?.id ?? store.version) + 1, template, mode },
  };
}

/** The pod is evicted, or its container ends, and it starts again with the configuration of the moment. */
export function restarted({ store, pod }: Cluster): Pod | undefined {
  return pod && { ...pod, id: pod.id + 1, mode: fieldsIn(store).mode };
}

function ownedBy({ kind, metadata: { name, uid } }: Unstructured, id: string, version: string) {
  const ownerReferences = [{ apiVersion: 'apps/v1', kind, name, uid: uid ?? '', controller: true }];
  return {
    name: id,
    namespace,
    uid: id,
    resourceVersion: version,
    ownerReferences,
    creationTimestamp: LONG_AGO,
  };
}

function podStatus(isReady: boolean, hasCrashed: boolean) {
  const crashed = {
    restartCount: 3,
    state: { waiting: { reason: 'CrashLoopBackOff' } },
    lastState: { terminated: { exitCode: 1, reason: 'Error', finishedAt: new Date(NOW).toISOString() } },
  };
  const running = { restartCount: 0, state: { running: { startedAt: LONG_AGO } } };
  return {
    phase: 'Running',
    conditions: [{ type: 'Ready', status: isReady ? 'True' : 'False', lastTransitionTime: LONG_AGO }],
    containerStatuses: [{ name: 'web', ready: isReady, ...(hasCrashed && !isReady ? crashed : running) }],
  };
}

function replicaSetAndPod(owner: Unstructured, pod: Pod, isReady: boolean): Unstructured[] {
  const name = `${owner.metadata.name}-${pod.id}`;
  const podLabels = { ...pod.template.metadata?.labels, 'pod-template-hash': String(pod.id) };
  const replicaSet = {
    apiVersion: 'apps/v1',
    kind: 'ReplicaSet',
    metadata: {
      ...ownedBy(owner, name, '1'),
      labels: podLabels,
      annotations: { 'deployment.kubernetes.io/revision': '1' },
    },
    spec: { replicas: 1, selector: valueAt(owner, 'spec', 'selector'), template: pod.template },
  };
  const metadata = { ...ownedBy(replicaSet, `${name}-0`, String(isReady)), labels: podLabels };
  const spec = { ...pod.template.spec, nodeName: 'node' };
  return [replicaSet, { apiVersion: 'v1', kind: 'Pod', metadata, spec, status: podStatus(isReady, isCrashing(pod)) }];
}

/** What a list of one collection gives. The canary's pod is there once its controller has seen it. */
export function itemsAt({ store, pod }: Cluster, path: string, isReady = !isUnready(pod)): Unstructured[] {
  if (path.endsWith('/endpointslices')) return [READY_ENDPOINTS];
  if (!/\/(pods|replicasets)$/.test(path))
    return Object.entries(store.objects).flatMap(([at, object]) => (at.startsWith(`${path}/`) ? [object] : []));
  const { [PATHS.web]: web, [PATHS.canary]: canary } = store.objects;
  const canaryPod = {
    id: 1,
    template: valueAt(canary, 'spec', 'template') as PodTemplateSpec,
    mode: (valueAt(store.objects[PATHS.copy], 'data', 'mode') as string | undefined) ?? fieldsIn(store).mode,
  };
  return [
    ...(web && pod ? replicaSetAndPod(web, pod, isReady) : []),
    ...(canary?.status ? replicaSetAndPod(canary, canaryPod, !isUnready(canaryPod)) : []),
  ].filter(({ kind }) => path.endsWith(`/${kind.toLowerCase()}s`));
}
