import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { helmIn } from '../../support/deploy/charts.js';
import { namesOf } from '../../support/deploy/releases.js';
import { test } from '../../support/fixture.js';
import { killsIn } from '../../support/upgrade/kills.js';
import { NEW_REDIS, OLD_REDIS, startWriters } from '../../support/upgrade/redis.js';
import { needsImages } from '../../support/upgrade/redis-upgrades.js';
import { exampleObjects, KEEP_NAME, refusalOf, START, userObjects } from '../../support/upgrade/scenes.js';

needsImages(OLD_REDIS, NEW_REDIS);

/** Asserts that the readers' Service leads to replicas of this version, which get new writes. */
async function expectReads(cluster, writers, image: string) {
  const mark = String(Date.now());
  await writers.cli('set', 'mark', mark);
  await cluster.until(
    'a replica to get the write',
    async () => (await writers.cli('-h', 'reads', 'get', 'mark').catch(() => '')) === mark,
  );
  expect(await writers.cli('-h', 'reads', 'info')).toMatch(
    new RegExp(`redis_version:${image.split(':')[1]}[^]*role:slave`),
  );
}

const podsOf = async (cluster) => (await cluster.list('pods')).map(({ metadata }) => metadata.uid).sort();

test('a primary and its replicas switch and roll back as one, through kills, and leave no claim', {
  timeout: 400_000,
}, async ({ cluster, rollwright, proxy }) => {
  await cluster.settle(...exampleObjects('redis-replicas'));
  const writers = await startWriters(cluster, { count: 1 });
  const before = await Promise.all([userObjects(cluster), podsOf(cluster), namesOf(cluster, 'persistentvolumeclaims')]);
  expect(await refusalOf({ cluster, rollwright }, START.replace('/cache', '/reads'))).toMatch(/has no primary/);

  const { killAt } = killsIn({ cluster, rollwright, proxy });
  await killAt(START, 'replicasMade', 'routed');
  await rollwright.ends('complete', START);
  await writers.check(NEW_REDIS);
  await expectReads(cluster, writers, NEW_REDIS);
  expect((await rollwright.ends('invalid', 'restart statefulset/reads')).message).toMatch(/part of an open upgrade/);

  await rollwright.ends('complete', 'upgrade rollback cache --delete-volumes');
  await writers.check(OLD_REDIS);
  await expectReads(cluster, writers, OLD_REDIS);
  expect(await cluster.kubectl(['exec', 'reads-0', '--', 'redis-cli', 'info', 'replication'])).toContain(
    'master_host:cache-0.peers',
  );
  await cluster.until(
    'the claims to go',
    async () => (await namesOf(cluster, 'persistentvolumeclaims')).length === before[2].length,
  );
  expect(
    await Promise.all([userObjects(cluster), podsOf(cluster), namesOf(cluster, 'persistentvolumeclaims')]),
  ).toEqual(before);
});

test('green is built from a chart, and after the commit Helm has its record and restarts nothing', {
  timeout: 400_000,
}, async ({ cluster, rollwright, files, shell }) => {
  const manifests = readFileSync('examples/redis-replicas.yaml', 'utf8')
    .replaceAll(OLD_REDIS, '{{ .Values.image }}')
    .replaceAll('          volumeMounts:', '          envFrom: [{ configMapRef: { name: settings } }]\n$&');
  const configMap = (name: string) =>
    `---\napiVersion: v1\nkind: ConfigMap\nmetadata: { name: ${name} }\ndata: { IMAGE: "{{ .Values.image }}" }\n`;
  files.write('chart/Chart.yaml', 'apiVersion: v2\nname: cache\nversion: 1.0.0\n');
  files.write('chart/templates/all.yaml', manifests + configMap('settings') + configMap('other'));
  const { helm, statuses } = helmIn(shell);
  const imageIn = async (name: string) => (await cluster.get('configmaps', name)).data.IMAGE;
  await helm('install', 'shop', 'chart', `--set=image=${OLD_REDIS}`, '--wait');
  const writers = await startWriters(cluster, { count: 1 });

  const started = await rollwright.ends(
    'complete',
    `upgrade start cache --driver redis --chart chart --set image=${NEW_REDIS} --stable-for 0s`,
  );
  expect(started.warnings).toContain(
    'the files also change configmap/other; the upgrade leaves that to your next helm upgrade',
  );
  expect([await imageIn('settings'), await imageIn('cache-1-settings')]).toEqual([OLD_REDIS, NEW_REDIS]);
  await rollwright.ends('complete', KEEP_NAME);
  expect(await statuses()).toEqual(['superseded', 'deployed']);

  const pods = await podsOf(cluster);
  await helm('upgrade', 'shop', 'chart', '--reuse-values', '--wait');
  expect([await podsOf(cluster), await namesOf(cluster, 'statefulsets'), await imageIn('other')]).toEqual([
    pods,
    ['cache', 'reads'],
    NEW_REDIS,
  ]);
  await writers.check(NEW_REDIS);
  await expectReads(cluster, writers, NEW_REDIS);
});
