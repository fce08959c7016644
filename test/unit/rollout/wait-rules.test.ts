import { expect, test } from 'vitest';
import { waitRulesOf } from '../../../src/rollout/wait-rules.js';

const conditions = [
  { type: 'Ready', status: 'True' },
  { type: 'Backed', status: 'False' },
  { type: 'Old', status: 'True', observedGeneration: 1 },
];
const widget = (annotations: object, status = {}) => ({
  kind: 'Widget',
  metadata: { name: 'one', generation: 2, annotations, labels: { 'a.io/tier-1': 'gold' } },
  status: { conditions, phase: 'Up', replicas: 3, shards: [{ up: true }, { up: false }], ...status },
});
const holds = (rule: string, status?: object) => {
  const object = widget({ 'rollwright.dev/ready-when': rule }, status);
  return waitRulesOf(object).readyWhen.holdsFor(object);
};

test.each([
  ['condition=ready', true],
  ['condition=Backed', false],
  ['condition=Backed=false', true],
  ['condition=Old', false],
  ['create', true],
  ['jsonpath={.status.phase}=Up', true],
  ["jsonpath='{.status.phase}'='Up'", true],
  ['jsonpath=status.replicas=3', true],
  ['jsonpath={.status.phase}=Down', false],
  ['jsonpath={.status.phase}', true],
  ['jsonpath={.status.address}', false],
  ['jsonpath={.status.conditions[?(@.type=="Backed")].status}=False', true],
  ['jsonpath={.status.shards[0].up}=true', true],
  ['jsonpath={.status.shards[*].up}=true', false],
  ['jsonpath={.metadata.labels.a\\.io/tier-1}=gold', true],
])('%s holds: %s', (rule, expected) => {
  expect(holds(rule)).toBe(expected);
});

test('no rule holds for a status that is about an earlier spec', () => {
  expect(holds('condition=Ready', { observedGeneration: 1 })).toBe(false);
});

test.each([
  '',
  'Ready',
  'delete',
  'condition=',
  'jsonpath={.status[}=1',
  'jsonpath={.a}=',
  'jsonpath={.a}{.b}',
  `jsonpath=${'.a'.repeat(600)}`,
])('%s is refused by name', (rule) => {
  expect(() => holds(rule)).toThrow('widget/one: the annotation rollwright.dev/ready-when is not valid');
});

test('wait takes only true or false', () => {
  expect(() => waitRulesOf(widget({ 'rollwright.dev/wait': 'no' }))).toThrow('"true" or "false"');
});
