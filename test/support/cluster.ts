import assert from 'node:assert/strict';
import type { Api } from './api.js';
import { toYaml } from './files.js';
import type { Shell } from './shell.js';
import { until } from './until.js';

const GROUPS = {
  'apis/apps/v1': ['deployments', 'statefulsets', 'daemonsets', 'replicasets', 'controllerrevisions'],
  'apis/batch/v1': ['jobs', 'cronjobs'],
  'apis/coordination.k8s.io/v1': ['leases'],
  'apis/discovery.k8s.io/v1': ['endpointslices'],
  'apis/rbac.authorization.k8s.io/v1': ['roles', 'rolebindings'],
};
const CLUSTER_WIDE = ['nodes', 'namespaces', 'persistentvolumes'];
const WORKLOADS = ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet'];

export type Cluster = ReturnType<typeof clusterIn>;

export const isReady = (pod) => pod.status.conditions?.some((c) => c.type === 'Ready' && c.status === 'True') ?? false;

function imageAndState(pod): string {
  const { image } = pod.spec.containers[0];
  if (pod.metadata.deletionTimestamp) return `${image} (terminating)`;
  return isReady(pod) ? image : `${image} (unready)`;
}

/** The cluster as seen from one namespace. Resources go by their lower-case plural. */
export function clusterIn(namespace: string, api: Api, shell: Shell, signal: AbortSignal) {
  function pathOf(resource: string, name?: string) {
    const group = Object.entries(GROUPS).find(([, members]) => members.includes(resource))?.[0] ?? 'api/v1';
    const scope = CLUSTER_WIDE.includes(resource) ? [] : ['namespaces', namespace];
    return ['', group, ...scope, resource, ...(name ? [name] : [])].join('/');
  }

  const get = (resource: string, name: string) => api.request('GET', pathOf(resource, name));
  const pods = (app?: string) => list('pods', app && `app=${app}`);
  const images = async (app: string) => (await pods(app)).map(imageAndState).sort();
  const wait = <T>(what: string, probe: () => T | Promise<T>, seconds?: number) => until(what, probe, seconds, signal);
  const apply = (...objects: object[]) => kubectl(['apply', '-f', '-'], toYaml(objects));

  async function list(resource: string, selector = '') {
    const found = await api.request('GET', `${pathOf(resource)}?labelSelector=${encodeURIComponent(selector)}`);
    assert.ok(found, `the tests' client does not know the resource "${resource}"`);
    return found.items;
  }

  async function kubectl(args: string[], stdin?: string) {
    const { code, stdout, stderr } = await shell.run(['kubectl', ...args], { stdin });
    assert.equal(code, 0, `kubectl ${args.join(' ')} failed: ${stderr}`);
    return stdout.trimEnd();
  }

  async function assertRolledOut({ kind, metadata: { name } }) {
    const { metadata, spec, status } = await get(`${kind.toLowerCase()}s`, name);
    const desired = spec.replicas ?? status.desiredNumberScheduled;
    const held = spec.updateStrategy?.rollingUpdate?.partition ?? 0;
    const rolls = kind !== 'ReplicaSet' && spec.updateStrategy?.type !== 'OnDelete';
    const updated = status.updatedReplicas ?? status.updatedNumberScheduled ?? 0;
    const selector = Object.entries(spec.selector.matchLabels).map((pair) => pair.join('='));
    const found = await list('pods', selector.join());
    const done =
      status.observedGeneration === metadata.generation &&
      (status.availableReplicas ?? status.numberAvailable ?? 0) === desired &&
      (!rolls || updated >= desired - held) &&
      found.length === desired &&
      found.every((pod) => isReady(pod) && !pod.metadata.deletionTimestamp);
    assert.ok(done, `its pods are [${found.map(imageAndState)}], its status ${JSON.stringify(status)}`);
    return true;
  }

  return {
    namespace,
    request: api.request,
    get,
    list,
    pods,
    images,
    kubectl,
    apply,
    until: wait,
    patch: (resource: string, name: string, patch: object) => api.request('PATCH', pathOf(resource, name), patch),
    delete: (resource: string, name: string) =>
      api.request('DELETE', pathOf(resource, name), { propagationPolicy: 'Background' }),

    /** Applies the objects, and waits until each workload has rolled out and its old pods are gone. */
    async settle(...objects) {
      await apply(...objects);
      for (const workload of objects.filter(({ kind }) => WORKLOADS.includes(kind))) {
        await wait(`${workload.kind} ${workload.metadata.name} to settle`, () => assertRolledOut(workload), 120);
      }
    },

    /** Asserts, now or within some seconds, one entry per pod: `web:1`, `web:2 (unready)`, `web:1 (terminating)`. */
    async expectImages(app: string, expected: string[], { within = 0 } = {}) {
      const matches = async () => {
        assert.deepEqual(await images(app), expected.toSorted());
        return true;
      };
      await wait(`the pods of ${app}`, matches, within);
    },

    /** Resolves to a pod of the app, and its container's `waiting` state, once the reason matches. */
    untilWaiting: (app: string, reason: RegExp) =>
      wait(`a container of ${app} that waits with ${reason}`, async () => {
        for (const pod of await pods(app)) {
          const { initContainerStatuses = [], containerStatuses = [] } = pod.status;
          for (const { state } of [...initContainerStatuses, ...containerStatuses]) {
            if (state.waiting && reason.test(state.waiting.reason)) return { pod, ...state.waiting };
          }
        }
        return undefined;
      }),
  };
}
