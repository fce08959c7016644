import { expect } from 'vitest';
import { FAILING } from '../../support/deploy/deploys.js';
import { driftOf, hotfix, IMAGE_DRIFT, imageOf, passwordOf, rotate, shop } from '../../support/deploy/incidents.js';
import { modeOf, settings, ship, UNDO } from '../../support/deploy/releases.js';
import { test } from '../../support/fixture.js';
import { service } from '../../support/objects.js';

test('status, history, the dry run and the deploy name drift, and never a Secret value', async ({
  cluster,
  files,
  rollwright,
}) => {
  const words = ship(files, [...shop(), service('web')]);
  await rollwright.ends('complete', words);
  expect((await rollwright.ends('complete', 'status release/shop')).drift).toEqual([]);
  await Promise.all([hotfix(cluster), rotate(cluster, 'rotated-by-hand'), cluster.delete('configmaps', 'settings')]);
  await cluster.kubectl([
    'patch',
    'service/web',
    '--field-manager=rollouts-controller',
    '-p',
    '{"spec":{"selector":{"hash":"1"}}}',
  ]);
  await cluster.kubectl(['set', 'env', 'deploy/web', 'ADDED=1']);

  const expected = ['ConfigMap/settings null', IMAGE_DRIFT, 'Secret/db data.PASSWORD'];
  for (const [outcome, command] of [
    ['complete', 'status release/shop'],
    ['complete', 'history release/shop'],
    ['invalid', [...words, '--fail-on-drift']],
    ['complete', [...words, '--dry-run']],
    ['complete', words],
  ]) {
    const report = await rollwright.ends(outcome, command);
    expect(driftOf(report)).toEqual(expected);
    expect(report.drift.find(({ name }) => name === 'web')).toMatchObject({
      manager: 'kubectl-set',
      time: expect.stringMatching(/Z$/),
      expected: 'web:1',
      actual: 'web:9',
    });
    expect(report.message + report.warnings).toMatch(/image was changed from "web:1" to "web:9" by kubectl-set/);
    expect(JSON.stringify(report)).not.toMatch(/rotated-by-hand|cm90YXRl|first-password|Zmlyc3Qt/);
  }
  expect([await imageOf(cluster), await passwordOf(cluster), await modeOf(cluster)]).toEqual([
    'web:1',
    'first-password',
    'a',
  ]);
  expect((await rollwright.ends('complete', [...words, '--fail-on-drift'])).drift).toEqual([]);
});

test('a hotfix that the files have adopted is no drift, and one made by our own undo is', async ({
  cluster,
  files,
  rollwright,
}) => {
  await rollwright.ends('complete', ship(files, shop()));
  await hotfix(cluster);
  const { release } = await rollwright.ends('complete', ship(files, shop({ image: 'web:9' }), '--fail-on-drift'));
  expect(release.revision).toBe(2);
  await rollwright.ends('complete', ship(files, shop({ image: 'web:2' })));
  await rollwright.ends('complete', ship(files, shop({ image: 'web:2', mode: 'b' })));
  await rollwright.ends('complete', 'undo deployment/web --stable-for 0s');
  expect(driftOf(await rollwright.ends('complete', 'history release/shop'))).toEqual([IMAGE_DRIFT]);
  await rollwright.ends('invalid', ship(files, shop({ image: 'web:2', mode: 'b' }), '--fail-on-drift'));
});

test('a failed deploy restores the hotfix that it found, which stays drift', async ({ cluster, files, rollwright }) => {
  await rollwright.ends('complete', ship(files, shop()));
  await hotfix(cluster);
  await rollwright.ends('failed', ship(files, shop({ image: 'web:2' }), ...FAILING));
  expect(await imageOf(cluster)).toBe('web:9');
  expect(driftOf(await rollwright.ends('complete', 'status release/shop'))).toEqual([IMAGE_DRIFT]);
});

test('a password that is rotated by hand first reaches the pods, once, also after a failed try', async ({
  cluster,
  files,
  rollwright,
}) => {
  await rollwright.ends('complete', ship(files, shop({ replicas: 1 })));
  await rotate(cluster, 'second-password');
  const words = ship(files, shop({ replicas: 1, password: 'second-password' }));
  await rollwright.ends('failed', [...words, '--check', 'exit 1']);
  await rollwright.ends('complete', words);
  expect(await cluster.kubectl(['exec', 'deploy/web', '--', 'sh', '-c', 'echo $PASSWORD'])).toBe('second-password');
  expect((await rollwright.ends('complete', words)).changes).toEqual([]);
});

test('a paused release takes no deploy and no undo until it is resumed', async ({ cluster, files, rollwright }) => {
  for (const mode of ['a', 'b']) await rollwright.ends('complete', ship(files, shop({ mode })));
  await rollwright.ends('complete', 'pause release/shop');
  expect((await cluster.get('deployments', 'web')).spec.paused).toBe(true);
  await cluster.delete('deployments', 'web');
  const words = ship(files, [settings('c')]);
  for (const command of [words, [...words, '--dry-run'], UNDO])
    expect((await rollwright.ends('blocked', command)).message).toMatch(/paused.*rollwright resume release\/shop/);
  expect(await modeOf(cluster)).toBe('b');
  await rollwright.ends('complete', 'resume release/shop');
  await rollwright.ends('complete', words);
});
