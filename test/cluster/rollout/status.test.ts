import { expect } from 'vitest';
import { test } from '../../support/fixture.js';
import {
  crashing,
  daemonSet,
  deployment,
  neverReady,
  partitioned,
  replicaSet,
  secret,
  slowToStart,
  slowToStop,
  statefulSet,
} from '../../support/objects.js';
import { outcomes } from '../../support/verdicts.js';

const one = { replicas: 1 };

test('each kind is complete only when its new pods are available and its old ones are gone', async ({
  cluster,
  rollwright,
}) => {
  const draining = { container: slowToStop(), pod: { terminationGracePeriodSeconds: 6 } };
  await cluster.settle(deployment('web', draining), statefulSet('db', one), daemonSet('agent'));
  const next = { image: 'web:2' };
  await cluster.apply(
    deployment('web', { ...next, strategy: { rollingUpdate: { maxUnavailable: 1 } } }),
    statefulSet('db', { ...one, ...next }),
    daemonSet('agent', next),
    replicaSet('plain', { ...one, minReadySeconds: 4 }),
  );

  const follow = async (target: string, app: string, images: string[]) => {
    const { report, stderr } = await rollwright.json(`status ${target} --stable-for 0s`);
    await cluster.expectImages(app, images);
    expect(report.outcome).toBe('complete');
    return { ...report.workloads[0], stderr, ended: Date.now() };
  };
  const [web, db, agent, plain] = await Promise.all([
    follow('deploy/web', 'web', ['web:2', 'web:2']),
    follow('sts/db', 'db', ['web:2']),
    follow('ds/agent', 'agent', ['web:2']),
    follow('rs/plain', 'plain', ['web:1']),
  ]);

  expect([web, db, agent, plain].map(({ revision }) => revision)).toEqual([2, 2, 2, null]);
  expect(web.pods).toEqual({ desired: 2, updated: 2, available: 2, old: 0, terminating: 0 });
  expect(web.stderr).toMatch(/terminating/);
  const [{ status }] = await cluster.pods('plain');
  const ready = status.conditions.find(({ type }) => type === 'Ready');
  expect(plain.ended - Date.parse(ready.lastTransitionTime)).toBeGreaterThanOrEqual(4000);
});

test('a partition counts from the first ordinal, and may lie above the replicas', async ({ cluster, rollwright }) => {
  const shifted = { ordinals: { start: 5 }, podManagementPolicy: 'Parallel' };
  await cluster.settle(statefulSet('shifted', shifted), statefulSet('held', one));
  await cluster.apply(
    statefulSet('shifted', { ...shifted, image: 'web:2', ...partitioned(1) }),
    statefulSet('held', { ...one, image: 'web:404', ...partitioned(3) }),
  );

  await rollwright.ends('complete', 'status sts/shifted sts/held --stable-for 1s');

  await cluster.expectImages('shifted', ['web:1', 'web:2']);
  await cluster.expectImages('held', ['web:1']);
});

test('paused and OnDelete workloads are blocked only while they have old pods', async ({ cluster, rollwright }) => {
  const onDelete = { updateStrategy: { type: 'OnDelete' } };
  const workloads = (image: string, paused: boolean) => [
    deployment('web', { ...one, image, paused }),
    statefulSet('db', { ...one, image, ...onDelete }),
    daemonSet('agent', { image, ...onDelete }),
  ];
  await cluster.settle(...workloads('web:1', false));
  await cluster.apply(...workloads('web:1', true));
  await rollwright.ends('complete', 'status --stable-for 0s');

  await cluster.apply(...workloads('web:2', true), deployment('unborn', { paused: true }));
  expect(outcomes(await rollwright.ends('blocked', 'status'))).toEqual({
    web: 'blocked Paused',
    unborn: 'blocked Paused',
    db: 'blocked AwaitingDelete',
    agent: 'blocked AwaitingDelete',
  });

  await cluster.kubectl(['delete', 'pods', '-l', 'app in (db,agent)']);
  await rollwright.ends('complete', 'status sts/db ds/agent --stable-for 0s');
});

test('a new template supersedes, a deletion fails, and scaling does neither', async ({ cluster, rollwright }) => {
  const stuck = { ...one, pod: { nodeSelector: { disk: 'none' } } };
  const remade = statefulSet('remade', stuck);
  await cluster.apply(
    deployment('changed', stuck),
    statefulSet('changed-set', stuck),
    daemonSet('changed-daemon', { container: { resources: { requests: { cpu: '999' } } } }),
    deployment('scaled', stuck),
    deployment('deleted', stuck),
    remade,
  );
  const status = rollwright.start('status --json --stable-for 0s');
  await status.printed(/Unschedulable/);

  await cluster.kubectl(['set', 'image', 'deploy/changed', 'sts/changed-set', 'ds/changed-daemon', 'app=web:2']);
  await cluster.delete('deployments', 'deleted');
  await cluster.delete('statefulsets', 'remade');
  await cluster.apply(remade);
  await cluster.patch('deployments', 'scaled', { spec: { replicas: 0 } });

  expect(outcomes((await status.finished).report)).toEqual({
    changed: 'superseded',
    'changed-set': 'superseded',
    'changed-daemon': 'superseded',
    scaled: 'complete',
    deleted: 'failed Deleted',
    remade: 'failed Deleted',
  });
});

test('what arrives late is shown as a cause and then waited out', async ({ cluster, rollwright }) => {
  const volume = { volumes: [{ name: 'keys', secret: { secretName: 'late' } }] };
  await cluster.apply(
    deployment('env', { ...one, container: { envFrom: [{ secretRef: { name: 'late' } }] } }),
    statefulSet('file', { ...one, pod: volume, container: { volumeMounts: [{ name: 'keys', mountPath: '/keys' }] } }),
    daemonSet('account', { pod: { serviceAccountName: 'late' } }),
  );
  const status = rollwright.start('status --json --stable-for 0s');
  for (const cause of [/ConfigMissing/, /MountVolume/, /CreateRejected/]) await status.printed(cause);

  await cluster.apply(secret('late', { KEY: 'value' }), {
    apiVersion: 'v1',
    kind: 'ServiceAccount',
    metadata: { name: 'late' },
  });

  expect((await status.finished).report.outcome).toBe('complete');
});

test('neither the crashes nor the missed deadline of the revision before count', async ({ cluster, rollwright }) => {
  const hasty = { ...one, progressDeadlineSeconds: 1 };
  await cluster.apply(
    deployment('crashed', { ...one, container: crashing() }),
    deployment('late', { ...hasty, container: neverReady() }),
  );
  await cluster.untilWaiting('crashed', /CrashLoopBackOff/);
  await cluster.until('the deadline', async () =>
    (await cluster.get('deployments', 'late')).status.conditions.some((c) => c.reason === 'ProgressDeadlineExceeded'),
  );
  const missed = await rollwright.ends('failed', 'status deploy/late');
  expect(outcomes(missed).late).toMatch(/ProgressDeadlineExceeded$/);

  const fixed = { ...one, container: slowToStart(3) };
  await cluster.apply(deployment('crashed', fixed), deployment('late', { ...fixed, progressDeadlineSeconds: 600 }));

  await rollwright.ends('complete', 'status --stable-for 0s --max-restarts 0');
});

test('only its own pods count, and the replacements of those that it loses', async ({ cluster, rollwright }) => {
  const selector = { matchExpressions: [{ key: 'app', operator: 'In', values: ['web'] }] };
  const twin = replicaSet('web', { ...one, image: 'web:404', metadata: { name: 'twin' } });
  await cluster.settle(deployment('web', { replicas: 2 }));
  const [relabelled, evicted] = (await cluster.pods('web')).map(({ metadata }) => metadata.name);
  await cluster.apply(twin, statefulSet('web', { ...one, selector }));
  await cluster.patch('pods', relabelled, { metadata: { labels: { app: 'debug' } } });
  // The kubelet would take back a phase that was only written into the status.
  await cluster.patch('pods', evicted, { spec: { activeDeadlineSeconds: 1 } });
  await cluster.until('the pod to fail', async () => (await cluster.get('pods', evicted)).status.phase === 'Failed');

  const report = await rollwright.ends('complete', 'status deploy/web sts/web --stable-for 1s');

  expect(report.workloads.map(({ pods }) => pods)).toEqual([
    { desired: 2, updated: 2, available: 2, old: 0, terminating: 0 },
    { desired: 1, updated: 1, available: 1, old: 0, terminating: 0 },
  ]);
});

test('a rolling update under a tight quota is not failed for the pods that must wait', async ({
  cluster,
  rollwright,
}) => {
  const strategy = { rollingUpdate: { maxUnavailable: 1, maxSurge: 1 } };
  await cluster.settle(deployment('web', { strategy }));
  await cluster.kubectl(['create', 'quota', 'tight', '--hard=pods=2']);
  await cluster.until('the quota', async () => (await cluster.get('resourcequotas', 'tight')).status?.used);
  await cluster.apply(deployment('web', { strategy, image: 'web:2', container: neverReady() }));
  await cluster.expectImages('web', ['web:1', 'web:2 (unready)'], { within: 60 });

  const report = await rollwright.ends('progressing', 'status deploy/web --grace 1s --timeout 3s');

  expect(outcomes(report).web).toMatch(/CreateRejected/);
});
