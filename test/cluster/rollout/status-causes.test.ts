import { expect } from 'vitest';
import { test } from '../../support/fixture.js';
import {
  crashing,
  crashingAfter,
  daemonSet,
  deployment,
  neverReady,
  replicaSet,
  statefulSet,
} from '../../support/objects.js';
import { causeOf, outcomes } from '../../support/verdicts.js';

const one = { replicas: 1 };

test('a crash fails each kind, with its container, exit code and log', async ({ cluster, rollwright }) => {
  const init = (name: string, fields = {}) => ({
    initContainers: [{ name, image: 'busybox:1', ...crashing(`${name} gave up`, 3), ...fields }],
  });
  await cluster.apply(
    deployment('main', { ...one, container: crashing('DATABASE_URL is not set', 7) }),
    statefulSet('init', { ...one, pod: init('migrate') }),
    daemonSet('sidecar', { pod: init('proxy', { restartPolicy: 'Always' }) }),
    replicaSet('command', { ...one, container: { command: ['/missing'] } }),
    deployment('after-ready', { ...one, container: crashingAfter(3) }),
  );

  const report = await rollwright.ends('failed', 'status --max-restarts 1');

  expect(outcomes(report)).toEqual({
    main: 'failed CrashLoop',
    init: 'failed CrashLoop',
    sidecar: 'failed CrashLoop',
    command: 'failed StartFailed',
    'after-ready': 'failed CrashLoop',
  });
  expect(causeOf(report, 'main')).toMatchObject({ container: 'app', exitCode: 7, logs: ['DATABASE_URL is not set'] });
  expect(causeOf(report, 'init')).toMatchObject({ container: 'migrate', exitCode: 3, logs: ['migrate gave up'] });
  expect(causeOf(report, 'sidecar')).toMatchObject({ container: 'proxy', exitCode: 3, logs: ['proxy gave up'] });
  expect(causeOf(report, 'command').message).toContain('/missing');
});

test('a bad image fails at once, and a registry that is away only after the grace', async ({ cluster, rollwright }) => {
  await cluster.apply(
    deployment('missing', { image: 'web:404' }),
    statefulSet('misspelt', { ...one, image: 'Web:1' }),
    daemonSet('away', { image: 'localhost:5001/web:1' }),
  );
  const report = await cluster.until('every pull to fail', async () => {
    const { report } = await rollwright.json('status --watch=false --grace 1h');
    return causeOf(report, 'missing')?.count === 2 && causeOf(report, 'misspelt') && causeOf(report, 'away') && report;
  });
  expect(outcomes(report)).toEqual({
    missing: 'failed ImageNotFound',
    misspelt: 'failed InvalidImageName',
    away: 'progressing ImagePullFailed',
  });

  expect(outcomes(await rollwright.ends('failed', 'status ds/away --grace 2s'))).toEqual({
    away: 'failed ImagePullFailed',
  });
});

test('pods that are refused fail each kind after the grace', async ({ cluster, rollwright }) => {
  await cluster.kubectl(['create', 'quota', 'none', '--hard=pods=0,count/replicasets.apps=2']);
  await cluster.until('the quota', async () => (await cluster.get('resourcequotas', 'none')).status?.used);
  await cluster.apply(deployment('web'), statefulSet('db'), daemonSet('agent'), replicaSet('plain'));
  await cluster.until('both ReplicaSets', async () => (await cluster.list('replicasets')).length === 2);
  await cluster.apply(deployment('no-set'));
  const all = (text: string) => ({ web: text, db: text, agent: text, plain: text, 'no-set': text });

  const report = await rollwright.ends('failed', 'status --grace 3s');

  expect(outcomes(report)).toEqual(all('failed CreateRejected'));
  for (const { causes } of report.workloads) expect(causes[0].message).toMatch(/exceeded quota/);
  const glance = await rollwright.ends('progressing', 'status --watch=false --grace 1h');
  expect(outcomes(glance)).toEqual(all('progressing CreateRejected'));
});

test('missing configuration fails after the grace', async ({ cluster, rollwright }) => {
  const pod = { volumes: [{ name: 'settings', configMap: { name: 'absent' } }] };
  await cluster.apply(
    replicaSet('env', { ...one, container: { envFrom: [{ secretRef: { name: 'absent' } }] } }),
    daemonSet('file', { pod, container: { volumeMounts: [{ name: 'settings', mountPath: '/settings' }] } }),
  );

  const report = await rollwright.ends('failed', 'status --grace 2s');

  expect(outcomes(report)).toEqual({ env: 'failed ConfigMissing', file: 'failed ConfigMissing' });
  expect(causeOf(report, 'file').message).toContain('configmap "absent" not found');
});

test('what may pass by itself fails each kind only at the progress deadline', async ({ cluster, rollwright }) => {
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'absent' } }];
  const forbidden = { securityContext: { sysctls: [{ name: 'kernel.msgmax', value: '1' }] } };
  await cluster.apply(
    deployment('probe', { ...one, container: neverReady() }),
    statefulSet('volume', { pod: { volumes } }),
    daemonSet('room', { container: { resources: { requests: { cpu: '999' } } } }),
    replicaSet('place', { pod: { nodeSelector: { disk: 'none' } } }),
    daemonSet('turned-away', { pod: forbidden }),
  );
  await cluster.until('every cause', async () => {
    const { workloads } = await rollwright.ends('progressing', 'status --grace 1s --timeout 2s');
    return workloads.every(({ causes }) => causes.length > 0);
  });

  const report = await rollwright.ends('failed', 'status --progress-deadline 3s');

  expect(outcomes(report)).toEqual({
    probe: 'failed ProbeFailing ProgressDeadlineExceeded',
    volume: 'failed VolumeUnavailable ProgressDeadlineExceeded',
    room: 'failed Unschedulable ProgressDeadlineExceeded',
    place: 'failed Unschedulable ProgressDeadlineExceeded',
    'turned-away': expect.stringMatching(/^failed .*ProgressDeadlineExceeded$/),
  });
});

test('an old pod that holds the node, or will not go, is named', async ({ cluster, rollwright }) => {
  const alone = (app: string) => {
    const term = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app } } };
    return { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } } };
  };
  const surge = { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } };
  const workloads = (image: string) => [
    deployment('web', { ...one, image, pod: alone('web') }),
    daemonSet('agent', { image, pod: alone('agent'), updateStrategy: surge }),
    statefulSet('db', { ...one, image }),
  ];
  await cluster.settle(...workloads('web:1'));
  await cluster.patch('pods', 'db-0', { metadata: { finalizers: ['example.com/hold'] } });
  try {
    await cluster.apply(...workloads('web:2'));

    const report = await rollwright.ends('failed', 'status --progress-deadline 5s');

    expect(outcomes(report)).toEqual({
      web: 'failed Unschedulable ProgressDeadlineExceeded',
      agent: 'failed Unschedulable ProgressDeadlineExceeded',
      db: 'failed TerminationStuck ProgressDeadlineExceeded',
    });
    expect(causeOf(report, 'web').message).toContain('deadlock');
    expect(causeOf(report, 'web').hint).toMatch(/maxUnavailable.*Recreate/);
    expect(causeOf(report, 'agent').hint).toContain('maxSurge: 0');
    expect(causeOf(report, 'db').message).toContain('example.com/hold');
  } finally {
    await cluster.patch('pods', 'db-0', { metadata: { finalizers: null } });
  }
});

test('a container that is killed for its memory is told from one that crashes', async ({ cluster, rollwright }) => {
  // The sandbox enforces no limits, so the test reports on a pod that no scheduler gives to the kubelet.
  const container = { resources: { limits: { memory: '64Mi' } } };
  await cluster.apply(deployment('web', { ...one, container, pod: { schedulerName: 'nobody' } }));
  const { metadata } = await cluster.until('the pod', async () => (await cluster.pods('web'))[0]);
  const killed = {
    ...{ name: 'app', image: 'web:1', imageID: '', ready: false, restartCount: 2 },
    state: { waiting: { reason: 'CrashLoopBackOff' } },
    lastState: { terminated: { reason: 'OOMKilled', exitCode: 137 } },
  };
  await cluster.patch('pods', `${metadata.name}/status`, { status: { phase: 'Running', containerStatuses: [killed] } });

  const cause = causeOf(await rollwright.ends('failed', 'status deploy/web'), 'web');

  expect(cause).toMatchObject({ code: 'OutOfMemory', exitCode: 137, message: expect.stringContaining('64Mi') });
});
