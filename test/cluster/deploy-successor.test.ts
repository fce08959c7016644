import assert from 'node:assert/strict';
import { test } from '../support/fixture.js';
import { configMap, deployment } from '../support/objects.js';
import { configured, expireLease, killAfter, modesOf } from '../support/releases.js';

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

test('an undo shuts out the late write to a workload, and rolls it once if a pod has started meanwhile', async ({
  cluster,
  rollwright,
  files,
  proxy,
}) => {
  const web = deployment('web', { replicas: 1, container: configured });
  const ship = (MODE: string) =>
    `deploy -f ${files.manifest(configMap('settings', { MODE }), web)} --release shop --stable-for 0s`;
  const undo = `${UNDO} --stable-for 0s`;
  const killAt = async (words: string, isFatal) => {
    assert.ok(await killAfter({ rollwright, proxy }, words, isFatal));
    await expireLease(cluster, 'shop');
  };
  const atSettings = ({ path }) => path.includes('/configmaps/settings');
  const live = () => cluster.get('deployments', 'web');
  await rollwright.ends('complete', ship('old'));

  await killAt(ship('new'), atSettings);
  const before = await live();
  await rollwright.ends('complete', undo);
  const fenced = await live();
  assert.notEqual(fenced.metadata.resourceVersion, before.metadata.resourceVersion);
  assert.deepEqual([fenced.spec, fenced.metadata.generation], [before.spec, before.metadata.generation]);
  assert.doesNotMatch(JSON.stringify(fenced), /dev\/fence/);

  await killAt(ship('new'), atSettings);
  // Start times have only seconds.
  await new Promise((resolve) => setTimeout(resolve, 1500));
  const [{ metadata }] = await cluster.pods('web');
  await cluster.request('DELETE', `/api/v1/namespaces/${cluster.namespace}/pods/${metadata.name}`);
  const runs = (mode: string) => async () => (await modesOf(cluster, 'web').catch(() => [])).join() === mode;
  await cluster.until('a pod with the new configuration', runs('new'));
  // The first two writes to the Deployment are the fence and its removal.
  let writes = 0;
  await killAt(undo, ({ path }) => path.includes('/deployments/web') && ++writes === 3);
  const { spec } = await live();
  assert.notDeepEqual(spec, before.spec);
  await rollwright.ends('complete', undo);
  assert.deepEqual((await live()).spec, spec);
  await cluster.until('a pod with the old configuration', runs('old'));
});
