import { join } from 'node:path';
import { expect } from 'vitest';
import { connect } from '../../../src/index.js';
import { namesOf } from '../../support/deploy/releases.js';
import { test } from '../../support/fixture.js';
import { cliIn, NEW_REDIS, OLD_REDIS, redisObjects, startWriters } from '../../support/upgrade/redis.js';
import { needsImages } from '../../support/upgrade/redis-upgrades.js';
import { START, selectorOf, upgradeIn, userObjects } from '../../support/upgrade/scenes.js';

needsImages(OLD_REDIS, NEW_REDIS);

test('an open upgrade is resumed, guarded and pinned again, and outlives a timeout, a signal and its deletion', async ({
  cluster,
  rollwright,
  files,
  proxy,
}) => {
  const [main, set] = redisObjects();
  await cluster.settle(main, set);
  const writers = await startWriters(cluster, { count: 1 });

  await rollwright.ends('progressing', `${START} --timeout 1s`);
  const { uid } = (await upgradeIn(cluster)).metadata;
  const { upgrade } = await rollwright.ends('complete', `${START} --until prepared`);
  expect(upgrade).toMatchObject({ phase: 'Prepared', serving: 'cache' });
  expect((await upgradeIn(cluster)).metadata.uid).toBe(uid);
  await writers.check(OLD_REDIS);

  const prepared = await userObjects(cluster);
  for (const [words, fault] of [
    [START.replace(NEW_REDIS, OLD_REDIS), 'other arguments'],
    [START.replace('/cache', '/cache-1'), 'open upgrade'],
    ['upgrade commit cache', 'only one that is Switched'],
    [`deploy -f ${files.manifest(main)}`, 'open upgrade'],
    [`deploy -f ${files.manifest(set)}`, 'open upgrade'],
    ['undo statefulset/cache', 'open upgrade'],
    ['restart statefulset/cache-1', 'open upgrade'],
  ])
    expect((await rollwright.ends('invalid', words)).message).toContain(fault);
  expect(await userObjects(cluster)).toEqual(prepared);

  proxy.inject({ method: 'PATCH', path: /services/ }, { before: () => switching.kill('SIGINT') }, 1);
  const switching = rollwright.start('upgrade switch cache', proxy.via);
  expect((await switching.finished).code).not.toBe(0);
  await writers.check(NEW_REDIS);

  const pinned = await selectorOf(cluster);
  for (const _ of ['once', 'again']) {
    await cluster.kubectl(['replace', '-f', files.manifest(main)]);
    expect((await rollwright.json('upgrade status cache --watch=false')).report.warnings.join()).toContain(
      'service/cache no longer',
    );
    expect((await rollwright.ends('complete', 'upgrade status cache')).warnings.join()).toContain('was pinned again');
    expect(await selectorOf(cluster)).toEqual(pinned);
  }

  await cluster.kubectl(['delete', 'upgrade', 'cache', '--timeout=20s']);
  await writers.check(NEW_REDIS);
  expect(await namesOf(cluster, 'persistentvolumeclaims')).toEqual(['data-cache-0', 'data-cache-1-0']);
}, 300_000);

test('the library starts anew after a deletion, and a deleted blue blocks the rollback', async ({ cluster, files }) => {
  await cluster.settle(...redisObjects('cache', { volume: false }));
  await cliIn(cluster, 'cache-0')('set', 'precious', 'data');
  const { upgrade } = connect({ kubeconfig: join(files.dir, 'kubeconfig') });
  const wish = {
    action: 'start',
    name: 'cache',
    driver: 'redis',
    image: NEW_REDIS,
    until: 'prepared',
    stableFor: 0,
  } as const;

  await expect(upgrade({ ...wish, signal: AbortSignal.abort() })).rejects.toThrow();
  expect(await upgradeIn(cluster)).toBeUndefined();

  const phases = new Set();
  const report = await upgrade({
    ...wish,
    onProgress: (event) => event.type === 'upgrade' && phases.add(event.upgrade.phase),
  });
  expect(report).toMatchObject({ outcome: 'complete', upgrade: { phase: 'Prepared' } });
  expect([...phases].slice(-3)).toEqual(['Provisioning', 'Replicating', 'Prepared']);

  // Orphaning stands for a garbage collector that has not come by yet.
  const link = await cluster.get('services', 'cache-rollwright');
  await cluster.patch('services', link.metadata.name, { metadata: { ownerReferences: null } });
  await cluster.kubectl(['delete', 'upgrade', 'cache', '--timeout=20s']);
  expect(await cliIn(cluster, 'cache-0', '-h', 'cache')('append', 'precious', '!')).toBe('5');
  expect(await upgrade(wish)).toMatchObject({
    outcome: 'invalid',
    message: expect.stringContaining('an earlier upgrade left it'),
  });
  await cluster.kubectl(['delete', 'statefulset', 'cache-1', '--cascade=foreground']);
  await cluster.until('blue to have no replica', async () =>
    (await cliIn(cluster, 'cache-0')('info', 'replication')).includes('connected_slaves:0'),
  );
  expect(await upgrade(wish)).toMatchObject({ outcome: 'complete' });

  await cluster.delete('statefulsets', 'cache');
  expect(await upgrade({ action: 'rollback', name: 'cache' })).toMatchObject({
    outcome: 'blocked',
    message: expect.stringContaining('was deleted, so green is kept'),
  });
  expect(await cliIn(cluster, 'cache-2-0')('get', 'precious')).toBe('data!');
  await cluster.kubectl(['delete', 'upgrade', 'cache', '--timeout=20s']);
});
