import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { customResourceDefinition } from '../../../../src/upgrade/resource/crd.js';
import { specSchema, statusSchema } from '../../../../src/upgrade/resource/schema.js';
import { step } from '../../../../src/upgrade/step/step.js';

const stored = JSON.parse(readFileSync('test/fixtures/formats/upgrade-v1alpha1.json', 'utf8'));
const { properties } = customResourceDefinition().spec.versions[0].schema.openAPIV3Schema;

/** What the API server keeps of a value under a structural schema. */
function pruned(value, schema) {
  if (schema.type === 'array') return value.map((item) => pruned(item, schema.items));
  if (!schema.properties) return value;
  const known = Object.entries(value).filter(([field]) => field in schema.properties);
  return Object.fromEntries(known.map(([field, inner]) => [field, pruned(inner, schema.properties[field])]));
}

/** The stored Upgrade, with both sides as they were when it was recorded. */
function observed(state: string, greenIncarnation = stored.status.record.promotedIncarnation) {
  const { record } = statusSchema.parse(stored.status);
  const side = (view: object) => ({
    presence: 'present',
    hasPods: true,
    health: 'complete',
    causes: [],
    view: { isEmpty: false, members: 'together', ...view },
  });
  const everywhere = { blue: true, green: true, original: true };
  return {
    now: Date.parse(stored.status.conditions[0].lastTransitionTime) + 60_000,
    wish: { state, force: false, keepName: false, deleteVolumes: false },
    hasFinalizer: true,
    isOperator: true,
    record,
    blue: side({ runId: 'blue', acceptsWrites: false, stream: 'close', isAttached: false }),
    green: side({ runId: greenIncarnation, acceptsWrites: true, stream: 'none' }),
    services: record.services.map((service) => ({ ...service, leadsTo: { green: true }, canLeadTo: everywhere })),
    newServices: [],
    hasLinks: true,
    stalledFor: 0,
    limits: { grace: 60_000, progressDeadline: 600_000 },
  };
}

test('a stored Upgrade loses no field to the schema or to the CRD', () => {
  expect(specSchema.parse(stored.spec)).toEqual(stored.spec);
  expect(statusSchema.parse(stored.status)).toEqual(stored.status);
  for (const part of ['spec', 'status']) expect(pruned(stored[part], properties[part])).toEqual(stored[part]);
});

test('a stored, switched Upgrade rests, and can be committed or rolled back', () => {
  expect(step(observed('Switched'))).toMatchObject({ isIdle: true, message: 'statefulset/cache-1 serves' });
  expect(step(observed('Committed'))).toMatchObject({ record: { ...stored.status.record, stage: 'Committing' } });
  expect(step(observed('RolledBack'))).toMatchObject({ type: 'rehearse', to: 'blue' });
});

test('a stored Upgrade still tells that green has restarted since the switch', () => {
  expect(step(observed('RolledBack', 'another')).record.loss).toContain('cache-1 has restarted');
});

test('every field of the example is in the schema', () => {
  const { spec } = parse(readFileSync('examples/upgrade.yaml', 'utf8'));
  expect(specSchema.parse(spec)).toEqual(spec);
});
