import { expect } from 'vitest';
import { helmIn, installHelm3, shipChart, shopChart } from '../../support/deploy/charts.js';
import { annotated, FAILING } from '../../support/deploy/deploys.js';
import { driftOf, hotfix, IMAGE_DRIFT, imageOf, passwordOf } from '../../support/deploy/incidents.js';
import { killAfter, modeOf, namesOf, UNDO, writeTo } from '../../support/deploy/releases.js';
import { test } from '../../support/fixture.js';
import { configMap } from '../../support/objects.js';

for (const version of [3, 4]) {
  test(`Helm ${version} and rollwright take turns`, async ({ cluster, files, rollwright, sandbox, shell, signal }) => {
    const env = version === 3 ? { PATH: `${await installHelm3(sandbox, signal)}:${shell.env.PATH}` } : {};
    const { helm, statuses } = helmIn(shell, env);
    const chart = shopChart(files, {
      'templates/NOTES.txt': 'upgrade {{ .Release.IsUpgrade }}, revision {{ .Release.Revision }}',
    });
    await helm('install', 'shop', chart);
    const password = await passwordOf(cluster);
    const values = ['--set', 'tag=2,mode=b', '--set-json', 'extra=true'];
    const report = await rollwright.ends('complete', shipChart(chart, ...values), { env });
    expect([report.release.revision, report.notes]).toEqual([2, 'upgrade true, revision 2']);
    expect((await rollwright.ends('complete', shipChart(chart, '--reuse-values'), { env })).message).toMatch(
      /unchanged/,
    );
    expect(await statuses()).toEqual(['superseded', 'deployed']);

    const { spec } = await cluster.get('deployments', 'web');
    await helm('upgrade', 'shop', chart, ...values);
    expect((await cluster.get('deployments', 'web')).spec).toEqual(spec);
    await rollwright.ends('failed', shipChart(chart, '--set', 'tag=4', ...FAILING), { env });
    await rollwright.ends('complete', shipChart(chart, '--set', 'tag=5'), { env });
    expect(await cluster.get('configmaps', 'extra')).toBeUndefined();
    await helm('rollback', 'shop');
    expect([await imageOf(cluster), await passwordOf(cluster)]).toEqual(['web:2', password]);
    await rollwright.ends('complete', `${UNDO} --to-revision 1`);
    expect([await imageOf(cluster), await modeOf(cluster), await cluster.get('configmaps', 'extra')]).toEqual([
      'web:1',
      'a',
      undefined,
    ]);
    expect(await statuses()).toEqual([...Array(5).fill('superseded'), 'deployed']);
    await helm('uninstall', 'shop');
    expect([await namesOf(cluster, 'deployments'), (await rollwright.ends('complete', 'releases')).releases]).toEqual([
      [],
      [],
    ]);
  });
}

test('a release that only Helm has touched has a history, drift and an undo', async ({
  cluster,
  files,
  rollwright,
  shell,
}) => {
  const { helm, statuses } = helmIn(shell);
  const chart = shopChart(files);
  await helm('install', 'shop', chart, '--server-side=false');
  await helm('upgrade', 'shop', chart, '--set', 'tag=2,extra=true');
  expect((await rollwright.ends('complete', 'releases')).releases).toMatchObject([
    { name: 'shop', revision: 2, state: 'deployed', chart: 'shop-1.0.0' },
  ]);
  const { revisions, diffs } = await rollwright.ends('complete', 'history release/shop --diff');
  expect(revisions.map(({ revision, current, images }) => [revision, current, images])).toEqual([
    [1, false, ['web:1']],
    [2, true, ['web:2']],
  ]);
  expect(diffs[0].diff).toMatch(/^-.*web:1\n\+.*web:2$/m);
  await hotfix(cluster);
  expect(driftOf(await rollwright.ends('complete', 'status release/shop'))).toEqual([IMAGE_DRIFT]);
  await rollwright.ends('invalid', UNDO);
  expect((await rollwright.ends('complete', `${UNDO} --force`)).message).toMatch(/back to revision 1, as revision 3/);
  expect((await rollwright.ends('complete', UNDO)).changed).toBe(false);
  expect([await imageOf(cluster), await cluster.get('configmaps', 'extra')]).toEqual(['web:1', undefined]);
  expect(await statuses()).toEqual(['superseded', 'superseded', 'deployed']);
});

test('after a kill either tool goes on, and an undo follows what Helm has recorded', async ({
  cluster,
  files,
  proxy,
  rollwright,
  shell,
}) => {
  const { helm, statuses } = helmIn(shell);
  const chart = shopChart(files);
  const kill = (words, path) => killAfter({ cluster, rollwright, proxy }, words, writeTo(path));
  await rollwright.ends('complete', shipChart(chart));
  expect(await kill(shipChart(chart, '--set', 'tag=2'), /deployments/)).toBe(true);
  expect(await statuses()).toEqual(['deployed']);
  await helm('upgrade', 'shop', chart, '--set', 'tag=3');
  await rollwright.ends('complete', 'status release/shop');

  // Just after Helm's record, and before the one before it is superseded.
  expect(await kill(shipChart(chart, '--set', 'tag=4'), /\/secrets$/)).toBe(true);
  expect(await kill(UNDO, /deployments/)).toBe(true);
  await rollwright.ends('complete', UNDO);
  expect([await imageOf(cluster), await statuses()]).toEqual([
    'web:3',
    ['superseded', 'superseded', 'superseded', 'deployed'],
  ]);
});

test('a chart is removed with its delete hook, and comes back', async ({ cluster, files, rollwright, shell }) => {
  const { statuses } = helmIn(shell);
  const chart = shopChart(files, {
    'templates/bye.yaml': annotated(configMap('bye', {}), { 'helm.sh/hook': 'post-delete' }),
  });
  await rollwright.ends('complete', shipChart(chart));
  const password = await passwordOf(cluster);
  expect(await namesOf(cluster, 'configmaps')).toEqual(['settings']);
  await rollwright.ends('complete', 'uninstall release/shop');
  expect([await namesOf(cluster, 'configmaps'), await statuses()]).toEqual([['bye'], ['uninstalled']]);
  await rollwright.ends('complete', UNDO);
  expect([await passwordOf(cluster), await statuses()]).toEqual([password, ['superseded', 'deployed']]);
});

test('a chart that someone changed in mid-deploy is undone to the revision that Helm has', async ({
  cluster,
  files,
  rollwright,
}) => {
  const chart = shopChart(files);
  await rollwright.ends('complete', shipChart(chart));
  await rollwright.ends(
    'superseded',
    shipChart(chart, '--set', 'tag=2,extra=true', '--check', 'kubectl delete configmap/settings'),
  );
  await rollwright.ends('complete', `${UNDO} --force`);
  expect([await imageOf(cluster), await namesOf(cluster, 'configmaps')]).toEqual(['web:1', ['settings']]);
});
