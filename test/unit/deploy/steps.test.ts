import assert from 'node:assert/strict';
import { test } from 'vitest';
import { parseSteps } from '../../../src/deploy/canary/parse-steps.js';
import { desiredAtStep, podsAt } from '../../../src/deploy/canary/steps.js';
import { partitioned, statefulSet } from '../../support/objects.js';

function partitionAt(steps: string, replicas: number, options = {}) {
  const object = statefulSet('db', options);
  const planned = { live: object, after: object };
  return JSON.parse(
    JSON.stringify(desiredAtStep(podsAt(parseSteps(steps.split(',')), replicas), { object }, planned, replicas)),
  ).object.spec.updateStrategy.rollingUpdate.partition;
}

test('a share is rounded down to one pod at least, and no step takes a pod back', () => {
  assert.deepEqual(
    ['1%', '50%', '100%', '9', '4,50%'].map((steps) => partitionAt(steps, 5)),
    [4, 3, 0, 0, 1],
  );
});

test("no step goes below the files' own partition", () => {
  assert.equal(partitionAt('100%', 5, partitioned(2)), 2);
});

test('steps that are no counts, or do not rise, are refused', () => {
  for (const step of ['0', '0%', '101%', '-1', '1.5', '', 'half'])
    assert.throws(() => parseSteps([step]), /is not a step/);
  for (const steps of [
    [2, 1],
    ['50%', 1, '50%'],
  ])
    assert.throws(() => parseSteps(steps), /do not rise/);
});
