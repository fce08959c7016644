import { describe, expect, test } from 'vitest';
import { judge } from '../../../src/index.js';
import { ago, follower, KINDS, REVISIONED, scene, unschedulable, verdictOn, waiting } from './scene.js';

const MISSED = 'failed ProgressDeadlineExceeded';
const starting = (age: number) => ({ age, container: waiting('ContainerCreating') });

describe.each(KINDS)('the deadline of a %s', (kind) => {
  test('is ten minutes from the last progress', () => {
    expect(verdictOn(scene(kind, [unschedulable('full', 599)]))).toBe('progressing Unschedulable');
    expect(verdictOn(scene(kind, [unschedulable('full', 600)]))).toBe('failed Unschedulable ProgressDeadlineExceeded');
    expect(verdictOn(scene(kind, [{ age: 300 }, starting(900)]))).toBe('progressing');
  });

  test('names the pod that holds things up for no known cause', () => {
    expect(judge(scene(kind, [starting(600)])).causes[0].message).toMatch(/web-0 .*ContainerCreating/);
  });

  test('runs anew from a change of the spec', () => {
    const metadata = { managedFields: [{ time: ago(5), fieldsV1: { 'f:spec': {} } }] };
    expect(verdictOn(scene(kind, [starting(900)], { metadata }))).toBe('progressing');
  });

  test('ends the wait for a controller that does nothing', () => {
    for (const plan of [{ desired: 1 }, { metadata: { generation: 3 } }]) {
      const at = follower();
      const verdicts = [0, 599, 600].map((second) => at(second, scene(kind, [], plan)));
      expect(verdicts).toEqual(['progressing', 'progressing', MISSED]);
    }
  });

  test('is not put off by a pod whose readiness flaps', () => {
    const at = follower();
    const flap = (second: number, ready: boolean) => at(second, scene(kind, [{ age: -second, ready }]));
    for (let second = 0; second < 600; second += 10) {
      expect([flap(second, true), flap(second + 5, false)]).toEqual(['progressing', 'progressing']);
    }
    expect([flap(610, true), flap(615, false)]).toEqual(['progressing', MISSED]);
  });

  test('is not put off by pods that are deleted and made again without end', () => {
    const at = follower();
    const verdicts = Array.from({ length: 70 }, (_, round) => round * 10).flatMap((second) => [
      at(second, scene(kind, [starting(-second)])),
      at(second + 5, scene(kind, [{ ...starting(-second), deleted: -second - 9 }])),
    ]);
    expect([verdicts[100], verdicts.at(-1)]).toEqual(['progressing', MISSED]);
  });
});

describe.each(REVISIONED)('the deadline of a %s', (kind) => {
  test('rests while an old pod has its termination grace, and then runs', () => {
    const at = follower();
    const draining = scene(kind, [{}, { old: true, deleted: -3600 }], { desired: 1 });
    expect([0, 3599, 4204, 4205].map((second) => at(second, draining))).toEqual([
      'progressing',
      'progressing',
      'progressing TerminationStuck',
      'failed TerminationStuck ProgressDeadlineExceeded',
    ]);
  });

  test('is not missed, however short, before a pod that will not go is named', () => {
    const at = follower({ progressDeadline: 1000 });
    const held = scene(kind, [{}, { old: true, deleted: 0, status: { phase: 'Failed' } }], { desired: 1 });
    expect([at(4, held), at(6, held)]).toEqual(['progressing', 'failed TerminationStuck ProgressDeadlineExceeded']);
  });

  test('runs from a new revision, however long an old pod has been broken', () => {
    const input = scene(kind, [{ old: true, ...starting(9000) }]);
    expect(verdictOn(input)).toBe(MISSED);
    [...input.replicaSets, ...input.controllerRevisions][1].metadata.creationTimestamp = ago(5);
    expect(verdictOn(input)).toBe('progressing');
  });
});

describe("a Deployment's own deadline", () => {
  const timedOut = (replicaSet: string, secondsAgo: number) => {
    const message = `ReplicaSet "${replicaSet}" has timed out progressing.`;
    const condition = { type: 'Progressing', status: 'False', reason: 'ProgressDeadlineExceeded', message };
    const status = { conditions: [{ ...condition, lastUpdateTime: ago(secondsAgo) }] };
    return scene('Deployment', [starting(30)], { status });
  };

  test('is used unless another is given', () => {
    const input = scene('Deployment', [starting(30)], { spec: { progressDeadlineSeconds: 30 } });
    expect(verdictOn(input)).toBe(MISSED);
    expect(verdictOn(input, { limits: { progressDeadline: '1m' } })).toBe('progressing');
  });

  test('counts as missed only for the current ReplicaSet, with no progress since', () => {
    expect(verdictOn(timedOut('web-h2', 1))).toBe(MISSED);
    expect(verdictOn(timedOut('web-h1', 1))).toBe('progressing');
    expect(verdictOn(timedOut('web-h2', 40))).toBe('progressing');
  });

  test('runs anew when it is resumed', () => {
    const status = { conditions: [{ type: 'Progressing', status: 'Unknown', lastUpdateTime: ago(1) }] };
    expect(verdictOn(scene('Deployment', [starting(900)], { status }))).toBe('progressing');
  });
});

test("rests while a StatefulSet's controller may wait out an old pod's minReadySeconds", () => {
  const input = scene('StatefulSet', [{ old: true, age: 1 }], { spec: { minReadySeconds: 31 } });
  const at = follower({ progressDeadline: 5000 });
  expect([0, 60, 65, 66].map((seconds) => at(seconds, input))).toEqual([
    ...Array(3).fill('progressing'),
    'failed ProgressDeadlineExceeded',
  ]);
});

test('names a probe that has not passed, however young its container', () => {
  const spec = { containers: [{ name: 'app', readinessProbe: { initialDelaySeconds: 60 } }] };
  const input = scene('Deployment', [{ age: 10, ready: false, spec }]);
  expect(verdictOn(input)).toBe('progressing');
  expect(verdictOn(input, { limits: { progressDeadline: '10s' } })).toBe(
    'failed ProbeFailing ProgressDeadlineExceeded',
  );
});
