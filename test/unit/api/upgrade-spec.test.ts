import { expect, test } from 'vitest';
import { specOf, upgradeName } from '../../../src/api/upgrade/spec.js';

const specWith = (options: object) =>
  specOf({ action: 'start', name: 'cache', driver: 'redis', image: 'new', ...options });

test('flags become a spec', async () => {
  const patch = 'spec: {replicas: 3}\n---\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {MODE: new}';
  expect(
    await specWith({ image: ['new', 'exporter=other'], authSecret: 'auth:key', until: 'prepared', patch }),
  ).toMatchObject({
    images: [{ image: 'new' }, { container: 'exporter', image: 'other' }],
    auth: { secretName: 'auth', key: 'key' },
    patch: { spec: { replicas: 3 } },
    configMaps: [{ name: 'settings', data: { MODE: 'new' } }],
    state: 'Prepared',
  });
});

test.each([
  [{ driver: 'mongo' }, '--driver'],
  [{ image: [] }, '--image, --patch, -f, -k or --chart'],
  [{ image: ['a', 'b'] }, 'twice'],
  [{ until: 'committed' }, '--until'],
  [{ authSecret: 'other/auth' }, '--auth-secret'],
  [{ patch: '[{"op":"add"}]' }, 'strategic merge patch'],
  [{ patch: 'replicas: 3' }, '"replicas" at its top'],
  [{ patch: 'kind: Secret' }, 'a Secret'],
  [{ patch: 'kind: ConfigMap\nmetadata: {name: a}\ndata: {n: 1}' }, 'values are text'],
])('%j is refused', (options, fault) => expect(specWith(options)).rejects.toThrow(fault));

test('only a StatefulSet can be named', () => {
  expect(['cache', 'sts/cache', 'upgrade/cache'].map(upgradeName)).toEqual(['cache', 'cache', 'cache']);
  expect(() => upgradeName('deployment/web')).toThrow('only a StatefulSet');
});
