import { describe, expect, test } from 'vitest';
import { judge, podStatus } from '../../../src/index.js';
import { ago, crashed, KINDS, REVISIONED, scene, verdictOn, waiting } from './scene.js';

describe.each(KINDS)('a %s', (kind) => {
  test('that settled long ago is complete', () => {
    expect(judge(scene(kind, [{}, {}]))).toMatchObject({
      ...{ kind, namespace: 'shop', name: 'web', outcome: 'complete', causes: [] },
      pods: { desired: 2, updated: 2, available: 2, old: 0, terminating: 0 },
    });
  });

  test('is not judged before its controller has seen the spec', () => {
    for (const pod of [{}, { container: crashed(9) }]) {
      const input = scene(kind, [pod], { metadata: { generation: 3 } });
      expect(verdictOn(input)).toBe('progressing');
      expect(verdictOn(input, { workload: { ...input.workload, status: undefined } })).toBe('progressing');
    }
  });

  test('needs exactly the desired pods, all ready', () => {
    expect(verdictOn(scene(kind, [{}, {}, {}], { desired: 4 }))).toBe('progressing');
    expect(verdictOn(scene(kind, [{}, {}, {}], { desired: 2 }))).toBe('progressing');
    expect(verdictOn(scene(kind, [{}, {}, {}, { ready: false, age: 1 }]))).toBe('progressing');
  });

  test('waits out minReadySeconds and the stable time, and the deadline rests meanwhile', () => {
    const limits = { progressDeadline: '1s' };
    const slow = { spec: { minReadySeconds: 30 } };
    expect(judge(scene(kind, [{ age: 29 }], slow)).pods.available).toBe(0);
    expect(verdictOn(scene(kind, [{ age: 29 }], slow), { limits })).toBe('progressing');
    expect(verdictOn(scene(kind, [{ age: 30 }], slow), { limits })).toBe('complete');
    expect(verdictOn(scene(kind, [{ age: 10 }]), { limits })).toBe('progressing');
    expect(verdictOn(scene(kind, [{ age: 11 }]), { limits })).toBe('complete');
  });

  test('is not fooled by a Ready condition that trails a crash or missed a restart', () => {
    expect(verdictOn(scene(kind, [{ ready: true, container: crashed(2) }]))).toBe('failed CrashLoop');
    const restarted = (seconds: number) => ({ ...crashed(40), state: { running: { startedAt: ago(seconds) } } });
    expect(verdictOn(scene(kind, [{ ready: true, container: restarted(3) }]))).toBe('progressing CrashLoop');
    expect(verdictOn(scene(kind, [{ ready: true, container: restarted(11) }]))).toBe('complete CrashLoop');
  });

  test('that wants no pods is complete, and a broken pod that it is about to lose does not fail it', () => {
    expect(verdictOn(scene(kind, [], { status: { desiredNumberScheduled: undefined } }))).toBe('complete');
    expect(verdictOn(scene(kind, [{ container: crashed(9) }], { desired: 0 }))).toBe('progressing CrashLoop');
    expect(verdictOn(scene(kind, [{ container: crashed(9), deleted: -5 }], { desired: 0 }))).toBe('complete');
  });

  test('counts the replacement of an evicted pod, and no pod that was relabelled', () => {
    const evicted = { ordinal: 7, container: crashed(9), status: { phase: 'Failed', reason: 'Evicted' } };
    const relabelled = { ordinal: 8, container: crashed(9), metadata: { labels: { app: 'debug' } } };
    expect(verdictOn(scene(kind, [{}, evicted, relabelled], { desired: 1 }))).toBe('complete');
  });

  test('goes by the whole selector', () => {
    const selecting = (operator: string, key: string, values?: string[]) =>
      judge(scene(kind, [{}], { spec: { selector: { matchExpressions: [{ key, operator, values }] } } })).pods.updated;
    expect([selecting('In', 'app', ['web']), selecting('In', 'app', ['db'])]).toEqual([1, 0]);
    expect([selecting('NotIn', 'tier', ['db']), selecting('NotIn', 'app', ['web'])]).toEqual([1, 0]);
    expect([selecting('Exists', 'app'), selecting('Exists', 'constructor')]).toEqual([1, 0]);
    expect([selecting('DoesNotExist', 'tier'), selecting('DoesNotExist', 'app')]).toEqual([1, 0]);
  });

  test('that is being deleted has failed', () => {
    expect(verdictOn(scene(kind, [{}], { metadata: { deletionTimestamp: ago(1) } }))).toBe('failed Deleted');
  });
});

describe.each(REVISIONED)('old pods of a %s', (kind) => {
  test('keep it from being complete until they are gone', () => {
    expect(verdictOn(scene(kind, [{}, { old: true }]))).toBe('progressing');
    const draining = judge(scene(kind, [{}, { old: true, deleted: -20 }], { desired: 1 }));
    expect(draining).toMatchObject({ outcome: 'progressing', pods: { old: 0, terminating: 1 } });
  });

  test('cannot fail it', () => {
    for (const container of [crashed(9), waiting('InvalidImageName'), waiting('CreateContainerConfigError')]) {
      expect(judge(scene(kind, [{ age: 20 }, { old: true, container }])).outcome).toBe('progressing');
    }
  });

  test('block it where only a person can replace them', () => {
    const spec = kind === 'Deployment' ? { paused: true } : { updateStrategy: { type: 'OnDelete' } };
    const code = kind === 'Deployment' ? 'Paused' : 'AwaitingDelete';
    expect(verdictOn(scene(kind, [{}, { old: true }], { spec }))).toBe(`blocked ${code}`);
    expect(verdictOn(scene(kind, [{}, {}], { spec }))).toBe('complete');
  });
});

test('old pods that a scale-down is about to remove block nothing', () => {
  const pods = [{}, { old: true }];
  expect(verdictOn(scene('Deployment', pods, { desired: 0, spec: { paused: true } }))).toBe('progressing');
  const spec = { updateStrategy: { type: 'OnDelete' } };
  expect(verdictOn(scene('StatefulSet', pods, { desired: 1, spec }))).toBe('progressing');
});

describe('a Deployment', () => {
  const template = { spec: { containers: [{ name: 'app', image: 'web:3' }] } };

  test('whose ReplicaSet is not made yet has only old pods', () => {
    const verdict = judge(scene('Deployment', [{}], { spec: { template } }));
    expect(verdict).toMatchObject({ outcome: 'progressing', revision: null, pods: { updated: 0, old: 1 } });
  });

  test('takes the word of its controller where templates are equal but written differently', () => {
    const metadata = { annotations: { 'deployment.kubernetes.io/revision': '2' } };
    const plan = { spec: { template }, metadata, status: { updatedReplicas: 1 } };
    expect(judge(scene('Deployment', [{}], plan))).toMatchObject({ outcome: 'complete', revision: 2 });
  });

  test('waits for draining pods whose ReplicaSet has been pruned', () => {
    const input = scene('Deployment', [{}, { old: true, deleted: -20 }], { desired: 1 });
    expect(verdictOn(input, { replicaSets: input.replicaSets.slice(1) })).toBe('progressing');
  });
});

describe('a StatefulSet', () => {
  const from = (start: number, partition: number) => ({
    spec: { ordinals: { start }, updateStrategy: { rollingUpdate: { partition } } },
  });

  test('counts its partition from the first ordinal', () => {
    const pods = [{ ordinal: 9, old: true }, { ordinal: 10, old: true }, { ordinal: 11 }];
    expect(verdictOn(scene('StatefulSet', pods, from(9, 2)))).toBe('complete');
    expect(verdictOn(scene('StatefulSet', pods, from(9, 1)))).toBe('progressing');
    expect(verdictOn(scene('StatefulSet', pods, from(9, 50)))).toBe('complete');
    expect(verdictOn(scene('StatefulSet', pods, from(8, 50)))).toBe('progressing');
  });

  test('needs the pods below the partition to be ready', () => {
    expect(verdictOn(scene('StatefulSet', [{ old: true, ready: false, age: 1 }, {}], from(0, 1)))).toBe('progressing');
  });

  test('says how to get past an old pod that will never be ready', () => {
    const [cause] = judge(scene('StatefulSet', [{ old: true, age: 9, container: crashed(1) }])).causes;
    expect(cause.hint).toContain('kubectl delete pod web-0 -n shop');
  });
});

describe('a DaemonSet', () => {
  test('needs its pods on different nodes', () => {
    expect(verdictOn(scene('DaemonSet', [{}, { spec: { nodeName: 'node-0' } }]))).toBe('progressing');
  });

  test('may keep a pod on a node that has since been tainted', () => {
    expect(verdictOn(scene('DaemonSet', [{}, {}], { desired: 1, status: { numberMisscheduled: 1 } }))).toBe('complete');
  });

  test("is judged by its controller's count where its revisions cannot be read", () => {
    const blind = (pods, updatedNumberScheduled: number) =>
      verdictOn(scene('DaemonSet', pods, { status: { updatedNumberScheduled } }), { controllerRevisions: undefined });
    expect(blind([{}, {}], 2)).toBe('complete');
    expect(blind([{}, { old: true }], 2)).toBe('progressing');
    expect(blind([{ old: true }, { old: true }], 0)).toBe('progressing');
  });
});

test('judge takes any form of time, and names what it was wrongly given', () => {
  const input = scene('Deployment', [{}]);
  for (const now of [ago(0), new Date(input.now)]) expect(verdictOn(input, { now })).toBe('complete');
  expect(() => verdictOn(input, { now: 'noon' })).toThrow(/now must be/);
  expect(() => verdictOn(input, { limits: { grace: '5' } })).toThrow(/grace must be/);
  expect(() => verdictOn(input, { limits: { maxRestarts: -1 } })).toThrow(/maxRestarts must be/);
  expect(() => verdictOn(input, { workload: { kind: 'Pod' } })).toThrow(/workload.kind must be/);
});

test.each([
  ['Running', {}],
  ['Terminating', { deleted: -5 }],
  ['Unknown', { deleted: 5, status: { reason: 'NodeLost' } }],
  ['Evicted', { deleted: 5, status: { phase: 'Failed', reason: 'Evicted', containerStatuses: [] } }],
  ['CrashLoopBackOff', { container: crashed(1) }],
  ['Init:CrashLoopBackOff', { status: { initContainerStatuses: [{ name: 'init', ...crashed(1) }] } }],
])('podStatus says %s', (status, plan) => {
  expect(podStatus(scene('ReplicaSet', [plan]).pods[0]).status).toBe(status);
});
