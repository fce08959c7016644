import assert from 'node:assert/strict';
import { enter } from '../../../sandbox/node-process.js';
import { run } from '../../../sandbox/run.js';
import { type Cluster, isReady } from '../cluster.js';
import { NEW_REDIS } from './redis.js';

export const OPERATOR_IMAGE = 'rollwright:test';
export const OPERATOR = 'rollwright-operator';
export const INSTALL_CRD = 'install --crd-only --apply';

export const logsIn = (text: string) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));

/** The Upgrades of one namespace, as kubectl's user has them. */
export function upgradesIn({ namespace, request, until }: Cluster) {
  const path = `/apis/rollwright.dev/v1alpha1/namespaces/${namespace}/upgrades`;
  const get = (name = 'cache') => request('GET', `${path}/${name}`);
  return {
    path,
    get,
    create: (spec = {}, metadata = {}) =>
      request('POST', path, {
        apiVersion: 'rollwright.dev/v1alpha1',
        kind: 'Upgrade',
        metadata: { name: 'cache', ...metadata },
        spec: { driver: 'redis', images: [{ image: NEW_REDIS }], limits: { stableFor: '1s' }, ...spec },
      }),
    wish: (spec: object) => request('PATCH', `${path}/cache`, { spec }),
    async delete() {
      await request('DELETE', `${path}/cache`);
      await until('the Upgrade to go', async () => !(await get()), 90);
    },
    reach: (phase: string, name = 'cache') =>
      until(
        `the phase ${phase}`,
        async () => {
          const upgrade = await get(name);
          assert.equal(upgrade.status?.phase, phase, JSON.stringify(upgrade.status));
          return upgrade;
        },
        90,
      ),
  };
}

/** The operator's pods in one namespace. */
export function replicasIn(cluster: Cluster, sandbox) {
  const pods = () => cluster.list('pods', 'app.kubernetes.io/component=operator');
  const holder = async (lease: string) => (await cluster.get('leases', lease))?.spec.holderIdentity;
  return {
    pods,
    holder,
    ready: () =>
      cluster.until('two replicas', async () => {
        const ready = (await pods()).filter((pod) => isReady(pod) && !pod.metadata.deletionTimestamp);
        return ready.length === 2 && ready;
      }),
    leader: () =>
      cluster.until('a leader', async () => {
        const identity = await holder(OPERATOR);
        return (await pods()).find(({ metadata }) => identity.includes(` ${metadata.name} `));
      }),
    fetch: ({ metadata }, path: string) =>
      cluster.request('GET', `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}:8080/proxy${path}`),
    logs: async ({ metadata }) => logsIn(await cluster.kubectl(['logs', metadata.name])),
    /** Deleting a pod, even by force, sends SIGTERM first, and nothing inside a container can kill its first process. */
    async crash({ status }) {
      const id = status.containerStatuses[0].containerID.replace('containerd://', '');
      const ctr = ['/run/debian/usr/bin/ctr', '--namespace', 'k8s.io', 'tasks', 'kill', '--signal', 'SIGKILL', id];
      await run(enter(sandbox.settings, 'files', ctr));
    },
  };
}

/** Applies what `install` prints, but serving only this namespace, so that each test has an operator of its own. */
export async function installOperator({ cluster, rollwright, files }) {
  const { namespace } = cluster;
  await rollwright.ends('complete', INSTALL_CRD);
  const { manifests } = await rollwright.ends('complete', `install -n ${namespace} --image ${OPERATOR_IMAGE}`);
  manifests.at(-1).spec.template.spec.containers[0].args.push(`--namespace=${namespace}`);
  await cluster.kubectl(['apply', '--server-side', '-f', files.manifest(...manifests.slice(2))]);
}

/** Has an operator pod take an Upgrade to Switched, and then deletes the Upgrade and the operator. */
export async function withOperator({ cluster, rollwright, files }, name: string, spec: object) {
  const { namespace } = cluster;
  await installOperator({ cluster, rollwright, files });
  try {
    await cluster.apply({ apiVersion: 'rollwright.dev/v1alpha1', kind: 'Upgrade', metadata: { name }, spec });
    await cluster.kubectl(['wait', `upgrade/${name}`, '--for=jsonpath={.status.phase}=Switched', '--timeout=4m']);
    await cluster.kubectl(['delete', `upgrade/${name}`, '--timeout=2m']);
  } finally {
    await cluster.kubectl(['delete', `deployment/${OPERATOR}`, `clusterrolebinding/${OPERATOR}.${namespace}`]);
  }
}
