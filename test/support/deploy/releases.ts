import assert from 'node:assert/strict';
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inject } from 'vitest';
import { type Cluster, clusterIn } from '../cluster.js';
import { type Match, startFaultProxy } from '../fault-proxy.js';
import { filesIn } from '../files.js';
import { configMap, deployment } from '../objects.js';
import { rollwrightIn } from '../rollwright.js';
import { shellIn } from '../shell.js';
import { deploy } from './deploys.js';

/** The words of a deploy of these objects as release/shop. */
export const ship = (files, objects: object[], ...flags: string[]) =>
  deploy(files.manifest(...objects), '--release', 'shop', ...flags);

export const UNDO = 'undo release/shop --stable-for 0s';

export const settings = (MODE: string) => configMap('settings', { MODE });

export const modeOf = async (cluster: Cluster) => (await cluster.get('configmaps', 'settings')).data.MODE;

/** The writes of a deploy or an undo. A Lease's renewals come by the clock, so they would spoil any count. */
export const WRITES: Match = { write: true, where: ({ method, path }) => method !== 'PATCH' || !/leases/.test(path) };

/** For the `container` option: it serves the value of MODE that it started with, and is never ready on "broken". */
export const configured = {
  envFrom: [{ configMapRef: { name: 'settings' } }],
  command: ['sh', '-c', 'trap exit TERM; echo $MODE; [ $MODE = broken ] || httpd -p 8080 -h /data; sleep 3600 & wait'],
};

/** The settings, and one pod that reads them. */
export const configuredWeb = (mode: string) => [
  settings(mode),
  deployment('web', { replicas: 1, container: configured }),
];

/** The MODE that each `configured` pod of the app has started with. */
export async function modesOf(cluster: Cluster, app: string) {
  const logOf = ({ metadata }) =>
    cluster.request('GET', `/api/v1/namespaces/${cluster.namespace}/pods/${metadata.name}/log`);
  return (await Promise.all((await cluster.pods(app)).map(logOf))).map((log) => log.trim());
}

export const namesOf = async (cluster: Cluster, resource: string) =>
  (await cluster.list(resource)).map(({ metadata }) => metadata.name).filter((name) => name !== 'kube-root-ca.crt');

/** Does to a dead holder's Lease of release/shop what 15 seconds would. */
export async function expireLease(cluster: Cluster) {
  const name = 'rollwright.shop';
  if (await cluster.get('leases', name)) {
    await cluster.patch('leases', name, {
      spec: { renewTime: '2000-01-01T00:00:00.000000Z', leaseDurationSeconds: 1 },
    });
  }
}

export const writeTo = (path: RegExp) => (request) => path.test(request.path);

/**
 * Runs a command on release/shop through the proxy, kills it once a write has landed, and lets its Lease run out. False
 * where it ended before that write.
 */
export async function killAfter(
  { cluster, rollwright, proxy },
  words: string | string[],
  isFatal: (request, count: number) => boolean,
) {
  let count = 0;
  let isDead = false;
  const corpse = proxy.inject({ where: () => isDead }, 'cut');
  const rule = proxy.inject(WRITES, {
    after(request) {
      if (isDead || !isFatal(request, ++count)) return;
      isDead = true;
      running.kill('SIGKILL');
      return running.finished;
    },
  });
  const running = rollwright.start(words, proxy.via);
  const { code, stdout, stderr } = await running.finished;
  rule.lift();
  corpse.lift();
  assert.ok(isDead || code === 0 || code === 1, `${words} ended with ${code}\n${stderr}${stdout}`);
  await expireLease(cluster);
  return isDead;
}

/** One more namespace for a test, with the fixtures that go with it. */
export async function inNamespace<T>(
  { sandbox, api, files: home, shell: { env }, signal },
  work: (parts) => Promise<T>,
) {
  const { metadata } = await api.request('POST', '/api/v1/namespaces', { metadata: { generateName: 'test-' } });
  const dir = join(home.dir, metadata.name);
  const KUBECONFIG = join(dir, 'kubeconfig');
  mkdirSync(dir);
  const config = JSON.parse(readFileSync(sandbox.kubeconfig, 'utf8'));
  config.contexts[0].context.namespace = metadata.name;
  const files = filesIn(dir, KUBECONFIG);
  files.write('kubeconfig', JSON.stringify(config));
  const shell = shellIn(dir, { ...env, HOME: dir, KUBECONFIG });
  const cluster = clusterIn(metadata.name, api, shell, signal);
  const proxy = await startFaultProxy(sandbox, files);
  try {
    await cluster.until('the default service account', () => cluster.get('serviceaccounts', 'default'));
    return await work({ cluster, files, proxy, rollwright: rollwrightIn(shell, inject('executable')) });
  } finally {
    await shell.close();
    await api.request('DELETE', `/api/v1/namespaces/${metadata.name}`);
    proxy.close();
  }
}
