import assert from 'node:assert/strict';
import { test } from '../support/fixture.js';
import { configMap } from '../support/objects.js';
import { expireLease, killAfter } from '../support/releases.js';

const UNDO = 'undo release/shop';
const deploy = (files, MODE: string) => `deploy -f ${files.manifest(configMap('settings', { MODE }))} --release shop`;

test('an undo that is killed as it takes over from a deploy that changed nothing does not lead the next too far back', async ({
  cluster,
  rollwright,
  files,
  proxy,
}) => {
  await rollwright.ends('complete', deploy(files, 'old'));
  for (const words of [deploy(files, 'new'), UNDO]) {
    assert.ok(await killAfter({ rollwright, proxy }, words, ({ path }) => path.includes('/leases')));
    await expireLease(cluster, 'shop');
  }
  assert.deepEqual((await rollwright.ends('complete', UNDO)).changes, []);
  assert.equal((await cluster.get('configmaps', 'settings')).data.MODE, 'old');
});

test("a deploy that sweeps away a killed one's chunk shuts out the late index that would name it", async ({
  cluster,
  rollwright,
  files,
  proxy,
}) => {
  await rollwright.ends('complete', deploy(files, 'old'));
  const { resourceVersion } = (await cluster.get('secrets', 'rollwright.shop')).metadata;
  assert.ok(await killAfter({ rollwright, proxy }, deploy(files, 'new'), ({ path }) => path.endsWith('/secrets')));
  await expireLease(cluster, 'shop');
  await rollwright.ends('complete', deploy(files, 'old'));
  const late = { metadata: { resourceVersion }, data: { index: '' } };
  await assert.rejects(cluster.patch('secrets', 'rollwright.shop', late), /modified/);
});
