import { describe, expect, test } from 'vitest';
import { assessJob } from '../../../src/verdict/job.js';
import { assess } from '../../../src/verdict/judge.js';
import { resolveLimits } from '../../../src/verdict/limits.js';
import { ago, crashed, event, follower, NOW, scene, verdictOn, waiting } from './scene.js';

/** Up for some seconds, after a run of so many. */
function back(upFor: number, restartCount: number, ranFor: number) {
  const { lastState } = crashed(0, { startedAt: ago(upFor + ranFor), finishedAt: ago(upFor) });
  return scene('Deployment', [
    { age: 500, ready: true, container: { restartCount, lastState, state: { running: { startedAt: ago(upFor) } } } },
  ]);
}
const down = (restarts: number) => scene('Deployment', [{ age: 100, container: crashed(restarts) }]);

describe('a pod that has crashed', () => {
  test('must outlast its previous run, if the deploy made it', () => {
    const inDeploy = (input) => follower({ openedAt: NOW - 600_000 })(0, input);
    expect([back(20, 1, 40), back(70, 1, 40)].map(inDeploy)).toEqual(['progressing CrashLoop', 'complete CrashLoop']);
    expect(follower({ openedAt: NOW - 60_000 })(0, back(20, 1, 40))).toBe('complete CrashLoop');
  });

  test('is never called complete without a word while it crashes every minute', () => {
    expect([back(30, 7, 60), back(100, 7, 60), back(700, 7, 60)].map((one) => verdictOn(one))).toEqual([
      'progressing CrashLoop',
      'complete CrashLoop',
      'complete',
    ]);
  });

  test('fails at the limit, though its probe has it restarted too fast to be seen down', () => {
    const look = follower();
    expect([look(0, back(1, 2, 30)), look(30, back(-29, 3, 30))]).toEqual([
      'progressing CrashLoop',
      'failed CrashLoop',
    ]);
    expect(verdictOn(back(1, 3, 0))).toBe('progressing CrashLoop');
  });

  test('is not counted against while the rest of its release starts, and the count begins after that', () => {
    const limits = resolveLimits({ progressDeadline: '10s' });
    const excused = assess(down(5), { ...limits, awaitsOthers: true }, NOW);
    const later = (restarts: number) => assess(down(restarts), limits, NOW + 1000, excused.memory).verdict.outcome;
    expect([excused.verdict.outcome, later(7), later(8)]).toEqual(['progressing', 'progressing', 'failed']);
  });
});

test('a liveness probe that fails holds the verdict until its next failure is overdue, or the container is stopped', () => {
  const spec = { containers: [{ name: 'app', livenessProbe: { periodSeconds: 10 } }] };
  const input = scene('Deployment', [{ age: 40, spec }]);
  const failed = (last: number) =>
    event(input.pods[0], 'Unhealthy', 'Liveness probe failed: refused', { first: 35, last });
  const killing = event(input.pods[0], 'Killing', 'Container app failed liveness probe, will be restarted', {
    last: 20,
  });
  const verdicts = [[failed(5)], [failed(20)], [failed(20), killing]].map((events) => verdictOn(input, { events }));
  expect(verdicts).toEqual(['progressing ProbeFailing', 'complete', 'progressing ProbeFailing']);
  expect(
    [input, scene('Deployment', [{ age: 3600, spec }])].map((one) => assess(one, resolveLimits(), NOW).needs.events),
  ).toEqual([true, false]);
});

describe('a pull', () => {
  const pulling = (reason: string, message: string, age = 1, spec?: object) =>
    scene('Deployment', [{ age, spec, container: waiting(reason, message) }]);
  const NOT_FOUND = 'rpc error: code = NotFound desc = failed to pull and unpack image "r/web:2":';

  test.each([
    [`${NOT_FOUND} failed commit on ref "layer-1": lease does not exist: not found`, 'progressing ImagePullFailed'],
    [
      `${NOT_FOUND} failed to copy: could not fetch content descriptor sha256:1 from remote: not found`,
      'progressing ImagePullFailed',
    ],
    [
      `[${NOT_FOUND} r/web:2: not found, failed to pull and unpack image "r/web:2": 401 Unauthorized]`,
      'failed ImageNotFound',
    ],
    ['reading manifest 2 in r/web: unknown: artifact release/web:2 not found', 'failed ImageNotFound'],
  ])('that ends with %s is %s', (message, verdict) => {
    expect(verdictOn(pulling('ErrImagePull', message))).toBe(verdict);
  });

  test('fails at its first fresh failure after the grace, and not in the back-off', () => {
    const input = pulling('ImagePullBackOff', 'Back-off pulling image "web:2": ErrImagePull: 503', 70);
    const after = (last: number) =>
      verdictOn(input, { events: [event(input.pods[0], 'Failed', 'Failed to pull image: 503', { last })] });
    expect([after(30), after(5)]).toEqual(['progressing ImagePullFailed', 'failed ImagePullFailed']);
  });

  test("of an image volume names the volume's image", () => {
    const input = pulling('ErrImagePull', `${NOT_FOUND.replace('web', 'model')} not found`, 1, {
      volumes: [{ image: { reference: 'r/model:2' } }],
    });
    expect(assess(input, resolveLimits(), NOW).verdict.causes[0].message).toContain('r/model:2');
  });
});

test('an old pod that ended long before the rollout does not hold it up with its finalizer', () => {
  const old = (deleted: number) => ({
    old: true,
    deleted,
    metadata: { finalizers: ['a/b'] },
    status: { phase: 'Failed' },
  });
  const verdicts = [5000, 90].map((deleted) =>
    verdictOn(scene('Deployment', [{ age: 100 }, old(deleted)], { desired: 1 })),
  );
  expect(verdicts).toEqual(['complete', 'progressing TerminationStuck']);
});

test('a Deployment with no pods that its controller has given up on has failed, at the first look', () => {
  const missed = { type: 'Progressing', status: 'False', reason: 'ProgressDeadlineExceeded', lastUpdateTime: ago(50) };
  const status = { conditions: [{ ...missed, message: 'ReplicaSet "web-h2" has timed out progressing.' }] };
  expect(verdictOn(scene('Deployment', [], { desired: 1, status }))).toBe('failed ProgressDeadlineExceeded');
});

describe('a Job', () => {
  const ended = (name: string, exitCode: number, seconds: number) => ({
    name,
    restartCount: 0,
    state: { terminated: { exitCode, finishedAt: ago(seconds) } },
  });
  function verdict(status: object | undefined, job = {}, more = {}) {
    const workload = { kind: 'Job', metadata: { name: 'migrate', uid: 'job', creationTimestamp: ago(700) }, ...job };
    const metadata = { name: 'run', creationTimestamp: ago(700), ownerReferences: [{ uid: 'job', controller: true }] };
    const spec = {
      restartPolicy: 'Never',
      containers: [{ name: 'app' }],
      initContainers: [{ name: 'proxy', restartPolicy: 'Always' }],
    };
    return assessJob({ workload, pods: status ? [{ metadata, spec, status }] : [], ...more }, resolveLimits(), NOW)
      .verdict;
  }
  const finished = (exitCode: number) => ({
    phase: 'Running',
    containerStatuses: [ended('app', exitCode, 5)],
    initContainerStatuses: [ended('proxy', 143, 1)],
  });

  test('blames the container that failed, and not the sidecar that was stopped after it', () => {
    const failed = { status: { conditions: [{ type: 'Failed', status: 'True' }] } };
    expect(verdict(finished(3), failed).causes).toMatchObject([{ container: 'app', exitCode: 3 }]);
    expect(verdict(finished(0)).causes).toEqual([]);
  });

  test('fails by the deadline if its pod stays Pending with no event', () => {
    expect(verdict({ phase: 'Pending' }).causes).toMatchObject([{ code: 'ProgressDeadlineExceeded' }]);
  });

  test('counts as done when its file suspends it, and waits for its turn when a queue does', () => {
    const outcomes = [false, true].map(
      (isMeantToRun) => verdict(undefined, { spec: { suspend: true } }, { isMeantToRun }).outcome,
    );
    expect(outcomes).toEqual(['complete', 'progressing']);
  });
});
