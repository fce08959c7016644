import { expect, test } from 'vitest';
import { managerOf } from '../../../../src/release/managed-by.js';
import { greenErrors, serviceErrors } from '../../../../src/upgrade/preflight/errors.js';
import { service, statefulSet } from '../../../support/objects.js';

function mounting(source: object, readOnly = false) {
  const container = { volumeMounts: [{ name: 'data', mountPath: '/data', readOnly }] };
  return statefulSet('cache', { container, pod: { volumes: [{ name: 'data', ...source }] } });
}

test.each([
  ['host path /srv', { hostPath: { path: '/srv' } }],
  ['NFS share files:/srv', { nfs: { server: 'files', path: '/srv' } }],
])('the %s is refused only where both sides write to it', (place, source) => {
  expect(greenErrors(mounting(source), mounting(source))).toEqual([expect.stringContaining(place)]);
  expect(greenErrors(mounting(source, true), mounting(source, true))).toEqual([]);
  expect(greenErrors(mounting(source), mounting({ emptyDir: {} }))).toEqual([]);
});

test('a Service that would be deleted with blue is refused', () => {
  const owned = { ...service('cache'), metadata: { name: 'cache', ownerReferences: [{ uid: 'blue' }] } };
  const blue = statefulSet('cache', { metadata: { uid: 'blue' } });
  expect(serviceErrors([blue], [owned], [])).toEqual([expect.stringContaining('would be deleted with its owner')]);
});

test('a Helm release that Flux syncs counts as synced', () => {
  const helm = { 'app.kubernetes.io/managed-by': 'Helm' };
  const labelSets = [{}, helm, { ...helm, 'helm.toolkit.fluxcd.io/name': 'shop' }];
  expect(labelSets.map((labels) => managerOf({ metadata: { labels } }))).toEqual([undefined, 'Helm', 'Flux']);
});
