import fc from 'fast-check';
import { expect, test } from 'vitest';
import { judge, podStatus } from '../../../src/index.js';
import { trimEvent, trimPod } from '../../../src/rollout/follow/trim.js';
import { assess } from '../../../src/verdict/judge.js';
import { resolveLimits } from '../../../src/verdict/limits.js';
import { ago, crashed, event, KINDS, NOW, scene, unschedulable, waiting } from './scene.js';

const check = (property) => fc.assert(property, { seed: 1, numRuns: 250 });
const some = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });
const age = fc.constantFrom(-5, 0, 3, 11, 61, 700);
const text = fc.constantFrom('', 'secret "a" not found', 'web:2: not found', 'exceeded quota', 'free ports');
const WAITS = ['ContainerCreating', 'ErrImagePull', 'ImagePullBackOff', 'CreateContainerConfigError', 'Novel'];

const container = fc.oneof(
  fc.tuple(fc.constantFrom(...WAITS), text).map(([reason, message]) => waiting(reason, message)),
  fc
    .tuple(fc.nat(3), fc.constantFrom('Error', 'OOMKilled', 'StartError', 'Unknown'))
    .map(([restarts, reason]) => crashed(restarts, { reason })),
);

const pod = fc.oneof(
  some({ age }),
  some({ age, old: fc.boolean(), deleted: age }),
  fc.tuple(text, age).map(([message, seconds]) => unschedulable(message, seconds)),
  some({
    ...{ age, container, old: fc.boolean(), ready: fc.boolean() },
    status: some({ phase: fc.constantFrom('Pending', 'Failed', 'Succeeded'), reason: fc.constant('Evicted') }),
  }),
);

const plan = some({
  desired: fc.nat(3),
  spec: some({
    paused: fc.boolean(),
    minReadySeconds: fc.nat(20),
    updateStrategy: some({ type: fc.constant('OnDelete'), rollingUpdate: some({ partition: fc.nat(4) }) }),
  }),
});

const reports = fc.array(
  fc.tuple(fc.nat(), fc.constantFrom('FailedMount', 'FailedCreate', 'Pulled', 'Unhealthy'), text, age),
  { maxLength: 3 },
);

const scenes = (name = 'web') =>
  fc.tuple(fc.constantFrom(...KINDS), fc.array(pod, { maxLength: 4 }), plan, reports).map(([kind, pods, own, told]) => {
    const input = scene(kind, pods, { ...own, name });
    const subjects = [input.workload, ...input.pods];
    const events = told.map(([index, reason, message, last], number) => ({
      ...event(subjects[index % subjects.length], reason, message, { first: 700, last }),
      metadata: { name: `${name}.${number}` },
    }));
    return { ...input, events };
  });

const REQUIRED = ['workload', 'kind', 'now', 'involvedObject'];

/** Leaves out fields at any depth. The API server omits whatever is empty or zero. */
function thinned(value, drops: Iterator<number>) {
  if (Array.isArray(value)) return value.map((item) => thinned(item, drops));
  if (typeof value !== 'object') return value;
  const kept = Object.entries(value).filter(([key]) => REQUIRED.includes(key) || drops.next().value !== 0);
  return Object.fromEntries(kept.map(([key, field]) => [key, thinned(field, drops)]));
}

test('any objects, with any fields left out, give an outcome and causes that can be read', () => {
  const seen = new Set();
  check(
    fc.property(scenes(), fc.infiniteStream(fc.noBias(fc.nat(25))), (whole, drops) => {
      const input = thinned(whole, drops);
      const { outcome, message, causes, pods } = judge(input);
      seen.add(outcome);
      expect(causes.some(({ fatal }) => fatal)).toBe(outcome === 'failed');
      expect([message, ...causes.map(({ hint }) => hint)]).not.toContain('');
      expect(Object.values(pods).every(Number.isInteger)).toBe(true);
      for (const one of input.pods ?? []) expect(podStatus(one).status).toBeTypeOf('string');
    }),
  );
  expect([...seen].sort()).toEqual(['blocked', 'complete', 'failed', 'progressing']);
});

test('the order of pods, revisions and events does not matter', () => {
  const shuffled = (items) => fc.shuffledSubarray(items, { minLength: items.length });
  const pairs = scenes().chain((input) => {
    const lists = ['pods', 'replicaSets', 'controllerRevisions', 'events'].map((key) => [key, shuffled(input[key])]);
    return fc.tuple(fc.constant(input), fc.record(Object.fromEntries(lists)));
  });
  check(fc.property(pairs, ([input, lists]) => void expect(judge({ ...input, ...lists })).toEqual(judge(input))));
});

test('the objects of another workload with the same labels change nothing', () => {
  check(
    fc.property(scenes(), scenes('other'), (input, other) => {
      const lists = ['pods', 'replicaSets', 'controllerRevisions', 'events'];
      const mixed = Object.fromEntries(lists.map((key) => [key, [...other[key], ...input[key]]]));
      expect(judge({ ...input, ...mixed })).toEqual(judge(input));
    }),
  );
});

test('what the cache cuts from pods and events changes nothing', () => {
  check(
    fc.property(scenes(), (input) => {
      const trimmed = { pods: input.pods.map(trimPod), events: input.events.map(trimEvent) };
      expect(judge({ ...input, ...trimmed })).toEqual(judge(input));
    }),
  );
});

test('complete means that exactly the desired pods run, all ready', () => {
  check(
    fc.property(scenes(), (input) => {
      const { outcome, pods } = judge(input);
      if (outcome !== 'complete') return;
      const live = input.pods.filter(
        ({ metadata, status }) => !metadata.deletionTimestamp && !['Failed', 'Succeeded'].includes(status.phase),
      );
      expect(live.map(({ status }) => status.conditions[0].status)).toEqual(Array(pods.desired).fill('True'));
    }),
  );
});

test('with no further change in the cluster, every wait wakes up by itself and ends', () => {
  check(
    fc.property(scenes(), (input) => {
      let assessment = assess(input, resolveLimits(), NOW);
      for (let wakings = 0; assessment.verdict.outcome === 'progressing'; wakings++) {
        expect(wakings).toBeLessThan(30);
        expect(assessment.nextChange).toBeLessThan(Date.parse(ago(-700)));
        assessment = assess(input, resolveLimits(), assessment.nextChange, assessment.memory);
      }
    }),
  );
});
