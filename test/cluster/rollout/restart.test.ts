import assert from 'node:assert/strict';
import { test } from '../../support/fixture.js';
import { daemonSet, deployment, statefulSet } from '../../support/objects.js';

test('restart --wait replaces the pods of each kind', async ({ cluster, rollwright }) => {
  await cluster.settle(deployment('web', { replicas: 1 }), statefulSet('db', { replicas: 1 }), daemonSet('agent'));
  const uids = async () => (await cluster.pods()).map(({ metadata }) => metadata.uid);
  const before = await uids();
  const { changes } = await rollwright.ends('complete', 'restart deploy/web sts/db ds/agent --wait --stable-for 0s');
  assert.deepEqual(
    changes.map(({ action }) => action),
    ['restarted', 'restarted', 'restarted'],
  );
  const after = await uids();
  assert.deepEqual([after.length, after.filter((uid) => before.includes(uid))], [3, []]);
});

test('restarts at the same moment all happen', async ({ cluster, rollwright, proxy }) => {
  await cluster.settle(statefulSet('db', { replicas: 0 }));
  const allHaveRead = () => cluster.until('three restarts', () => proxy.seen({ write: true }).length === 3);
  proxy.inject({ write: true }, { before: allHaveRead });
  await Promise.all([1, 2, 3].map(() => rollwright.ends('complete', 'restart sts/db', proxy.via)));
  assert.equal((await cluster.get('statefulsets', 'db')).metadata.generation, 4);
});

test('pause holds a change until resume, and each can be repeated', async ({ cluster, rollwright }) => {
  await cluster.settle(deployment('web', { replicas: 1 }), statefulSet('db', { replicas: 0 }));
  const changed = async (words) => (await rollwright.ends('complete', words)).changed;
  assert.deepEqual([await changed('pause deploy/web'), await changed('pause deploy/web')], [true, false]);
  await cluster.apply(deployment('web', { replicas: 1, image: 'web:2' }));
  await rollwright.ends('blocked', 'pause deploy/web --wait');
  assert.match((await rollwright.ends('invalid', 'restart deploy/web')).message, /paused/);
  assert.match((await rollwright.ends('invalid', 'pause sts/db')).message, /only on a Deployment/);
  await cluster.expectImages('web', ['web:1']);

  assert.equal(await changed('resume deploy/web --wait --stable-for 0s'), true);
  await cluster.expectImages('web', ['web:2']);
  assert.equal(await changed('resume deploy/web'), false);
});
