import assert from 'node:assert/strict';
import { test } from '../../support/fixture.js';
import { statefulSet } from '../../support/objects.js';

const WRITE = { write: true };
const RESTARTED_AT = 'kubectl.kubernetes.io/restartedAt';
const FAULTS = ['lose-reply', 'cut', { status: 500 }, { status: 429, retryAfter: 1 }];

/** A StatefulSet's generation counts exactly the changes to its spec. */
async function twoRevisions(cluster) {
  await cluster.settle(statefulSet('db', { replicas: 0 }));
  await cluster.settle(statefulSet('db', { replicas: 0, image: 'web:2' }));
  return async () => {
    const { metadata, spec } = await cluster.get('statefulsets', 'db');
    return { generation: metadata.generation, image: spec.template.spec.containers[0].image };
  };
}

test('an undo happens once, whatever becomes of its request', async ({ cluster, rollwright, proxy }) => {
  const state = await twoRevisions(cluster);
  for (const [i, fault] of FAULTS.entries()) {
    const rule = proxy.inject(WRITE, fault, 1);
    const { changes } = await rollwright.ends('complete', 'undo sts/db', proxy.via);
    assert.deepEqual([rule.hits, changes.length], [1, 1]);
    assert.deepEqual(await state(), { generation: 3 + i, image: i % 2 ? 'web:2' : 'web:1' });
  }
});

test('a restart happens once, whatever becomes of its request', async ({ cluster, rollwright, proxy }) => {
  const state = await twoRevisions(cluster);
  for (const [i, fault] of FAULTS.entries()) {
    const rule = proxy.inject(WRITE, fault, 1);
    const { changed } = await rollwright.ends('complete', 'restart sts/db', proxy.via);
    assert.deepEqual([rule.hits, changed, (await state()).generation], [1, true, 3 + i]);
  }

  const metadata = { annotations: { [RESTARTED_AT]: 'theirs' } };
  const after = () => cluster.patch('statefulsets', 'db', { spec: { template: { metadata } } });
  proxy.inject(WRITE, { after, loseReply: true }, 1);
  await rollwright.ends('complete', 'restart sts/db', proxy.via);
  assert.deepEqual((await cluster.get('statefulsets', 'db')).spec.template.metadata.annotations, metadata.annotations);
});

test("an undo keeps someone else's change, before or after its write", async ({ cluster, rollwright, proxy }) => {
  const state = await twoRevisions(cluster);
  const ship = (image) => () => cluster.settle(statefulSet('db', { replicas: 0, image }));
  proxy.inject(WRITE, { before: ship('web:3') }, 1);
  assert.equal((await rollwright.ends('superseded', 'undo sts/db', proxy.via)).changed, false);
  assert.deepEqual(await state(), { generation: 3, image: 'web:3' });

  proxy.inject(WRITE, { after: ship('web:4'), loseReply: true }, 1);
  await rollwright.ends('superseded', 'undo sts/db', proxy.via);
  assert.deepEqual(await state(), { generation: 5, image: 'web:4' });

  const annotations = { team: 'payments' };
  proxy.inject(WRITE, { before: () => cluster.patch('statefulsets', 'db', { metadata: { annotations } }) }, 1);
  await rollwright.ends('complete', 'undo sts/db', proxy.via);
  assert.equal((await state()).image, 'web:2');
  assert.equal((await cluster.get('statefulsets', 'db')).metadata.annotations.team, 'payments');
});

test('a write whose fate cannot be learnt is unknown, and a refused one invalid', async ({
  cluster,
  rollwright,
  proxy,
}) => {
  const state = await twoRevisions(cluster);
  proxy.inject(WRITE, { status: 422, message: 'a policy says no' }, 1);
  assert.match((await rollwright.ends('invalid', 'undo sts/db', proxy.via)).message, /a policy says no/);

  proxy.inject(WRITE, { after: () => proxy.outage() }, 1);
  const { message } = await rollwright.ends('unknown', 'undo sts/db --grace 1s', proxy.via);
  assert.match(message, /may have been made/);
  assert.deepEqual(await state(), { generation: 3, image: 'web:1' });
});
