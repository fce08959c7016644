import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Cluster } from '../cluster.js';
import { configMap } from '../objects.js';
import { fromSecret } from './redis.js';
import { exampleObjects } from './scenes.js';

// Infinispan as its Helm chart runs it, with real Hot Rod clients inside the cluster.

export const OLD_GRID = 'infinispan:15.2.6.Final';
export const NEW_GRID = 'infinispan:16.0.7';
export const PASSWORD = 'change-me';
export const START_GRID = `upgrade start statefulset/grid --driver infinispan --image ${NEW_GRID} --stable-for 1s`;

/** The objects of the example. Its StatefulSet is last. */
export const gridObjects = () => exampleObjects('infinispan');

function clientObjects(entries: number, intelligence = 'BASIC') {
  const java = 'java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -cp "/opt/infinispan/lib/*"';
  const container = {
    name: 'app',
    image: OLD_GRID,
    command: [
      'sh',
      '-c',
      `exec ${java} /source/Clients.java ${entries} ${Math.ceil(entries / 15) * 3} ${intelligence}`,
    ],
    env: [fromSecret('PASSWORD', 'grid-identities')],
    volumeMounts: [{ name: 'source', mountPath: '/source' }],
  };
  const volumes = [{ name: 'source', configMap: { name: 'clients' } }];
  const spec = { containers: [container], volumes, restartPolicy: 'Never', terminationGracePeriodSeconds: 0 };
  return [
    configMap('clients', { 'Clients.java': readFileSync('test/fixtures/infinispan/Clients.java', 'utf8') }),
    { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'clients' }, spec },
  ];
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
export async function startClients(cluster: Cluster, entries: number, intelligence?: string) {
  await cluster.apply(...clientObjects(entries, intelligence));
  await cluster.until(
    'the clients to write',
    async () => /^writing$/m.test(await cluster.kubectl(['logs', 'clients'])),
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
      assert.deepEqual(
        pods.map(({ spec }) => spec.containers[0].image),
        [image, image],
      );
      const audit = JSON.parse(await cluster.kubectl(['exec', 'clients', '--', 'nc', '127.0.0.1', '7000']));
      assert.deepEqual(audit.faults, [], `${audit.faultCount} faults`);
      assert.ok(audit.puts > before.puts && audit.removes > before.removes, 'the clients have stopped');
      before = audit;
      return audit;
    },
  };
}
