import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { customResourceDefinition } from '../../../../src/upgrade/resource/crd.js';
import { decodeRecord, encodeRecord } from '../../../../src/upgrade/resource/record-format.js';
import { specSchema, statusSchema } from '../../../../src/upgrade/resource/schema.js';
import { recordOf, validated } from '../../../../src/upgrade/resource/upgrade.js';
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
function observed(state: string, greenRunId = stored.status.record.promotedIncarnation) {
  const record = recordOf(validated(stored));
  const side = (view: object) => ({
    presence: 'present',
    hasPods: true,
    health: 'complete',
    causes: [],
    view: { isEmpty: false, replicas: 'inSync', ...view },
  });
  const everywhere = { blue: true, green: true, original: true };
  return {
    now: Date.parse(stored.status.conditions[0].lastTransitionTime) + 60_000,
    desired: { state, force: false, keepName: false, deleteVolumes: false },
    hasFinalizer: true,
    isOperator: true,
    record,
    blue: side({ runId: 'blue', acceptsWrites: false, stream: 'close', isAttached: false }),
    green: side({ runId: greenRunId, acceptsWrites: true, stream: 'none' }),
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
  const { done: _, obstacles: __, ...kept } = stored.status.record;
  expect(encodeRecord(step(observed('Committed')).record)).toMatchObject({
    ...kept,
    done: ['provision', 'compare'],
    stage: 'Committing',
  });
  expect(step(observed('RolledBack'))).toMatchObject({ type: 'rehearse', to: 'blue' });
});

test('a stored Upgrade still tells that green has restarted since the switch', () => {
  expect(step(observed('RolledBack', 'another')).record.loss).toContain('cache-1 has restarted');
});

test('every field of the example is in the schema', () => {
  const { spec } = parse(readFileSync('examples/upgrade.yaml', 'utf8'));
  expect(specSchema.parse(spec)).toEqual(spec);
});

test.each([
  [{ stage: 'Verifying' }, 'status.record.stage has a value that this rollwright does not know'],
  [{ stage: 'Switching' }, 'status.record lacks switchover, which the stage Switching needs'],
  [{ green: undefined }, 'status.record lacks green'],
  [{ standbys: ['cache-read'] }, 'status.record has fields that this rollwright does not know'],
])('a record with %o is refused, with the cure', (change, problem) => {
  const upgrade = { ...stored, status: { ...stored.status, record: { ...stored.status.record, ...change } } };
  expect(() => validated(upgrade)).toThrow(problem);
  expect(() => validated(upgrade)).toThrow('If a newer rollwright wrote it, use that one');
});

test('every field of a record in mid-rollback is stored under the name that it was read from', () => {
  const handover = {
    to: 'blue',
    stage: 'Aborting',
    since: 1,
    fromIncarnation: 'a',
    toIncarnation: 'b',
    isTouched: true,
  };
  const { obstacles: _, ...switched } = stored.status.record;
  const record = {
    ...switched,
    ...{ stage: 'RollingBack', handover, done: ['provision', 'saveHome', 'tidy'], needsTidy: true, hasStrays: true },
    ...{ isSecond: true, loss: 'c', managedBy: 'Helm', rehearsedAt: 2, attempts: 3, notBefore: 4 },
  };
  expect(encodeRecord(decodeRecord(record))).toEqual(record);
});

test('a stored group loses no field, and shows a program for version 1 nothing that it could act on', () => {
  const group = JSON.parse(readFileSync('test/fixtures/formats/upgrade-record-v2.json', 'utf8'));
  for (const part of ['spec', 'status']) expect(pruned(group[part], properties[part])).toEqual(group[part]);
  const record = recordOf(validated(group));
  expect([record.stage, record.green.followers.map(({ name }) => name)]).toEqual(['Switched', ['reads-1']]);
  const { version2, ...rest } = encodeRecord(record);
  expect(rest).toEqual({ stage: 'Version2' });
  expect(group.status.record.version2).toMatchObject(JSON.parse(JSON.stringify(version2)));
});
