import { expect, test } from 'vitest';
import { deployManifests } from '../../../src/deploy/sources/files.js';
import { ApiError } from '../../../src/kube/errors.js';
import { memoryCluster } from '../../fakes/memory-cluster.js';
import { configMap, service } from '../../support/objects.js';

const FAILING = {
  note: 'checking',
  run: async () => ({ cause: { code: 'CheckFailed', message: 'it failed', hint: '', fatal: true } }),
};

function deploy({ run }, objects: object[], options = {}) {
  return deployManifests(run, {
    manifests: objects.map((object) => ({ object, source: 'f', locate: () => 'f' })),
    options: { fieldManager: 'rollwright', prune: false, rollback: true, steps: [], hold: 0, checks: [], ...options },
    ...{ release: 'web', mode: 'wait', timeout: Number.POSITIVE_INFINITY },
    interrupt: new AbortController().signal,
    onTargets() {},
  });
}

const isWriteTo = (path: RegExp) => (request) => request.method && !request.query?.dryRun && path.test(request.path);

test('the journal is written before the first object, and objects go in dependency order', async () => {
  const cluster = memoryCluster();
  expect((await deploy(cluster, [service('web'), configMap('settings', {})])).outcome).toBe('complete');
  expect([...new Set(cluster.written())]).toEqual([
    'leases/rollwright.web',
    'secrets/rollwright.web',
    'configmaps/settings',
    'services/web',
  ]);
});

test('a write that keeps meeting conflicts ends as unknown, and restores nothing', async () => {
  const cluster = memoryCluster();
  cluster.faults.push((request) => {
    if (isWriteTo(/services/)(request)) throw new ApiError(409, { message: 'modified' });
  });
  const { outcome, message } = await deploy(cluster, [service('web'), configMap('settings', {})]);
  expect([outcome, message]).toEqual(['unknown', expect.stringMatching(/keeps changing web.*nothing was rolled back/)]);
  expect(cluster.get('configmaps', 'settings')).toBeDefined();
});

test('a restore goes on though the server refuses every further word in the journal', async () => {
  const cluster = memoryCluster();
  await deploy(cluster, [configMap('settings', { mode: 'old' })]);
  const refuseJournal = (request) => {
    if (isWriteTo(/secrets/)(request)) throw new ApiError(422, { message: 'a policy says no' });
  };
  const check = { ...FAILING, run: () => cluster.faults.push(refuseJournal) && FAILING.run() };
  const { outcome, rolledBack } = await deploy(cluster, [configMap('settings', { mode: 'new' })], { checks: [check] });
  expect([outcome, rolledBack, cluster.get('configmaps', 'settings').data]).toEqual(['failed', true, { mode: 'old' }]);
  expect(cluster.events).toContainEqual({
    type: 'warning',
    message: 'the journal could not be closed: a policy says no',
  });
});
