import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { brotliDecompressSync } from 'node:zlib';
import { clusterIn } from '../../support/cluster.js';
import { idleDeployment } from '../../support/deploy/deploys.js';
import { configured, inNamespace, modeOf, namesOf, settings, ship } from '../../support/deploy/releases.js';
import { test } from '../../support/fixture.js';
import { configMap, deployment, secret } from '../../support/objects.js';

const INDEX = 'rollwright.shop';
const encoded = (text: string) => Buffer.from(text).toString('base64');
const chunksOf = async (cluster) => (await cluster.list('secrets')).filter(({ data }) => data.chunk);
const noise = (seed: string) => createHash('shake256', { outputLength: 450_000 }).update(seed).digest('base64');

test('the journal is compressed, and holds a release larger than one Secret', async ({
  cluster,
  rollwright,
  files,
}) => {
  await rollwright.ends('complete', ship(files, [settings('a'.repeat(500_000))]));
  assert.ok(JSON.stringify(await cluster.list('secrets')).length < 10_000);
  const large = (seed: string) => [settings(noise(seed)), configMap('more', { more: noise(seed + seed) })];
  await rollwright.ends('complete', ship(files, large('a')));
  await rollwright.ends('complete', ship(files, large('b')));
  assert.equal((await chunksOf(cluster)).length, 2 + 3);
  await rollwright.ends('complete', 'undo release/shop');
  assert.ok((await modeOf(cluster)) === noise('a'));
});

test('the last 10 restore points stay, also through a failed and an unchanged deploy', async ({
  cluster,
  rollwright,
  files,
}) => {
  for (let i = 1; i <= 12; i++) await rollwright.ends('complete', ship(files, [settings(`v${i}`)]));
  assert.equal((await rollwright.ends('complete', ship(files, [settings('v12')]))).release.revision, 12);
  await rollwright.ends('failed', ship(files, [settings('bad')], '--check', 'false'));
  const { revisions } = await rollwright.ends('complete', 'history release/shop');
  assert.deepEqual(
    revisions.map(({ revision }) => revision),
    [3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13],
  );
  assert.deepEqual(await namesOf(cluster, 'secrets'), [INDEX]);
  assert.match((await rollwright.ends('invalid', 'undo release/shop --to-revision 1')).message, /can go to 2, 3,/);
  for (const _ of ['once', 'retried']) await rollwright.ends('complete', 'undo release/shop --to-revision 2');
  assert.equal(await modeOf(cluster), 'v2');
});

const quota = (secrets: number) => ({
  apiVersion: 'v1',
  kind: 'ResourceQuota',
  metadata: { name: 'few' },
  spec: { hard: { secrets } },
});

test('under a quota on Secrets old restore points go first, and with no room at all nothing changes', async ({
  cluster,
  rollwright,
  files,
}) => {
  const limit = async (secrets: number) => {
    await cluster.apply(quota(secrets));
    await cluster.until(
      'the quota',
      async () => (await cluster.get('resourcequotas', 'few')).status?.hard?.secrets === `${secrets}`,
    );
  };
  await limit(0);
  assert.match(
    (await rollwright.ends('invalid', ship(files, [settings('a')]))).message,
    /no room: .*exceeded quota: few/,
  );
  assert.deepEqual(await namesOf(cluster, 'configmaps'), []);

  await limit(5);
  for (const seed of 'abcd') await rollwright.ends('complete', ship(files, [settings(noise(seed))]));
  await rollwright.ends('complete', ship(files, [settings(noise('d')), secret('login', { password: 'hunter2' })]));
  await rollwright.ends('complete', 'undo release/shop --to-revision 3');
  assert.ok((await modeOf(cluster)) === noise('c'));
});

test("a Secret's content is stored only in its own namespace", async ({
  sandbox,
  api,
  files,
  shell,
  signal,
  cluster,
  rollwright,
}) => {
  await inNamespace({ sandbox, api, files, shell, signal }, async ({ cluster: other }) => {
    const login = (password: string) => ({
      ...secret('login', { password }),
      metadata: { name: 'login', namespace: other.namespace },
    });
    for (const password of ['old-password', 'new-password'])
      await rollwright.ends('complete', ship(files, [idleDeployment('web'), login(password)]));
    const stored = async (where) =>
      (await where.list('secrets'))
        .filter(({ type }) => type === 'rollwright.dev/journal')
        .flatMap(({ data: { index: _, ...parts } }) => Object.values(parts))
        .map((part) => brotliDecompressSync(Buffer.from(part, 'base64')))
        .join();
    assert.ok((await stored(other)).includes(btoa('old-password')));
    assert.match(await stored(cluster), /Deployment/);
    assert.ok(!(await stored(cluster)).includes(btoa('old-password')));
    await rollwright.ends('complete', 'undo release/shop');
    assert.equal(atob((await other.get('secrets', 'login')).data.password), 'old-password');
  });
});

test('a newer or a damaged journal is refused by name, and nothing changes', async ({ cluster, rollwright, files }) => {
  await rollwright.ends('complete', ship(files, [settings('a')]));
  const refused = async (pattern: RegExp) => {
    for (const words of [ship(files, [settings('b')]), 'undo release/shop', 'status release/shop'])
      assert.match((await rollwright.ends('invalid', words)).message, pattern);
    assert.equal(await modeOf(cluster), 'a');
  };
  const part = Object.keys((await cluster.get('secrets', INDEX)).data).find((key) => key !== 'index');
  await cluster.patch('secrets', INDEX, { data: { [part]: null } });
  await refused(/secret\/rollwright\.shop is damaged: a part of revision 1 is missing/);
  await cluster.patch('secrets', INDEX, { data: { index: encoded('{"version":3}') } });
  await refused(/secret\/rollwright\.shop has format version 3/);
  await cluster.delete('secrets', INDEX);
  await rollwright.ends('complete', ship(files, [settings('b')]));
});

test.for([1, 2])(
  'a release that format %i recorded opens, stays unchanged and is restored',
  async (version, { api, shell, signal, rollwright, files }) => {
    const { namespace, objects } = JSON.parse(
      readFileSync(new URL(`../../fixtures/formats/release-v${version}.json`, import.meta.url), 'utf8'),
    );
    // A journal names its namespace, so this test cannot have one made up.
    const cluster = clusterIn(namespace, api, shell, signal);
    await cluster.delete('namespaces', namespace);
    await cluster.until('the namespace', () =>
      api.request('POST', '/api/v1/namespaces', { metadata: { name: namespace } }),
    );
    try {
      for (const object of objects) {
        const group = object.kind === 'Deployment' ? 'apis/apps/v1' : 'api/v1';
        await api.request('POST', `/${group}/namespaces/${namespace}/${object.kind.toLowerCase()}s`, object);
      }
      const run = (words: string) => rollwright.ends('complete', `${words} -n ${namespace}`);
      const annotations = async () => (await cluster.get('deployments', 'web')).spec.template.metadata.annotations;
      const recorded = await annotations();
      assert.match(recorded['rollwright.dev/configuration'], /^1:/);
      assert.equal((await run('history release/shop')).revisions.length, 2);

      const same = files.manifest(
        settings('b'),
        configMap('only-b', {}),
        deployment('web', { replicas: 0, container: configured }),
      );
      const { release, changes } = await run(`deploy -f ${same}`);
      assert.deepEqual([release.name, release.revision, changes, await annotations()], ['shop', 2, [], recorded]);

      await run('undo release/shop');
      assert.deepEqual(
        [await modeOf(cluster), await namesOf(cluster, 'configmaps'), await annotations()],
        ['a', ['only-a', 'settings'], undefined],
      );
    } finally {
      await cluster.delete('namespaces', namespace);
    }
  },
);
