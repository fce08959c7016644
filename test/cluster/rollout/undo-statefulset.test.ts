import assert from 'node:assert/strict';
import { test } from '../../support/fixture.js';
import { crashing, neverReady, partitioned, statefulSet } from '../../support/objects.js';

const UNDO = 'undo sts/db --stable-for 0s';
const actionsOf = ({ changes }) => changes.map(({ action, name }) => `${action} ${name}`);
const uidOf = async (cluster, pod) => (await cluster.get('pods', pod))?.metadata.uid;

async function shipStuck(cluster, options, running) {
  await cluster.apply(statefulSet('db', options));
  await cluster.expectImages('db', running, { within: 60 });
}

test('good, bad, bad frees the pod that is stuck on the first bad one', async ({ cluster, rollwright }) => {
  await cluster.settle(statefulSet('db'));
  const healthy = await uidOf(cluster, 'db-0');
  await cluster.apply(statefulSet('db', { image: 'web:2', container: crashing() }));
  await cluster.untilWaiting('db', /CrashLoopBackOff/);
  await cluster.apply(statefulSet('db', { image: 'web:404' }));

  const report = await rollwright.ends('complete', `${UNDO} --max-restarts 1`);
  assert.deepEqual(actionsOf(report), ['undone db', 'deleted db-1']);
  await cluster.expectImages('db', ['web:1', 'web:1']);
  assert.equal(await uidOf(cluster, 'db-0'), healthy);
  assert.deepEqual(actionsOf(await rollwright.ends('complete', UNDO)), []);
});

test('with no ready pod, passes over the revision that its only pod is stuck on', async ({ cluster, rollwright }) => {
  await cluster.settle(statefulSet('db', { replicas: 1 }));
  await shipStuck(cluster, { replicas: 1, image: 'web:2', container: neverReady() }, ['web:2 (unready)']);
  await cluster.apply(statefulSet('db', { replicas: 1, image: 'web:404' }));

  const report = await rollwright.ends('complete', `${UNDO} --wait=false --grace 5s`);
  assert.deepEqual(actionsOf(report), ['undone db', 'deleted db-0']);
  await cluster.expectImages('db', ['web:1'], { within: 60 });
});

test('a dry run leaves a stuck pod, and a retry frees it after an undo cut short', async ({
  cluster,
  rollwright,
  proxy,
}) => {
  await cluster.settle(statefulSet('db', { replicas: 1 }));
  await shipStuck(cluster, { replicas: 1, image: 'web:2', container: neverReady() }, ['web:2 (unready)']);
  const stuck = await uidOf(cluster, 'db-0');
  await rollwright.ends('complete', `${UNDO} --dry-run=server`, proxy.via);
  assert.deepEqual(proxy.seen({ write: true }), []);

  proxy.inject({ method: 'DELETE' }, 'cut');
  assert.deepEqual(actionsOf(await rollwright.ends('unknown', `${UNDO} --grace 1s`, proxy.via)), ['undone db']);
  assert.equal(await uidOf(cluster, 'db-0'), stuck);
  assert.deepEqual(actionsOf(await rollwright.ends('complete', UNDO)), ['deleted db-0']);
  await cluster.expectImages('db', ['web:1']);
});

test('in the middle of a partitioned rollout, all pods end on the old revision', async ({ cluster, rollwright }) => {
  await cluster.settle(statefulSet('db'));
  const below = await uidOf(cluster, 'db-0');
  await cluster.settle(statefulSet('db', { image: 'web:2', ...partitioned(1) }));
  await cluster.expectImages('db', ['web:1', 'web:2']);

  assert.deepEqual(actionsOf(await rollwright.ends('complete', UNDO)), ['undone db']);
  await cluster.expectImages('db', ['web:1', 'web:1']);
  assert.equal(await uidOf(cluster, 'db-0'), below);
});

test('leaves a pod below the partition, and one that is slow on a good revision', async ({ cluster, rollwright }) => {
  const gated = {
    replicas: 1,
    image: 'web:2',
    container: {
      readinessProbe: {
        exec: { command: ['test', '!', '-e', '/data/busy'] },
        periodSeconds: 1,
        failureThreshold: 1,
        timeoutSeconds: 5,
      },
    },
  };
  await cluster.settle(statefulSet('db', { replicas: 0 }));
  await cluster.settle(statefulSet('db', gated));
  const slow = await uidOf(cluster, 'db-0');
  await cluster.kubectl(['exec', 'db-0', '--', 'touch', '/data/busy']);
  await cluster.expectImages('db', ['web:2 (unready)'], { within: 60 });
  await cluster.apply(statefulSet('db', { replicas: 1, image: 'web:3' }));

  const past = await rollwright.ends('progressing', `${UNDO} --to-revision 1 --grace 1s --timeout 4s`);
  assert.deepEqual(actionsOf(past), ['undone db']);

  await cluster.apply(statefulSet('db', { ...gated, ...partitioned(1) }));
  const held = await rollwright.ends('complete', `${UNDO} --to-revision 4 --wait=false`);
  assert.match(held.warnings.join(), /partition .* keeps db-0/);
  assert.equal(await uidOf(cluster, 'db-0'), slow);
  await cluster.expectImages('db', ['web:2 (unready)']);
});
