import { expect, test } from 'vitest';
import { chooseRelease } from '../../../src/deploy/plan/choose-release.js';
import { keyOf } from '../../../src/kube/identity.js';
import { RELEASE_ANNOTATION, writeReleases } from '../../../src/release/ownership.js';
import { configMap, deployment, job, statefulSet } from '../../support/objects.js';

/** `recorded` has, by an object's name, the annotation on its live counterpart. */
function choose(objects, recorded = {}, given?: string) {
  const items = objects.map((object) => ({
    object,
    address: { resource: object, namespace: 'shop', name: object.metadata.name },
  }));
  const lives = items.map(({ object, address }) => [
    keyOf(address),
    { ...object, metadata: { name: address.name, annotations: { [RELEASE_ANNOTATION]: recorded[address.name] } } },
  ]);
  return chooseRelease(items, new Map(lives), given, 'default');
}

const of = (name: string, namespace = 'shop') => writeReleases([{ namespace, name }]);
const FILES = [deployment('web'), statefulSet('db'), configMap('aa', {}), job('ab', 'true')];

test('a new release is named after its first workload, or else its first Job or object', () => {
  expect(choose(FILES)).toEqual({ namespace: 'shop', name: 'db' });
  expect(choose(FILES.slice(2)).name).toBe('ab');
  expect(choose(FILES.slice(2, 3)).name).toBe('aa');
});

test("a workload's recorded name wins, never a shared ConfigMap's, and --release over all", () => {
  expect(choose(FILES, { aa: of('settings') }).name).toBe('db');
  expect(choose(FILES.slice(2, 3), { aa: of('settings') }).name).toBe('settings');
  expect(choose(FILES, { aa: of('settings'), web: of('site') }).name).toBe('site');
  expect(choose(FILES, { web: of('site') }, 'given').name).toBe('given');
});

test('workloads of several releases need --release', () => {
  expect(() => choose(FILES, { web: of('site'), db: of('data') })).toThrow(/several releases \(data, site\)/);
});

test.each([of('site', 'elsewhere'), of('../other'), 'not JSON'])('the record %s is passed over', (web) => {
  expect(choose(FILES, { web }).name).toBe('db');
});

test('a record of a newer format, and a name that no release can have, are refused', () => {
  expect(() => choose(FILES, { web: '{"version":3}' })).toThrow(/format 3/);
  expect(() => choose([configMap('system:reader', {})])).toThrow(/--release/);
});
