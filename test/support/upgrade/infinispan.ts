import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import {
  AUDIT,
  type ClientOptions,
  clientObjects,
  FIREWALL_IMAGE,
  NEW_GRID,
  OLD_GRID,
} from '../../../bench/grid-clients.js';
import type { Cluster } from '../cluster.js';
import { exampleObjects } from './scenes.js';

// Infinispan as its Helm chart runs it, with real Hot Rod clients inside the cluster.

export { NEW_GRID, OLD_GRID };
export const GRID_IMAGES = [OLD_GRID, NEW_GRID, FIREWALL_IMAGE];
export const KEYSTORE_PASSWORD = 'opens-the-keystore';
export const PASSWORD = 'change-me';
export const START_GRID = `upgrade start statefulset/grid --driver infinispan --image ${NEW_GRID} --stable-for 1s`;

/** So many are too many to mirror in the default pause. */
export const LARGE = 25_000;
export const READ_THROUGH_WARNING = /writes to "text" go through to blue/;

export const allowStaleEntries = ({ kubectl }: Cluster, isAllowed = true) =>
  kubectl(['annotate', '--overwrite', 'statefulset/grid', `rollwright.dev/allow-stale-entries=${isAllowed}`]);

/** Makes a text cache too large to mirror, with two entries. */
export async function enlarge(rest, files, cache: string) {
  chmodSync(files.dir, 0o711);
  const body = [
    '-X',
    'PUT',
    '-H',
    'content-type: text/plain',
    '-d',
    `@${files.write('large', 'x'.repeat(5_500_000), 0o644)}`,
  ];
  for (const key of ['large-1', 'large-2']) assert.equal(await rest('grid-0', `/caches/${cache}/${key}`, ...body), '');
}

/** The objects of the example. Its StatefulSet is last. */
export const gridObjects = () => exampleObjects('infinispan');

/** The same with one pod, and with a change to the `server` part of its configuration. */
export function singlePodGrid(change = (_server) => {}) {
  const objects = gridObjects();
  objects.at(-1).spec.replicas = 1;
  const configuration = parse(objects[1].data['infinispan.yml']);
  change(configuration.infinispan.server);
  objects[1].data['infinispan.yml'] = stringify(configuration);
  return objects;
}

/** One pod whose endpoint speaks TLS, set up as the chart does it. Its Secret `grid-tls` comes first. */
export async function tlsGrid(type: 'pem' | 'pkcs12', shell, files) {
  const [key, certificate, store] = ['tls.key', 'tls.crt', 'keystore.p12'].map((name) => join(files.dir, name));
  for (const words of [
    `req -x509 -newkey rsa:2048 -nodes -subj /CN=grid -addext subjectAltName=DNS:grid -keyout ${key} -out ${certificate}`,
    `pkcs12 -export -name server -inkey ${key} -in ${certificate} -passout pass:${KEYSTORE_PASSWORD} -out ${store}`,
  ])
    assert.equal((await shell.run(['openssl', ...words.split(' ')])).code, 0);
  const encoded = (...paths: string[]) => Buffer.concat(paths.map((path) => readFileSync(path))).toString('base64');
  const data = { 'tls.crt': encoded(certificate), pem: encoded(key, certificate), pkcs12: encoded(store) };

  const objects = singlePodGrid((server) => {
    const keystore = { path: '/etc/encrypt/endpoint/keystore', password: KEYSTORE_PASSWORD };
    server.security.securityRealms[0].serverIdentities = { ssl: { keystore } };
  });
  const pod = objects.at(-1).spec.template.spec;
  pod.volumes.push({ name: 'tls', secret: { secretName: 'grid-tls', items: [{ key: type, path: 'keystore' }] } });
  pod.containers[0].volumeMounts.push({ name: 'tls', mountPath: '/etc/encrypt/endpoint' });
  for (const probe of ['startupProbe', 'readinessProbe', 'livenessProbe'])
    pod.containers[0][probe].httpGet.scheme = 'HTTPS';
  return [{ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'grid-tls' }, data }, ...objects];
}

/** One REST request from inside a pod, by curl on the pods' network. Resolves to the body, or to nothing on an error. */
export function restIn({ get }: Cluster, sandbox, shell) {
  return async (pod: string, path: string, ...options: string[]) => {
    const { podIP } = (await get('pods', pod)).status;
    const curl = ['curl', '-sf', '-m', '30', '--digest', '-u', `developer:${PASSWORD}`, ...options];
    const { code, stdout } = await shell.run(sandbox.inside(...curl, `http://${podIP}:11222/rest/v2${path}`));
    return code === 0 ? stdout : undefined;
  };
}

/** Puts k1, k2 and so on by REST from the node, each over a new connection. `stop` resolves to the acknowledged keys. */
export async function startNodeWriter(sandbox, shell, files, url: string) {
  const stop = join(files.dir, `stop-${randomUUID()}`);
  const put = `curl -sf -m 2 --digest -u developer:${PASSWORD} -X PUT -H 'content-type: text/plain' -d v "$1/k$i"`;
  const loop = `for i in $(seq 8000); do [ -e "$2" ] && break; ${put} && echo k$i; sleep 0.03; done`;
  chmodSync(files.dir, 0o711);
  const running = shell.start(sandbox.inside('sh', '-c', loop, 'sh', url, stop));
  await running.printed(/k\d/);
  return {
    output: running.output,
    async stop(): Promise<string[]> {
      writeFileSync(stop, '');
      return (await running.finished).stdout.trim().split('\n');
    },
  };
}

/** Resolves once the caches are filled, and the clients write. */
export async function startClients(cluster: Cluster, entries: number, options: Partial<ClientOptions> = {}) {
  await cluster.apply(...clientObjects({ entries, ...options }));
  await cluster.until(
    'the clients to write',
    async () => {
      const log = await cluster.kubectl(['logs', 'clients']);
      return /^writing$/m.test(log) || assert.fail(log.slice(-2000));
    },
    300,
  );
  let before = { puts: 0, removes: 0 };
  return {
    /** Asserts that the Service leads to this image, and that every entry is as it was last acknowledged. */
    async check(image: string) {
      const { selector } = (await cluster.get('services', 'grid')).spec;
      const pods = await cluster.list(
        'pods',
        Object.entries(selector)
          .map((pair) => pair.join('='))
          .join(),
      );
      assert.deepEqual([...new Set(pods.map(({ spec }) => spec.containers[0].image))], [image]);
      const audit = JSON.parse(await cluster.kubectl(AUDIT));
      assert.deepEqual(audit.faults, [], `${audit.faultCount} faults`);
      assert.ok(audit.puts > before.puts && audit.removes > before.removes, 'the clients have stopped');
      before = audit;
      return audit;
    },
  };
}
