import { expect } from 'vitest';
import { test as base } from '../../support/fixture.js';
import { INSTALL_CRD } from '../../support/upgrade/operator.js';

const SPEC = {
  driver: 'redis',
  images: [{ image: 'redis:8' }],
  patch: { spec: { template: { metadata: { labels: { any: 'thing' } } } } },
  configMaps: [{ name: 'conf', data: { a: 'b' } }],
};

const test = base.extend({
  async upgrades({ cluster, rollwright }, use) {
    await rollwright.ends('complete', INSTALL_CRD);
    const path = `/apis/rollwright.dev/v1alpha1/namespaces/${cluster.namespace}/upgrades`;
    const head = { apiVersion: 'rollwright.dev/v1alpha1', kind: 'Upgrade' };
    await use({
      create: (name, spec) => cluster.request('POST', path, { ...head, metadata: { name }, spec }),
      change: (name, spec) => cluster.request('PATCH', `${path}/${name}`, { spec }),
      report: (name, phase, more = {}) =>
        cluster.request('PATCH', `${path}/${name}/status`, {
          status: { phase, message: '', serving: name, rollbackAvailable: true, record: { stage: phase }, ...more },
        }),
    });
  },
});

test('an Upgrade keeps its patch whole, and goes as far as the switch by default', async ({ upgrades }) => {
  expect((await upgrades.create('a'.repeat(52), SPEC)).spec).toEqual({ ...SPEC, state: 'Switched' });
});

test('a bad Upgrade is refused with the reason', async ({ upgrades }) => {
  await expect(upgrades.create('a'.repeat(53), SPEC)).rejects.toThrow('at most 52 characters');
  for (const [spec, reason] of [
    [undefined, 'spec: Required'],
    [{ driver: 'memcached' }, 'spec.driver: Unsupported'],
    [{ ...SPEC, keepName: true }, 'needs deleteVolumes'],
    [{ ...SPEC, keepName: true, deleteVolumes: false }, 'needs deleteVolumes'],
    [{ ...SPEC, limits: { grace: 'soon' } }, 'spec.limits.grace'],
    [{ ...SPEC, auth: { secretName: 'bank/password' } }, 'spec.auth.secretName'],
  ]) {
    await expect(upgrades.create('cache', spec)).rejects.toThrow(reason);
  }
});

test('what green is to be cannot be changed, added to or taken from, but the desired state can', async ({
  upgrades,
}) => {
  await upgrades.create('cache', SPEC);
  for (const change of [
    { driver: 'valkey' },
    { images: [{ image: 'redis:9' }] },
    { images: null },
    { patch: { spec: { template: { metadata: { labels: { any: 'other' } } } } } },
    { configMaps: [{ name: 'conf', data: { a: 'c' } }] },
    { auth: { secretName: 'other' } },
    { syncSuspended: true },
  ]) {
    await expect(upgrades.change('cache', change)).rejects.toThrow(`${Object.keys(change)} cannot change`);
  }
  const wish = { state: 'Prepared', force: true, keepName: true, deleteVolumes: true, limits: { grace: '1m30s' } };
  expect((await upgrades.change('cache', wish)).spec).toEqual({ ...SPEC, ...wish });
});

test('Committed and RolledBack can be taken back only while they are refused', async ({ upgrades }) => {
  for (const state of ['Committed', 'RolledBack']) {
    const name = state.toLowerCase();
    await upgrades.create(name, { ...SPEC, state });
    await expect(upgrades.change(name, { state: 'Switched' })).rejects.toThrow('are final');
    await upgrades.report(name, 'Switched');
    await expect(upgrades.change(name, { state: 'Switched' })).rejects.toThrow('are final');
    await upgrades.report(name, 'Switched', { refusal: 'not now' });
    expect((await upgrades.change(name, { state: 'Switched' })).spec.state).toBe('Switched');
  }
});

test('the state is frozen once the commit has begun or the upgrade has ended', async ({ upgrades }) => {
  await upgrades.create('cache', SPEC);
  for (const phase of ['Committing', 'Committed', 'RolledBack', 'Refused']) {
    await upgrades.report('cache', phase, { refusal: 'even so' });
    await expect(upgrades.change('cache', { state: 'RolledBack' })).rejects.toThrow('once the commit has begun');
  }
  await upgrades.report('cache', 'Switching');
  expect((await upgrades.change('cache', { state: 'RolledBack' })).spec.state).toBe('RolledBack');
});

test('a status cannot name an object by a path', async ({ upgrades }) => {
  await upgrades.create('cache', SPEC);
  const record = { stage: 'Committing', blue: { name: '../../bank/statefulsets/db', claimTemplates: [] } };
  await expect(upgrades.report('cache', 'Committing', { record })).rejects.toThrow('status.record.blue.name');
});
