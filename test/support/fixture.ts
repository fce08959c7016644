import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { test as base, inject } from 'vitest';
import { findSandbox, type Sandbox } from '../../sandbox/index.js';
import { type Api, connectAsAdmin } from './api.js';
import { type Cluster, clusterIn } from './cluster.js';
import { type FaultProxy, startFaultProxy } from './fault-proxy.js';
import { type Files, filesIn } from './files.js';
import { type Rollwright, rollwrightIn } from './rollwright.js';
import { type Shell, shellIn } from './shell.js';
import { until } from './until.js';

interface Fixtures {
  sandbox: Sandbox;
  api: Api;
  namespace: string;
  files: Files;
  shell: Shell;
  cluster: Cluster;
  rollwright: Rollwright;
  proxy: FaultProxy;
}

const withFixtures = base.extend<Fixtures>({
  async sandbox({ task }, use) {
    const sandbox = findSandbox();
    if (!sandbox) throw new Error(`the sandbox stopped before "${task.name}"`);
    await use(sandbox);
  },

  async api({ sandbox }, use) {
    const api = connectAsAdmin(sandbox);
    await use(api);
    api.close();
  },

  async namespace({ api, task }, use) {
    const { metadata } = await api.request('POST', '/api/v1/namespaces', {
      metadata: { generateName: 'test-', annotations: { test: task.name } },
    });
    const path = `/api/v1/namespaces/${metadata.name}`;
    // Pods are refused until their service account exists.
    await until('the default service account', () => api.request('GET', `${path}/serviceaccounts/default`));
    await use(metadata.name);
    await api.request('DELETE', path);
  },

  async files({ sandbox, namespace }, use) {
    const dir = mkdtempSync(join(tmpdir(), 'rollwright-test-'));
    const config = JSON.parse(readFileSync(sandbox.kubeconfig, 'utf8'));
    config.contexts[0].context.namespace = namespace;
    const files = filesIn(dir, join(dir, 'kubeconfig'));
    files.write('kubeconfig', JSON.stringify(config));
    await use(files);
    rmSync(dir, { recursive: true, force: true });
  },

  async shell({ sandbox, files, task }, use) {
    const shell = shellIn(files.dir, {
      HOME: files.dir,
      KUBECONFIG: join(files.dir, 'kubeconfig'),
      PATH: [sandbox.bin, dirname(process.execPath), '/usr/bin', '/bin'].join(':'),
    });
    await use(shell);
    // A timeout alone does not say what the test was waiting for.
    const [error] = task.result?.errors ?? [];
    if (error)
      error.message += shell
        .unfinished()
        .map((text) => `\n\nStill running: ${text.slice(-3000)}`)
        .join('');
    await shell.close();
  },

  async cluster({ namespace, api, shell, signal }, use) {
    await use(clusterIn(namespace, api, shell, signal));
  },

  async rollwright({ shell }, use) {
    await use(rollwrightIn(shell, inject('executable')));
  },

  async proxy({ sandbox, files }, use) {
    const proxy = await startFaultProxy(sandbox, files);
    await use(proxy);
    proxy.close();
  },
});

/** Gives each test a namespace and a HOME of its own. Its kubeconfig selects that namespace, so no -n is needed. */
export const test = inject('concurrent') ? withFixtures.concurrent : withFixtures;

/** For tests that use the global `onTestFinished`, which cannot tell concurrent tests apart. */
export const sequentialTest = withFixtures;

/** rollwright follows kubectl 1.34. That of 1.31 reads fewer kinds of file, and exits with 0 where it cannot print. */
export const hasOldKubectl = (sandbox: Sandbox) => sandbox.settings.version.startsWith('1.31.');
