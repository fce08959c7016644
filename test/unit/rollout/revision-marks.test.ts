import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { historyOf } from '../../../src/rollout/history.js';
import { digestOf, readMarks, updateRevisionMarks, writeMarks } from '../../../src/rollout/revision-marks.js';
import { planUndo } from '../../../src/rollout/undo/plan.js';
import { resolveLimits } from '../../../src/verdict/limits.js';

// Clusters hold annotations like this one, so the file must never change.
const { annotation, templates } = JSON.parse(
  readFileSync(new URL('../../fixtures/formats/revisions-v1.json', import.meta.url), 'utf8'),
);
const { good, bad } = templates;
const older = { ...good, spec: { ...good.spec, restartPolicy: undefined } };

/** A Deployment without pods, on the last of its revisions. */
function observed(marks, revisions) {
  const metadata = { name: 'web', uid: 'web', generation: 1, annotations: { 'rollwright.dev/revisions': marks } };
  const spec = { replicas: 0, selector: { matchLabels: { app: 'web' } }, template: Object.values(revisions).at(-1) };
  const replicaSets = Object.entries(revisions).map(([number, template]) => ({
    metadata: {
      name: `web-${number}`,
      annotations: { 'deployment.kubernetes.io/revision': number },
      ownerReferences: [{ uid: 'web', controller: true }],
    },
    spec: { template },
  }));
  return { workload: { kind: 'Deployment', metadata, spec, status: { observedGeneration: 1 } }, replicaSets, pods: [] };
}

const plan = (marks, revisions) => planUndo(observed(marks, revisions), undefined, resolveLimits(), 0);

test('format 1 is read, and written as it was', () => {
  const observation = observed(annotation, { 2: bad, 3: good });
  expect(historyOf(observation, undefined).map(({ result }) => result)).toEqual(['failed', null]);
  expect(plan(annotation, { 1: older, 2: bad, 3: good }).type).toBe('stay');
  expect(writeMarks(readMarks(observation.workload))).toBe(annotation);
});

test('once the workload has moved on, an undo passes over the marked revision', () => {
  expect(plan(annotation, { 1: older, 4: bad, 5: good })).toMatchObject({ type: 'go-back', to: { number: 1 } });
  expect(plan(annotation, { 4: bad, 5: good })).toMatchObject({
    type: 'refuse',
    why: expect.stringMatching(/--to-revision/),
  });
});

test('a newer format is refused by name', () => {
  const newer = JSON.stringify({ ...JSON.parse(annotation), version: 2 });
  expect(plan(newer, { 2: bad, 3: good })).toEqual({
    type: 'invalid',
    why: expect.stringMatching(/deployment\/web has a rollwright.dev\/revisions annotation of format 2/),
  });
});

test.each(['', 'null', '{', '[1]', '{"version":1,"failed":7,"recovered":[]}'])(
  'garbled marks (%s) do not stand in the way',
  (text) => {
    expect(plan(text, { 1: good, 2: bad })).toMatchObject({ type: 'go-back', to: { number: 1 } });
  },
);

test('a digest ignores the order of keys and null fields', () => {
  expect(digestOf({ spec: good.spec, metadata: { labels: { app: 'web' } } })).toBe(digestOf(good));
  expect(digestOf(bad)).not.toBe(digestOf(good));
});

test('a revision that is left complete loses its mark', () => {
  expect(
    writeMarks(updateRevisionMarks({ failed: [digestOf(bad)] }, { from: bad, to: good, failed: false })),
  ).toBeUndefined();
});
