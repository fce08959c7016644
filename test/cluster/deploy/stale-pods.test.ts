import assert from 'node:assert/strict';
import { uidsOf } from '../../support/deploy/deploys.js';
import {
  configured,
  expireLease,
  killAfter,
  modesOf,
  settings,
  ship,
  UNDO,
  writeTo,
} from '../../support/deploy/releases.js';
import { test } from '../../support/fixture.js';
import { deployment, partitioned, statefulSet } from '../../support/objects.js';

test('a restore replaces the old pods that started in mid-rollout and no others, though it is killed twice', async ({
  cluster,
  rollwright,
  files,
  proxy,
  shell,
}) => {
  const release = (mode: string, container: object) => [
    settings(mode),
    deployment('web', { replicas: 1, container }),
    deployment('calm', { replicas: 1, container }),
    statefulSet('db', { replicas: 2, container, podManagementPolicy: 'Parallel' }),
  ];
  await rollwright.ends('complete', ship(files, release('a', configured)));
  const calm = async () => [
    (await cluster.get('deployments', 'calm')).spec,
    (await cluster.pods('calm')).map(({ metadata }) => metadata.uid),
  ];
  const before = await calm();
  const [web] = await cluster.pods('web');
  const parts = { cluster, rollwright, proxy };
  const running = rollwright.start(
    ship(files, release('b', { ...configured, readinessProbe: { httpGet: { port: 1 } } })),
  );
  const untilModes = (app: string, modes: string) =>
    cluster.until(
      `${app} on ${modes}`,
      async () => (await modesOf(cluster, app).catch(() => [])).sort().join() === modes,
      90,
    );
  await Promise.all(['web', 'calm', 'db'].map((app) => untilModes(app, 'a,b')));
  running.kill('SIGKILL');
  await running.finished;
  await expireLease(cluster);
  await cluster.delete('pods', web.metadata.name);
  // A StatefulSet could make a deleted pod from the new template, so only the container starts again.
  await shell.run(['kubectl', 'exec', 'db-0', '--', 'kill', '1']);
  await Promise.all(['web', 'db'].map((app) => untilModes(app, 'b,b')));

  assert.ok(await killAfter(parts, UNDO, writeTo(/settings/)));
  assert.ok(await killAfter(parts, UNDO, writeTo(/deployments\/web/)));
  await rollwright.ends('complete', UNDO);
  const modes = await Promise.all(['web', 'db'].map((app) => modesOf(cluster, app)));
  assert.deepEqual(modes, [['a'], ['a', 'a']]);
  assert.deepEqual(await calm(), before);
  const sets = (await cluster.list('replicasets')).filter(({ metadata }) => metadata.name.startsWith('web-'));
  assert.equal(sets.length, 3, 'one each for the old template, the new one, and the one roll');
});

test('restored pods do not read an optional ConfigMap that the deploy created', async ({
  cluster,
  rollwright,
  files,
  proxy,
}) => {
  const command = configured.command.with(2, `[ "$MODE" ] || MODE=none; ${configured.command[2]}`);
  const envFrom = [{ configMapRef: { name: 'settings', optional: true } }];
  const web = deployment('web', { replicas: 1, container: { command, envFrom } });
  const specOf = async () => (await cluster.get('deployments', 'web')).spec;
  await rollwright.ends('complete', ship(files, [web]));
  const before = await specOf();
  await rollwright.ends('complete', ship(files, [web, settings('b')]));
  await rollwright.ends('complete', UNDO);
  assert.deepEqual([await modesOf(cluster, 'web'), await specOf()], [['none'], before]);

  await rollwright.ends('complete', ship(files, [web, settings('b')]));
  await cluster.kubectl(['rollout', 'undo', 'deployment/web']);
  await rollwright.ends('complete', 'status deployment/web --stable-for 0s');
  assert.deepEqual(await modesOf(cluster, 'web'), ['b']);
  assert.ok(await killAfter({ cluster, rollwright, proxy }, UNDO, writeTo(/settings/)));
  await rollwright.ends('complete', UNDO);
  assert.deepEqual(await modesOf(cluster, 'web'), ['none']);
});

test('--hold without --steps gives a warning', async ({ rollwright, files }) => {
  const warns = async (...flags: string[]) => {
    const { stderr } = await rollwright.json(ship(files, [settings('a')], '--dry-run', ...flags));
    return /--hold has no effect/.test(stderr);
  };
  assert.deepEqual(await Promise.all([warns('--hold', '1m'), warns('--hold', '1m', '--steps', '1'), warns()]), [
    true,
    false,
    false,
  ]);
});

test("a restore replaces a pod that the files' partition holds back, and rolls a Deployment that the deploy had no change for", async ({
  cluster,
  rollwright,
  files,
}) => {
  const db = statefulSet('db', { replicas: 1, container: configured, ...partitioned(1) });
  await rollwright.ends('complete', ship(files, [settings('a'), db]));
  await cluster.settle(
    deployment('stranger', { replicas: 1, container: configured }),
    deployment('calm', { replicas: 1, container: configured }),
  );
  const calm = uidsOf(await cluster.pods('calm'));
  const restart =
    'kubectl delete pod -l "app in (db,stranger)" && kubectl rollout status deploy/stranger && until kubectl logs db-0 | grep b; do sleep 0.2; done; exit 1';
  const report = await rollwright.ends('failed', ship(files, [settings('b'), db], '--check', restart));
  assert.deepEqual(
    [report.rolledBack, await modesOf(cluster, 'db'), await modesOf(cluster, 'stranger')],
    [true, ['a'], ['a']],
  );
  assert.deepEqual(uidsOf(await cluster.pods('calm')), calm);
});

test('a container that restarts just before the restore is replaced, and a bare pod is named', async ({
  cluster,
  rollwright,
  files,
}) => {
  await rollwright.ends('complete', ship(files, [settings('a')]));
  await cluster.settle(deployment('web', { replicas: 1, container: configured }));
  const [{ spec }] = await cluster.pods('web');
  const bare = files.manifest({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'bare' }, spec });
  const before = uidsOf(await cluster.pods('web'));
  const check = `kubectl apply -f ${bare} && kubectl exec deploy/web -- kill 1; exit 1`;
  const { message } = await rollwright.ends('rollback-incomplete', ship(files, [settings('b')], '--check', check));
  assert.match(message, /pod\/bare may still run with the configuration that was undone/);
  assert.notDeepEqual(uidsOf(await cluster.pods('web')), before);
  assert.deepEqual(await modesOf(cluster, 'web'), ['a']);
});
