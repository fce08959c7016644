import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { judge } from '../../../src/index.js';
import { ago, crashed, event, follower, KINDS, scene, unschedulable, verdictOn, waiting } from './scene.js';

const recorded = JSON.parse(
  readFileSync(new URL('../../fixtures/verdict/kubernetes-1.34.json', import.meta.url), 'utf8'),
);

test.each([
  ['liveness', 'failed CrashLoop', /Liveness probe failed.*startupProbe/],
  ['post-start', 'failed StartFailed', /postStart hook failed/],
  ['never-pull', 'failed ImageNotFound', /imagePullPolicy is Never/],
  ['non-root', 'failed ConfigMissing', /runAsUser/],
  ['volume-secret', 'failed ConfigMissing', /secret "late" not found/],
  ['no-account-set', 'failed CreateRejected', /Create the ServiceAccount/],
  ['readiness', 'progressing ProbeFailing', /Readiness probe failed.*connection refused/],
  ['host-path', 'progressing VolumeUnavailable', /is not a directory/],
  ['claim', 'progressing VolumeUnavailable', /"none" not found\. Check/],
  ['no-class', 'progressing VolumeUnavailable', /storage class/],
  ['daemon-sysctl', 'progressing Unschedulable', /forbidden sysctl/],
])('a minute into the recorded fault %s, the verdict is %s', (name, verdict, words) => {
  const [{ message, hint }] = judge(recorded[name]).causes;
  expect(verdictOn(recorded[name])).toBe(verdict);
  expect(`${message} ${hint}`).toMatch(words);
});

describe.each(KINDS)('a %s', (kind) => {
  const withContainer = (container: object, age = 5) => scene(kind, [{ age, container }]);

  test.each([
    ['CrashLoop', {}],
    ['CrashLoop', { reason: 'Completed', exitCode: 0 }],
    ['OutOfMemory', { reason: 'OOMKilled', exitCode: 137 }],
    ['StartFailed', { reason: 'StartError', exitCode: 128 }],
  ])('fails with %s when it is down after its last restart (%j)', (code, end) => {
    expect(verdictOn(withContainer(crashed(1, end)))).toBe(`progressing ${code}`);
    expect(verdictOn(withContainer(crashed(2, end)))).toBe(`failed ${code}`);
    expect(verdictOn(withContainer(crashed(2, end)), { limits: { maxRestarts: 3 } })).toBe(`progressing ${code}`);
  });

  test.each([
    ['ImagePullFailed', 'ErrImagePull'],
    ['ConfigMissing', 'CreateContainerConfigError'],
    ['StartFailed', 'CreateContainerError'],
    ['StartFailed', 'RunContainerError'],
  ])('fails with %s after the grace', (code, reason) => {
    expect(verdictOn(withContainer(waiting(reason), 59))).toBe(`progressing ${code}`);
    expect(verdictOn(withContainer(waiting(reason), 60))).toBe(`failed ${code}`);
  });

  test('is not failed by a reboot or an eviction that stops its containers', () => {
    expect(verdictOn(withContainer(crashed(9, { reason: 'Unknown', exitCode: 255 })))).toBe('progressing');
    const conditions = [{ type: 'DisruptionTarget', status: 'True' }];
    expect(verdictOn(scene(kind, [{ age: 5, container: crashed(9), conditions }]))).toBe('progressing');
  });

  test('blames a dead node for whatever its pod last reported', () => {
    const nodes = [{ metadata: { name: 'node-0' }, status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } }];
    expect(verdictOn(withContainer(crashed(9)), { nodes })).toBe('progressing NodeUnavailable');
    const late = judge({ ...withContainer(waiting('ContainerCreating'), 600), nodes });
    expect(late.causes.map(({ message }) => message)).toEqual([
      'node node-0 is not ready',
      'no progress for 10m: node node-0 is not ready',
    ]);
  });

  test('reports a cause once, with a count, on a pod that it is fatal to', () => {
    const pods = [1, 1, 2, 1].map((restarts) => ({ age: 5, container: crashed(restarts) }));
    expect(judge(scene(kind, pods)).causes).toMatchObject([{ code: 'CrashLoop', count: 4, pod: 'web-2', fatal: true }]);
  });
});

describe('a failed pull', () => {
  const containerd = 'failed to pull and unpack image "r.example/shop/web:2"';
  const crio = 'initializing source docker://r.example/shop/web:2';
  const pulling = (reason: string, message: string) =>
    scene('Deployment', [{ age: 5, container: waiting(reason, message) }]);

  test.each([
    `rpc error: code = NotFound desc = ${containerd}: failed to resolve reference: r.example/shop/web:2: not found`,
    `${containerd}: failed to resolve reference: r.example/denied/timeout:2: not found`,
    `${containerd}: no match for platform in manifest: not found`,
    `${crio}: reading manifest 2 in r.example/shop/authentication: manifest unknown`,
    `${crio}: reading manifest snapshot in r.example/shop/web: name unknown: repository not found`,
    'choosing image instance: no image found in image index for architecture "amd64", variant "", OS "linux"',
    'Error response from daemon: manifest for web:2 not found: manifest unknown',
  ])('fails at once on %s', (answer) => {
    expect(verdictOn(pulling('ErrImagePull', answer))).toBe('failed ImageNotFound');
    const backOff = `Back-off pulling image "web:2": ErrImagePull: ${answer}`;
    expect(verdictOn(pulling('ImagePullBackOff', backOff))).toBe('failed ImageNotFound');
  });

  test.each([
    `${containerd}: pull access denied, repository does not exist or may require authorization`,
    `${containerd}: unexpected status from HEAD request: 429 Too Many Requests`,
    `rpc error: code = NotFound desc = ${containerd}: failed to extract layer: content digest sha256:ab: not found`,
    `${crio}: (Mirrors also failed: [m.example/web:2: manifest unknown]): pinging container registry: dial tcp: i/o timeout`,
    `${crio}: reading manifest 2 in r.example/shop/web: unauthorized: repository shop/web: not found`,
  ])('gets the grace on %s', (answer) => {
    expect(verdictOn(pulling('ErrImagePull', answer))).toBe('progressing ImagePullFailed');
  });

  test('does not fail while a retry is under way', () => {
    const input = scene('Deployment', [{ age: 90, container: waiting('ErrImagePull', 'dial tcp: i/o timeout') }]);
    const told = (reason: string, last: number) => event(input.pods[0], reason, '', { first: 90, last });
    expect(verdictOn(input, { events: [told('Failed', 50), told('Pulling', 40)] })).toBe('progressing ImagePullFailed');
    expect(verdictOn(input, { events: [told('Failed', 40), told('Pulling', 40)] })).toBe('failed ImagePullFailed');
  });

  test('is explained by its event where the back-off message has no answer', () => {
    const input = pulling('ImagePullBackOff', 'Back-off pulling image "web:2"');
    const events = [event(input.pods[0], 'Failed', `Failed to pull image "web:2": ${containerd}: web:2: not found`)];
    expect(verdictOn(input)).toBe('progressing ImagePullFailed');
    expect(verdictOn(input, { events })).toBe('failed ImageNotFound');
  });
});

describe('the grace', () => {
  const pod = (reason: string, message?: string) =>
    scene('Deployment', [{ age: 0, container: waiting(reason, message) }]);

  test('runs from when a fault appears, and a retry does not start it again', () => {
    const at = follower();
    expect(at(0, pod('ContainerCreating'))).toBe('progressing');
    expect(at(100, pod('ErrImagePull'))).toBe('progressing ImagePullFailed');
    expect(at(130, pod('ContainerCreating'))).toBe('progressing');
    expect(at(159, pod('ImagePullBackOff'))).toBe('progressing ImagePullFailed');
    expect(at(160, pod('ImagePullBackOff'))).toBe('failed ImagePullFailed');
  });

  test('leaves out the time before countFrom, and a Secret that is awaited', () => {
    const missing = pod('CreateContainerConfigError', 'secret "tls" not found');
    expect(follower()(90, missing)).toBe('failed ConfigMissing');
    expect(follower({ countFrom: Date.parse(ago(-40)) })(90, missing)).toBe('progressing ConfigMissing');
    expect(follower({ awaitedSecrets: ['tls'] })(90, missing)).toBe('progressing ConfigMissing');
  });

  test('of a missing volume Secret ends only with a mount that fails after it', () => {
    const input = scene('Deployment', [{ age: 90, container: waiting('ContainerCreating') }]);
    const mount = (last: number) => event(input.pods[0], 'FailedMount', 'secret "tls" not found', { first: 90, last });
    expect(verdictOn(input, { events: [mount(58)] })).toBe('progressing ConfigMissing');
    expect(verdictOn(input, { events: [mount(26)] })).toBe('failed ConfigMissing');
    expect(verdictOn(input, { events: [mount(26), event(input.pods[0], 'Pulling', '')] })).toBe('progressing');
  });
});

describe('a refusal to create pods', () => {
  const overQuota = (pods, desired: number) => {
    const input = scene('Deployment', pods, { desired });
    const failure = { type: 'ReplicaFailure', status: 'True', message: 'exceeded quota', lastTransitionTime: ago(200) };
    Object.assign(input.replicaSets[1], { status: { conditions: [failure] } });
    return input;
  };

  test('fails a rollout that cannot begin, and names the strategy that could', () => {
    const input = overQuota([{ old: true }], 1);
    expect(verdictOn(input)).toBe('failed CreateRejected');
    expect(judge(input).causes[0].hint).toContain('maxUnavailable');
  });

  test('does not fail a rollout whose old pods make room in turn', () => {
    expect(verdictOn(overQuota([{ old: true }, { age: 100, ready: false }], 2))).toBe('progressing CreateRejected');
    const at = follower();
    expect(at(0, overQuota([{ age: 100 }, { old: true, deleted: -5 }], 2))).toBe('progressing CreateRejected');
    expect(at(6, overQuota([{ age: 100 }], 2))).toBe('progressing CreateRejected');
    expect(at(65, overQuota([{ age: 100 }], 2))).toBe('failed CreateRejected');
  });

  test('fails a rollout that has had its turn and still finds no room', () => {
    const midway = (age: number) => overQuota([{ old: true }, { age }], 2);
    expect(verdictOn(midway(60))).toBe('failed CreateRejected');
    const lateReady = midway(150);
    lateReady.pods[1].status.conditions[0].lastTransitionTime = ago(59);
    expect(verdictOn(lateReady)).toBe('progressing CreateRejected');
    const notAvailable = midway(60);
    Object.assign(notAvailable.workload.spec, { minReadySeconds: 30 });
    expect(verdictOn(notAvailable)).toBe('progressing CreateRejected');
  });

  test.each(['StatefulSet', 'DaemonSet'])('is over for a %s once it has made a pod since', (kind) => {
    const input = scene(kind, [], { desired: 1 });
    const refused = event(input.workload, 'FailedCreate', 'denied', { first: 300, last: 200 });
    const made = event(input.workload, 'SuccessfulCreate', '', { first: 100, last: 100 });
    expect(verdictOn(input, { events: [refused] })).toBe('failed CreateRejected');
    expect(verdictOn(input, { events: [made, refused] })).toBe('progressing');
  });
});

test('a deadlock is named only where the strategy keeps the old pod', () => {
  const taken = unschedulable("0/1 nodes are available: 1 node(s) didn't have free ports for the requested pod ports.");
  const message = (rollingUpdate: object) =>
    judge(scene('Deployment', [{ old: true }, taken], { desired: 1, spec: { strategy: { rollingUpdate } } })).causes[0]
      .message;
  expect(message({ maxUnavailable: '25%' })).toContain('deadlock');
  expect(message({ maxUnavailable: 1 })).not.toContain('deadlock');
  expect(message({ maxUnavailable: '25%', maxSurge: 0 })).not.toContain('deadlock');
});

test('a crash long past does not hide a failing probe', () => {
  const spec = { containers: [{ name: 'app', readinessProbe: {} }] };
  const container = { ...crashed(5), state: { running: { startedAt: ago(30) } } };
  expect(verdictOn(scene('Deployment', [{ age: 30, spec, container }]))).toBe('progressing ProbeFailing');
});

test('a readiness gate that stays shut is named', () => {
  const spec = { readinessGates: [{ conditionType: 'example.com/balancer' }] };
  const pod = { age: 5, ready: false, spec, conditions: [{ type: 'ContainersReady', status: 'True' }] };
  expect(judge(scene('Deployment', [pod])).causes).toMatchObject([
    { code: 'ProbeFailing', message: expect.stringContaining('example.com/balancer') },
  ]);
});
