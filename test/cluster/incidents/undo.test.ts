import { expect } from 'vitest';
import { changesOf, FAILING, idleDeployment } from '../../support/deploy/deploys.js';
import {
  driftOf,
  hotfix,
  IMAGE_DRIFT,
  imageOf,
  passwordOf,
  replicasOf,
  scale,
  shop,
} from '../../support/deploy/incidents.js';
import { killAfter, modeOf, namesOf, settings, ship, UNDO, writeTo } from '../../support/deploy/releases.js';
import { test } from '../../support/fixture.js';
import { claimTemplate, configMap, running, secret, statefulSet } from '../../support/objects.js';

test('an undo overwrites drift only with --force, and else changes nothing', async ({ cluster, files, rollwright }) => {
  await rollwright.ends('complete', ship(files, shop()));
  await rollwright.ends('complete', ship(files, shop({ password: 'second-password' })));
  await hotfix(cluster);
  for (const words of [UNDO, `${UNDO} --dry-run`, `${UNDO} --to-revision 1`, `${UNDO} --to-revision 2`])
    expect(driftOf(await rollwright.ends('invalid', words))).toEqual([IMAGE_DRIFT]);
  expect([await imageOf(cluster), await passwordOf(cluster)]).toEqual(['web:9', 'second-password']);

  const rehearsal = await rollwright.ends('complete', `${UNDO} --force --dry-run`);
  expect(rehearsal.changes.map(({ diff }) => diff).join()).toMatch(/^-.*web:9\n\+.*web:1$/m);
  expect(rehearsal.warnings.join()).toMatch(/secret\/db gets its earlier values of PASSWORD/);
  expect(JSON.stringify(rehearsal)).not.toMatch(/-password|Zmlyc3Qt|c2Vjb25k/);
  await rollwright.ends('complete', `${UNDO} --force`);
  expect([await imageOf(cluster), await passwordOf(cluster)]).toEqual(['web:1', 'first-password']);
  expect((await rollwright.ends('complete', 'status release/shop')).drift).toEqual([]);
  await rollwright.ends('complete', `${UNDO} --to-revision 2`);
  expect([await imageOf(cluster), await passwordOf(cluster)]).toEqual(['web:1', 'second-password']);
});

test('--keep leaves an object out, also when a killed undo is finished without it', async ({
  cluster,
  files,
  proxy,
  rollwright,
}) => {
  await rollwright.ends('complete', ship(files, shop()));
  await rollwright.ends('complete', ship(files, shop({ image: 'web:2', mode: 'b', password: 'second-password' })));
  expect((await rollwright.ends('invalid', `${UNDO} --keep secret/other`)).message).toMatch(/no such object/);
  expect(await killAfter({ cluster, rollwright, proxy }, `${UNDO} --keep secrets/db`, writeTo(/settings/))).toBe(true);
  expect((await rollwright.ends('complete', UNDO)).message).toMatch(/back to revision 1, but for secret\/db/);
  expect([await imageOf(cluster), await modeOf(cluster), await passwordOf(cluster)]).toEqual([
    'web:1',
    'a',
    'second-password',
  ]);
  await rollwright.ends('invalid', UNDO);
  await rollwright.ends('complete', ship(files, shop({ password: 'second-password' })));
  expect((await rollwright.ends('complete', 'history release/shop --diff')).diffs).toMatchObject([
    { from: 1, to: 3, diff: expect.stringContaining('PASSWORD') },
  ]);
});

test('an undo goes to the revision, and not to the maintenance before the deploy', async ({
  cluster,
  files,
  rollwright,
}) => {
  const resources = { requests: { cpu: 0.001 } };
  const worker = idleDeployment('worker', { container: { resources } });
  await rollwright.ends('complete', ship(files, [...shop({ replicas: 1 }), worker]));
  await Promise.all([scale(cluster, 0), hotfix(cluster), cluster.delete('configmaps', 'settings')]);
  await rollwright.ends('complete', ship(files, [...shop({ replicas: 1, image: 'web:2', mode: 'b' }), worker]));
  expect(changesOf(await rollwright.ends('complete', UNDO))).toEqual([
    'restored ConfigMap/settings',
    'restored Deployment/web',
  ]);
  await cluster.expectImages('web', ['web:1']);
  expect(await modeOf(cluster)).toBe('a');
  expect((await rollwright.ends('complete', UNDO)).changed).toBe(false);
});

test('a count that someone has set since the current revision stays', async ({ cluster, files, rollwright }) => {
  for (const image of ['web:1', 'web:2']) await rollwright.ends('complete', ship(files, shop({ replicas: 1, image })));
  await scale(cluster, 0);
  expect((await rollwright.ends('complete', UNDO)).warnings.join()).toMatch(/keeps the 0 replicas/);
  expect([await imageOf(cluster), await replicasOf(cluster)]).toEqual(['web:1', 0]);
  expect(driftOf(await rollwright.ends('complete', 'history release/shop'))).toEqual(['Deployment/web spec.replicas']);
});

test('an undo that the server would refuse in part changes nothing', async ({ cluster, files, rollwright }) => {
  const release = (mode: string) => [settings(mode), secret('db', { PASSWORD: `password-${mode}` })];
  for (const mode of ['a', 'b']) await rollwright.ends('complete', ship(files, release(mode)));
  await cluster.patch('secrets', 'db', { immutable: true });
  expect((await rollwright.ends('invalid', UNDO)).message).toMatch(/secret\/db could not be restored/);
  expect(await modeOf(cluster)).toBe('b');
  await rollwright.ends('complete', `${UNDO} --keep secret/db`);
  expect(await modeOf(cluster)).toBe('a');
});

test('a database that cannot start on its newer data gets the newer version back, also after a kill', async ({
  proxy,
  cluster,
  files,
  rollwright,
}) => {
  const db = (version: number) => {
    const script = `echo data of $(cat /data/version); [ "$(cat /data/version || echo 0)" -le ${version} ] || exit 1; echo ${version} > /data/version; trap exit TERM; httpd -p 8080 -h /data; sleep 3600 & wait`;
    const container = {
      ...running(script),
      readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 },
      volumeMounts: [{ name: 'data', mountPath: '/data' }],
    };
    return statefulSet('db', {
      replicas: 1,
      image: `web:${version}`,
      container,
      volumeClaimTemplates: [claimTemplate('data')],
    });
  };
  await rollwright.ends('complete', ship(files, [db(1), settings('a')]));
  let writes = 0;
  const isRestored = ({ path }) => /statefulsets/.test(path) && ++writes === 3;
  expect(
    await killAfter({ cluster, rollwright, proxy }, ship(files, [db(2), settings('b')], ...FAILING), isRestored),
  ).toBe(true);
  expect((await cluster.get('statefulsets', 'db')).spec.template.spec.containers[0].image).toBe('web:1');
  const { message } = await rollwright.ends('rollback-incomplete', `${UNDO} --max-restarts 1`);
  expect(message).toMatch(/data of 2.*data that web:2 has written, so that version was put back/);
  await cluster.expectImages('db', ['web:2']);
  expect(await modeOf(cluster)).toBe('a');
});

test('a kept workload keeps the ConfigMap that came with it', async ({ cluster, files, rollwright }) => {
  const release = (name: string) => [
    configMap(name, {}),
    idleDeployment('web', { container: { envFrom: [{ configMapRef: { name } }] } }),
  ];
  for (const name of ['one', 'two']) await rollwright.ends('complete', ship(files, release(name), '--prune'));
  await rollwright.ends('complete', `${UNDO} --keep deploy/web`);
  expect(await namesOf(cluster, 'configmaps')).toEqual(['one', 'two']);
});
