import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { findSandbox, readSettings, startSandbox, stopSandbox } from '../../sandbox/index.js';
import { debianProgram } from '../../sandbox/programs.js';
import { test } from '../support/fixture.js';
import { claimTemplate, crashing, daemonSet, deployment, job, service, statefulSet } from '../support/objects.js';

test('a Service answers by name from a pod, and by address from inside', async ({ cluster, sandbox, shell }) => {
  await sandbox.load('web:7');
  await cluster.settle(deployment('web', { image: 'web:7', replicas: 1 }), service('web'));
  await cluster.apply(job('client', 'for i in $(seq 30); do timeout 2 wget -qO- web && exit; sleep 1; done; exit 1'));
  await cluster.until('the client', async () => (await cluster.get('jobs', 'client')).status.succeeded);
  expect(await cluster.kubectl(['logs', 'job/client'])).toMatch(/v7$/);

  const { clusterIP } = (await cluster.get('services', 'web')).spec;
  const script = `fetch('http://${clusterIP}').then((response) => response.text()).then(console.log)`;
  expect((await shell.run(sandbox.inside('node', '-e', script))).stdout.trim()).toBe('v7');
});

test("the pods' gateway keeps its hardware address whichever pods come and go", async ({ sandbox, shell }) => {
  const busybox = debianProgram(sandbox.settings, 'busybox');
  const script = `
    ${busybox} ip link add lowest type veth && ${busybox} ip link set lowest address 00:00:00:00:00:01 || exit
    ${busybox} ip link set lowest master pods && ${busybox} ip link show pods
    ${busybox} ip link delete lowest`;
  const { stdout } = await shell.run(sandbox.inside('sh', '-c', script));
  expect(stdout).toMatch(/link\/ether (?!00:00:00:00:00:01)/);
});

test('workloads roll to a new image, and claims get volumes', async ({ cluster }) => {
  const volumeClaimTemplates = [claimTemplate('data')];
  for (const image of ['web:1', 'web:2']) {
    await cluster.settle(
      statefulSet('db', { image, replicas: 1, volumeClaimTemplates }),
      daemonSet('agent', { image }),
    );
    await cluster.expectImages('db', [image]);
    await cluster.expectImages('agent', [image]);
  }
  await expect(cluster.expectImages('db', ['web:1'])).rejects.toThrow('web:2');
  expect((await cluster.get('persistentvolumeclaims', 'data-db-0')).status.phase).toBe('Bound');
});

test('a pod that asks for ephemeral storage runs, and fsGroup lets it write to its claim', async ({ cluster }) => {
  const container = {
    securityContext: { runAsUser: 1001, runAsGroup: 1002, readOnlyRootFilesystem: true },
    resources: { requests: { 'ephemeral-storage': '50Mi' }, limits: { 'ephemeral-storage': '2Gi' } },
    volumeMounts: [{ name: 'data', mountPath: '/claim' }],
  };
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
  await cluster.apply(
    { apiVersion: 'v1', kind: 'PersistentVolumeClaim', ...claimTemplate('data') },
    job('writer', 'touch /claim/file && stat -c %u:%g /claim/file', {
      container,
      pod: { securityContext: { fsGroup: 1001 }, volumes },
    }),
  );
  const ended = async () => (await cluster.list('pods')).some(({ status }) => /Succeeded|Failed/.test(status.phase));
  await cluster.until('the writer', ended);
  expect(await cluster.kubectl(['logs', 'job/writer'])).toBe('1001:1001');
});

test('an unknown tag is not found, and an absent registry is a network error', async ({ cluster }) => {
  await cluster.apply(
    deployment('unknown', { image: 'web:404', replicas: 1 }),
    deployment('absent', { image: 'localhost:5001/web:1', replicas: 1 }),
  );
  const events = async () => (await cluster.list('events')).map((event) => event.message).join('\n');
  await cluster.until('"not found"', async () => /web:404.*not found/.test(await events()));
  await cluster.until('a refusal', async () => /localhost:5001.*connection refused/.test(await events()));
});

test('a crashing container is restarted, and its log can be read', async ({ cluster }) => {
  await cluster.apply(deployment('web', { replicas: 1, container: crashing('no "database"') }));
  const { pod } = await cluster.untilWaiting('web', /CrashLoopBackOff/);
  expect(await cluster.kubectl(['logs', pod.metadata.name])).toBe('no "database"');
});

test('the API server accepts a client certificate from its authority', async ({ sandbox, files, shell }) => {
  const { cert, key } = await sandbox.clientCertificate('tester', ['testers']);
  const KUBECONFIG = files.kubeconfig(({ user }) => {
    delete user.token;
    user['client-certificate'] = files.write('client.crt', cert);
    user['client-key'] = files.write('client.key', key);
  });
  const { stdout } = await shell.run(['kubectl', 'auth', 'whoami', '-o', 'json'], { env: { KUBECONFIG } });
  expect(JSON.parse(stdout).status.userInfo).toMatchObject({
    username: 'tester',
    groups: ['testers', 'system:authenticated'],
  });
});

test('kubectl has the version of the server, and helm reaches it', async ({ sandbox, cluster, shell }) => {
  const { clientVersion, serverVersion } = JSON.parse(await cluster.kubectl(['version', '-o', 'json']));
  expect(clientVersion.gitVersion).toContain(sandbox.settings.version);
  expect(serverVersion.gitVersion).toContain(sandbox.settings.version);
  expect(await shell.run(['helm', 'list', '-o', 'json'])).toMatchObject({ code: 0, stdout: '[]\n' });
});

test('bad settings and images are refused, and the running sandbox stays', async ({ sandbox, files }) => {
  const { settings } = sandbox;
  const dir = join(files.dir, 'second');
  expect(() => readSettings({ ROLLWRIGHT_SANDBOX_PORT: 'high' })).toThrow('ROLLWRIGHT_SANDBOX_PORT');
  await expect(sandbox.load('nginx:1')).rejects.toThrow('no recipe for the image "nginx:1"');
  await expect(startSandbox({ ...settings, version: '1.30.0' })).rejects.toThrow('already runs Kubernetes');
  await expect(startSandbox({ ...settings, dir })).rejects.toThrow(`port ${settings.port} is in use`);
  expect(existsSync(dir)).toBe(false);
  expect(findSandbox(settings)).toBeDefined();
});

test("a folder that holds someone's files is neither used nor removed", async ({ sandbox, files }) => {
  const precious = files.write('precious', 'data');
  const settings = { ...sandbox.settings, dir: files.dir };
  await expect(startSandbox(settings)).rejects.toThrow("not a sandbox's");
  await stopSandbox(settings);
  expect(existsSync(precious)).toBe(true);
});
