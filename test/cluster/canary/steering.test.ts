import { expect } from 'vitest';
import { gate } from '../../support/deploy/deploys.js';
import { configured, killAfter, modeOf, modesOf, namesOf, ship, writeTo } from '../../support/deploy/releases.js';
import { test } from '../../support/fixture.js';
import { configMap, deployment, statefulSet } from '../../support/objects.js';

const web = (image: string) => deployment('web', { image, replicas: 1 });

test('another terminal sees a manual step, and pauses, resumes and promotes it', async ({
  cluster,
  files,
  rollwright,
}) => {
  await rollwright.ends('complete', ship(files, [web('web:1')]));
  const words = ship(files, [web('web:2')], '--steps', '50%,100%', '--hold', 'manual', '--check-http', '8080/');
  expect((await rollwright.run([...words, '--dry-run'])).stderr).toMatch(
    /step 2 of 2 \(100%\): 1 pod of deployment\/web; then it waits for promote/,
  );
  const deploy = rollwright.start([...words, '--json']);
  const step = async () => (await rollwright.json('releases')).report.releases[0].canary;
  await cluster.until('a first check', async () => (await step())?.checks.length);
  expect((await rollwright.ends('blocked', 'status release/shop --stable-for 0s')).canary).toMatchObject({
    step: 1,
    steps: 2,
    state: 'manual',
    checks: [{ result: 'passed' }],
  });
  expect((await rollwright.ends('complete', 'pods deployment/web')).pods).toHaveLength(2);
  expect((await rollwright.ends('invalid', 'restart deployment/web')).message).toMatch(
    /rollwright abort release\/shop/,
  );

  await rollwright.ends('complete', 'pause release/shop');
  await cluster.until('the pause', async () => (await step()).state === 'paused');
  await rollwright.ends('invalid', 'promote release/shop');
  await rollwright.ends('complete', 'resume release/shop');
  await cluster.until('the end of the pause', async () => (await step()).state === 'manual');
  await rollwright.ends('complete', 'promote release/shop --full');
  const { report, stderr } = await deploy.finished;
  expect([report.outcome, stderr.includes('step 2 of 2')]).toEqual(['complete', false]);
  expect((await rollwright.ends('complete', 'abort release/shop')).changed).toBe(false);
  await cluster.expectImages('web', ['web:2']);
});

test('a check that fails ends a hold early, and a canary whose deploy died blocks status until abort', async ({
  cluster,
  files,
  proxy,
  rollwright,
}) => {
  await rollwright.ends('complete', ship(files, [web('web:1')]));
  const words = ship(files, [web('web:2')], '--steps', '1', '--hold', '1h');
  const { workloads } = await rollwright.ends('failed', [
    ...words,
    '--check-http',
    '8080/missing',
    '--check-interval',
    '1s',
  ]);
  expect(workloads[0].causes[0].code).toBe('CheckFailed');

  expect(await killAfter({ cluster, rollwright, proxy }, words, writeTo(/-canary-/))).toBe(true);
  for (const target of ['deployment/web', '', 'release/shop'])
    await rollwright.ends('blocked', `status ${target} --stable-for 0s`);
  await rollwright.ends('complete', 'abort release/shop --stable-for 0s');
  await cluster.expectImages('web', ['web:1']);
});

test('only the new pods see new configuration until the last step has passed', async ({
  cluster,
  files,
  rollwright,
}) => {
  const release = (MODE: string) => [
    configMap('settings', { MODE }),
    deployment('web', { replicas: 1, container: configured }),
    statefulSet('db', { replicas: 2, podManagementPolicy: 'Parallel', container: configured }),
  ];
  await rollwright.ends('complete', ship(files, release('a')));
  const check = gate(files);
  const deploy = rollwright.start(ship(files, release('b'), '--steps', '1', '--hold', '0s', ...check.flag, '--json'));
  await deploy.printed(check.begun, 120);
  const modes = async () => [
    await modeOf(cluster),
    ...(await modesOf(cluster, 'web')).sort(),
    ...(await modesOf(cluster, 'db')),
  ];
  expect(await modes()).toEqual(['a', 'a', 'b', 'a', 'b']);
  check.open();
  expect((await deploy.finished).report.outcome).toBe('complete');
  expect([await modes(), await namesOf(cluster, 'configmaps')]).toEqual([['b', 'b', 'b', 'b'], ['settings']]);
  expect(JSON.stringify(await cluster.pods())).not.toContain('-canary-');
});
