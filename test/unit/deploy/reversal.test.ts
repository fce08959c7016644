import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { valueAt, withValue } from '../../../src/base/json.js';
import { deletesClaimsOnScaleDown } from '../../../src/deploy/plan/claims.js';
import { ROLL_TOKEN, withRestoreToken } from '../../../src/deploy/plan/roll.js';
import { planReversal } from '../../../src/deploy/restore/reversal.js';
import { KNOWN } from '../../../src/kube/resources.js';
import { claimTemplate, configMap, deployment, job, statefulSet } from '../../support/objects.js';

const addressOf = ({ kind, metadata: { name } }) => ({ resource: KNOWN[kind], name });
const write = (before, after, more = {}) => ({
  address: addressOf(before ?? after),
  before,
  after,
  fieldManager: 'us',
  confirmed: true,
  ...more,
});
const withMetadata = (object, more) => ({ ...object, metadata: { ...object.metadata, ...more } });

const NAMES = ['a', 'b', 'c', '1'];
const values = fc.dictionary(fc.constantFrom(...NAMES), fc.constantFrom('x', 'y', 'z'));
const edits = fc.dictionary(fc.constantFrom(...NAMES), fc.constantFrom('x', 'theirs', undefined), { maxKeys: 2 });
const defined = (map: object) => Object.entries(map).filter(([, value]) => value !== undefined);

const SHAPES = {
  'a map': { build: (map) => configMap('a', Object.fromEntries(defined(map))), read: ({ data }) => data },
  'a list of named items': {
    build: (map) => deployment('a', { container: { env: defined(map).map(([name, value]) => ({ name, value })) } }),
    read: ({ spec }) =>
      Object.fromEntries(spec.template.spec.containers[0].env.map(({ name, value }) => [name, value])),
  },
};

describe.each(Object.entries(SHAPES))('in %s', (_, { build, read }) => {
  test("a reversal takes back all our changes and none of another's, or else does nothing", () => {
    const property = fc.property(values, values, edits, (before, after, theirs) => {
      const live = { ...after, ...theirs };
      const touched = NAMES.filter((name) => live[name] !== after[name]);
      const met = touched.some((name) => before[name] !== after[name] && live[name] !== before[name]);
      const reversal = planReversal([write(build(before), build(after))], build(live));
      expect(reversal.type).toBe(met ? 'conflict' : 'rewrite');
      const expected = { ...before, ...Object.fromEntries(touched.map((name) => [name, live[name]])) };
      if (!met) expect(read(reversal.content)).toEqual(expected);
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });

  test('a chain of writes goes back to its start from wherever it stopped', () => {
    const property = fc.property(values, values, values, fc.boolean(), (first, second, third, landed) => {
      const entries = [write(build(first), build(second)), write(build(second), build(third), { confirmed: false })];
      expect(read(planReversal(entries, build(landed ? third : second)).content)).toEqual({ ...first });
    });
    fc.assert(property, { seed: 1, numRuns: 100 });
  });
});

test('an item that we added and another has extended is not left without its name', () => {
  const [before, after, live] = [[], [{ name: 'a' }], [{ name: 'a', value: 'theirs' }]].map((env) =>
    deployment('a', { container: { env } }),
  );
  expect(planReversal([write(before, after)], live).type).toBe('conflict');
});

describe("someone else's value, which our write met and then replaced", () => {
  const managedFields = [{ manager: 'them', operation: 'Update', fieldsV1: { 'f:data': { 'f:mode': {} } } }];
  const [old, ours] = ['old', 'ours'].map((mode) => configMap('a', { mode }));
  const theirs = withMetadata(configMap('a', { mode: 'theirs' }), { managedFields });
  const refused = write(old, ours, { confirmed: false });
  const entries = [refused, refused, write(theirs, ours)];

  test.each([
    ['comes back', ours],
    ['stays when the restore is run again', theirs],
  ])('%s', (_, live) => {
    expect(planReversal(entries, live)).toMatchObject({ type: 'rewrite', content: { data: { mode: 'theirs' } } });
  });
});

test('an object that is being deleted does not count as restored', () => {
  const going = withMetadata(configMap('a', {}), { deletionTimestamp: 'noon' });
  expect(planReversal([write(configMap('a', {}), null)], going).type).toBe('conflict');
  expect(planReversal([write(null, configMap('a', {}))], going).type).toBe('nothing');
});

test('an object whose replacement was cut short is made again', () => {
  const [old, next] = ['old', 'new'].map((n) => configMap('a', { n }));
  const entries = [write(old, next, { replaced: true, confirmed: false })];
  expect(planReversal(entries, undefined)).toMatchObject({ type: 'create', content: { data: old.data } });
  expect(planReversal([...entries, write(null, next)], next)).toMatchObject({
    type: 'rewrite',
    content: { data: old.data },
  });
});

describe('a Job', () => {
  const [first, second] = ['first', 'second'].map((uid) => withMetadata(job('a', uid), { uid }));
  const finished = { ...second, status: { conditions: [{ type: 'Complete', status: 'True' }] } };
  const replaced = write(first, second, { replaced: true });

  test.each([
    ['that was pruned is not made again', [write(first, null)], undefined, 'nothing'],
    ['that replaced another and has finished stays', [replaced], finished, 'nothing'],
    ['that replaced another and has not finished goes', [replaced], second, 'delete'],
    ['that was made and then replaced goes', [write(null, first), replaced], finished, 'delete'],
    ['that was yet to be replaced stays', [{ ...replaced, confirmed: false }], first, 'nothing'],
    ['that someone else made in its place stays', [replaced], withMetadata(second, { uid: 'third' }), 'nothing'],
  ])('%s', (_, entries, live, type) => expect(planReversal(entries, live).type).toBe(type));
});

test.each([
  [{ replicas: 1 }, true],
  [{ replicas: 3 }, false],
  [{ ordinals: { start: 1 } }, true],
  [{ replicas: 1, persistentVolumeClaimRetentionPolicy: { whenScaled: 'Retain' } }, false],
])('two pods changed to %j lose claims: %s', (change, expected) => {
  const options = {
    volumeClaimTemplates: [claimTemplate('a')],
    persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete' },
  };
  expect(deletesClaimsOnScaleDown(statefulSet('db', options), statefulSet('db', { ...options, ...change }))).toBe(
    expected,
  );
});

describe.each([undefined, '1:a'])("a restore's roll of a workload whose token was %s", (token) => {
  const before = withValue(deployment('a'), ROLL_TOKEN, token);
  const after = withValue(before, ROLL_TOKEN, '1:b');
  const tokenLeft = (entry, live) => valueAt(planReversal([entry], live).content, ...ROLL_TOKEN);

  test('stays when the restore is run again', () => {
    const live = withRestoreToken(before);
    expect(tokenLeft(write(before, after, { confirmed: false }), live)).toBe(valueAt(live, ...ROLL_TOKEN));
  });

  test('does not stand in the way of undoing the deploy before', () => {
    expect(planReversal([write(before, after)], withRestoreToken(after)).type).toBe('rewrite');
    expect(tokenLeft(write(before, after), withRestoreToken(after))).toBe(token);
  });
});
