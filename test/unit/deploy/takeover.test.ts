import { describe, expect, test } from 'vitest';
import { exclusiveFields } from '../../../src/deploy/apply/exclusive-fields.js';
import { simulateApply } from '../../../src/deploy/apply/simulate.js';
import { othersHaveWritten, ownersAfterRestore, takeOver } from '../../../src/deploy/apply/takeover.js';
import { REPLICAS } from '../../../src/kube/managed-fields.js';
import { configMap, deployment, secret, service } from '../../support/objects.js';

const keys = (...names: string[]) => Object.fromEntries(names.map((name) => [`f:${name}`, {}]));
const data = (...names: string[]) => ({ 'f:data': keys(...names) });
const entry = (manager: string, fieldsV1: object, more = {}) => ({ manager, operation: 'Update', fieldsV1, ...more });
const applied = (manager: string, fieldsV1: object) => entry(manager, fieldsV1, { operation: 'Apply' });
const owned = (object, ...managedFields: object[]) => ({ ...object, metadata: { ...object.metadata, managedFields } });
const projected = (live, object, spared = []) =>
  simulateApply(live, object, takeOver(live, { object, keptFields: spared }, 'us'));

describe('a takeover', () => {
  const settings = configMap('a', { dropped: '1', shared: '1', theirs: '1' });

  test.each([
    entry('kubectl-client-side-apply', data('dropped', 'shared')),
    applied('kubectl', data('dropped', 'shared')),
    entry('helm', data('dropped', 'shared')),
    applied('helm', data('dropped', 'shared')),
  ])('drops what only $manager ($operation) had', (predecessor) => {
    const live = owned(settings, predecessor, entry('kubectl-edit', data('shared', 'theirs')));
    expect(projected(live, configMap('a', { added: '1' })).data).toEqual({ added: '1', shared: '1', theirs: '1' });
  });

  test('is from kubectl create only where that saved its configuration', () => {
    const saved = { 'f:metadata': { 'f:annotations': keys('kubectl.kubernetes.io/last-applied-configuration') } };
    const isTaken = (fields) =>
      takeOver(owned(settings, entry('kubectl-create', fields)), { object: settings, keptFields: [] }, 'us').isPending;
    expect([isTaken(data('dropped')), isTaken({ ...data('dropped'), ...saved })]).toEqual([false, true]);
  });

  test('finds the keys that were applied as stringData', () => {
    const stored = { ...secret('a', {}), data: { kept: 'eA==', dropped: 'eA==' } };
    const live = owned(stored, applied('kubectl', { 'f:stringData': keys('kept', 'dropped') }));
    expect(projected(live, { ...stored, data: { kept: 'eQ==' } }).data).toEqual({ kept: 'eQ==' });
  });

  test('leaves replicas that were scaled or are spared, and drops others', () => {
    const replicas = { 'f:spec': keys('replicas') };
    const after = (owner, spared = []) =>
      projected(owned(deployment('web', { replicas: 5 }), owner), deployment('web', { replicas: undefined }), spared)
        .spec;
    expect(after(entry('kubectl', replicas, { subresource: 'scale' }))).toHaveProperty('replicas', 5);
    expect(after(applied('kubectl', replicas), [REPLICAS])).toHaveProperty('replicas', 5);
    expect(after(applied('kubectl', replicas))).not.toHaveProperty('replicas');
  });

  test("tells ports apart by protocol, and keeps no one's items", () => {
    const ports = [
      { port: 53, protocol: 'TCP' },
      { port: 53, protocol: 'UDP' },
      { port: 15000, protocol: 'TCP' },
    ];
    const fields = ports
      .slice(0, 2)
      .map((port) => [`k:${JSON.stringify(port)}`, { '.': {}, ...keys('port', 'protocol') }]);
    const live = owned(service('a', { ports }), entry('helm', { 'f:spec': { 'f:ports': Object.fromEntries(fields) } }));
    expect(projected(live, service('a', { ports: [{ port: 53 }] })).spec).toHaveProperty('ports', [
      { port: 53 },
      ports[2],
    ]);
  });

  test('has nothing left to do the second time', () => {
    const { entries } = takeOver(
      owned(settings, entry('helm', data('dropped'))),
      { object: settings, keptFields: [] },
      'us',
    );
    expect(takeOver(owned(settings, ...entries), { object: settings, keptFields: [] }, 'us').isPending).toBe(false);
  });
});

test('only the fields that exclude what the files set are rivals', () => {
  const withProbe = (readinessProbe) => deployment('web', { container: { readinessProbe } });
  const live = withProbe({ httpGet: { port: 80 }, periodSeconds: 1 });
  expect(exclusiveFields(live, withProbe({ exec: {} })).map((path) => path.slice(-3))).toEqual([
    ['k:{"name":"app"}', 'f:readinessProbe', 'f:httpGet'],
  ]);
  for (const probe of [{ httpGet: { port: 81 } }, { periodSeconds: 2 }, undefined])
    expect(exclusiveFields(live, withProbe(probe))).toEqual([]);
});

test('a restore hands fields back, and leaves those that others have set since', () => {
  const [earlier, since] = [applied('helm', data('a')), entry('kubectl-edit', data('b'))];
  const live = owned(configMap('a', {}), applied('us', data('a')), since);
  expect(ownersAfterRestore(live, owned(configMap('a', {}), earlier), ['us'])).toEqual([since, earlier]);
});

test("another's write is seen within the same second, and our taking its fields is not", () => {
  const withKeys = (...names: string[]) => owned(configMap('a', {}), entry('other', data(...names), { time: 'noon' }));
  expect(othersHaveWritten(withKeys('a', 'c'), withKeys('a', 'b'), 'us')).toBe(true);
  expect(othersHaveWritten(withKeys('a'), withKeys('a', 'b'), 'us')).toBe(false);
});
