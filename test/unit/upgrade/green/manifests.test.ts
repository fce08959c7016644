import { expect, test } from 'vitest';
import { upgradedStatefulSet } from '../../../../src/upgrade/green/desired.js';
import { greenManifestsOf } from '../../../../src/upgrade/green/manifests.js';
import { configMap, statefulSet } from '../../../support/objects.js';

const wantedOf = (options: object, spec = {}) =>
  upgradedStatefulSet(
    statefulSet('cache', options),
    { driver: 'redis', state: 'Switched', ...spec },
    { containerOf: () => undefined },
  );

test("green's scripts and ConfigMaps name its own pods, and look-alikes stay", () => {
  const others = 'my-cache-0 cache-7 cache-0-old /cache-0';
  const envFrom = ['cache-peers', 'plain'].map((name) => ({ configMapRef: { name } }));
  const wanted = wantedOf({ container: { args: ['cache-0.cache.shop.svc', '$(POD_NAME).cache', others], envFrom } });
  const used = [configMap('cache-peers', { primary: 'cache-0' }), configMap('plain', { others })];
  const { statefulSet: green, configMaps } = greenManifestsOf(wanted, used, [], 'cache-1');
  expect(green.spec.template.spec.containers[0]).toMatchObject({
    args: ['cache-1-0.cache-1-peers.shop.svc', '$(POD_NAME).cache-1-peers', others],
    envFrom: ['cache-1-peers', 'plain'].map((name) => ({ configMapRef: { name } })),
  });
  expect(configMaps.map(({ data }) => data)).toEqual([{ primary: 'cache-1-0' }]);
});

test('green has none of the marks by which another tool would prune it', () => {
  const annotations = { 'meta.helm.sh/release-name': 'shop', 'argocd.argoproj.io/tracking-id': 'shop', team: 'ours' };
  const { metadata } = greenManifestsOf(wantedOf({ metadata: { annotations } }), [], [], 'cache-1').statefulSet;
  expect(metadata.annotations).toEqual({ team: 'ours' });
});

test('an image needs its container where that is not clear', () => {
  const pod = { containers: [{ name: 'one' }, { name: 'two' }] };
  expect(() => wantedOf({ pod }, { images: [{ image: 'new' }] })).toThrow('one of one, two');
  expect(() => wantedOf({}, { images: [{ container: 'typo', image: 'new' }] })).toThrow('no container typo');
});
