import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import {
  configuredWeb,
  killAfter,
  modeOf,
  modesOf,
  settings,
  ship,
  UNDO,
  writeTo,
} from '../../support/deploy/releases.js';
import { test } from '../../support/fixture.js';

test('an undo that is killed as it takes over from a deploy that changed nothing does not lead the next too far back', async ({
  cluster,
  rollwright,
  files,
  proxy,
}) => {
  await rollwright.ends('complete', ship(files, [settings('old')]));
  for (const words of [ship(files, [settings('new')]), UNDO]) {
    assert.ok(await killAfter({ cluster, rollwright, proxy }, words, writeTo(/\/leases/)));
  }
  assert.deepEqual((await rollwright.ends('complete', UNDO)).changes, []);
  assert.equal(await modeOf(cluster), 'old');
});

test("a deploy that sweeps away a killed one's chunk shuts out the late index that would name it", async ({
  cluster,
  rollwright,
  files,
  proxy,
}) => {
  await rollwright.ends('complete', ship(files, [settings('old')]));
  const { resourceVersion } = (await cluster.get('secrets', 'rollwright.shop')).metadata;
  const large = settings(randomBytes(600_000).toString('base64'));
  assert.ok(await killAfter({ cluster, rollwright, proxy }, ship(files, [large]), writeTo(/\/secrets$/)));
  await rollwright.ends('complete', ship(files, [settings('old')]));
  const late = { metadata: { resourceVersion }, data: { index: '' } };
  await assert.rejects(cluster.patch('secrets', 'rollwright.shop', late), /modified/);
});

test('an undo shuts out the late write to a workload, and rolls it once if a pod has started meanwhile', async ({
  cluster,
  rollwright,
  files,
  proxy,
}) => {
  const killAt = async (words, isFatal) => assert.ok(await killAfter({ cluster, rollwright, proxy }, words, isFatal));
  const atSettings = writeTo(/configmaps\/settings/);
  const live = () => cluster.get('deployments', 'web');
  await rollwright.ends('complete', ship(files, configuredWeb('old')));

  await killAt(ship(files, configuredWeb('new')), atSettings);
  const before = await live();
  await rollwright.ends('complete', UNDO);
  const fenced = await live();
  assert.notEqual(fenced.metadata.resourceVersion, before.metadata.resourceVersion);
  assert.deepEqual([fenced.spec, fenced.metadata.generation], [before.spec, before.metadata.generation]);
  assert.doesNotMatch(JSON.stringify(fenced), /dev\/fence/);

  await killAt(ship(files, configuredWeb('new')), atSettings);
  const [{ metadata }] = await cluster.pods('web');
  await cluster.request('DELETE', `/api/v1/namespaces/${cluster.namespace}/pods/${metadata.name}`);
  const runs = (mode: string) => async () => (await modesOf(cluster, 'web').catch(() => [])).join() === mode;
  await cluster.until('a pod with the new configuration', runs('new'));
  // The first two writes to the Deployment are the fence and its removal.
  let writes = 0;
  await killAt(UNDO, ({ path }) => path.includes('/deployments/web') && ++writes === 3);
  const { spec } = await live();
  assert.notDeepEqual(spec, before.spec);
  await rollwright.ends('complete', UNDO);
  assert.deepEqual((await live()).spec, spec);
  await cluster.until('a pod with the old configuration', runs('old'));
});
