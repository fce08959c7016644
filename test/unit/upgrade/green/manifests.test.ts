import { expect, test } from 'vitest';
import { desiredConfigMaps, desiredStatefulSets, upgradedStatefulSet } from '../../../../src/upgrade/green/desired.js';
import { greenManifestsOf } from '../../../../src/upgrade/green/manifests.js';
import { configMap, statefulSet } from '../../../support/objects.js';

const wantedOf = (options: object, spec = {}) =>
  upgradedStatefulSet(
    statefulSet('cache', options),
    { driver: 'redis', state: 'Switched', ...spec },
    { containerOf: () => undefined },
  );

const greenOf = (wanted: object[], inputs = {}, name = 'cache-1') =>
  greenManifestsOf({ wanted, used: [], changed: [], discovery: [], primaryServices: [], ...inputs }, name);

test("a follower finds green's primary by a pod's or a Service's name, and a word that only looks like one stays", () => {
  const env = Object.entries({
    MASTER_HOST: 'cache.shop.svc',
    UPSTREAM: 'cache-0.cache',
    POSTGRES_DB: 'cache',
    PGHOST: 'cache.example.com',
  });
  const container = {
    args: ['--replicaof', 'cache', '--name', 'cache', 'pg_basebackup -h cache'],
    env: env.map(([name, value]) => ({ name, value })),
  };
  const { followers } = greenOf([wantedOf({ metadata: { namespace: 'shop' } }), statefulSet('reads', { container })], {
    primaryServices: ['cache'],
  });
  const [{ metadata, spec }] = followers;
  const own = 'cache-1-0.cache-1-peers';
  expect([metadata.name, spec.serviceName, spec.template.metadata.labels['rollwright.dev/side']]).toEqual([
    'reads-1',
    'cache-1-peers',
    'cache-1',
  ]);
  expect(spec.template.spec.containers[0].args).toEqual([
    '--replicaof',
    own,
    '--name',
    'cache',
    `pg_basebackup -h ${own}`,
  ]);
  expect(spec.template.spec.containers[0].env.map(({ value }) => value)).toEqual([
    `${own}.shop.svc`,
    own,
    'cache',
    'cache.example.com',
  ]);
  expect(greenOf([wantedOf({}), followers[0]], {}, 'cache-2').followers[0].metadata.name).toBe('reads-2');
});

test("green's scripts and ConfigMaps name its own pods, and look-alikes stay", () => {
  const others = 'my-cache-0 cache-7 cache-0-old /cache-0';
  const envFrom = ['cache-peers', 'plain'].map((name) => ({ configMapRef: { name } }));
  const wanted = wantedOf({ container: { args: ['cache-0.cache.shop.svc', '$(POD_NAME).cache', others], envFrom } });
  const used = [configMap('cache-peers', { primary: 'cache-0' }), configMap('plain', { others })];
  const { statefulSet: green, configMaps } = greenOf([wanted], { used });
  expect(green.spec.template.spec.containers[0]).toMatchObject({
    args: ['cache-1-0.cache-1-peers.shop.svc', '$(POD_NAME).cache-1-peers', others],
    envFrom: ['cache-1-peers', 'plain'].map((name) => ({ configMapRef: { name } })),
  });
  expect(configMaps.map(({ data }) => data)).toEqual([{ primary: 'cache-1-0' }]);
});

test('green has none of the marks by which another tool would prune it', () => {
  const annotations = { 'meta.helm.sh/release-name': 'shop', 'argocd.argoproj.io/tracking-id': 'shop', team: 'ours' };
  const { metadata } = greenOf([wantedOf({ metadata: { annotations } })]).statefulSet;
  expect(metadata.annotations).toEqual({ team: 'ours' });
});

test('an image needs its container where that is not clear', () => {
  const pod = { containers: [{ name: 'one' }, { name: 'two' }] };
  expect(() => wantedOf({ pod }, { images: [{ image: 'new' }] })).toThrow('one of one, two');
  expect(() => wantedOf({}, { images: [{ container: 'typo', image: 'new' }] })).toThrow('no container typo');
});

test('the nulls that a chart renders for empty blocks are read as the API server reads them', () => {
  const container = { env: null, resources: { limits: null }, envFrom: [{ configMapRef: { name: 'settings' } }] };
  const objects = [statefulSet('cache', { container }), configMap('settings', { extra: null, port: '1' })];
  const wanted = desiredStatefulSets([statefulSet('cache')], {}, { objects }, {});
  expect(JSON.stringify(wanted)).not.toContain('null');
  expect(greenOf(wanted).statefulSet.spec.template.spec.containers[0].resources).toEqual({});
  expect(desiredConfigMaps(wanted, [], {}, { objects })[0].data).toEqual({ extra: '', port: '1' });
});
