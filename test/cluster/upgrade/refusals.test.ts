import { expect } from 'vitest';
import { namesOf } from '../../support/deploy/releases.js';
import { test } from '../../support/fixture.js';
import { configMap, deployment, service, statefulSet } from '../../support/objects.js';
import { NEW_REDIS, OLD_REDIS, redisObjects } from '../../support/upgrade/redis.js';
import { needsImages } from '../../support/upgrade/redis-upgrades.js';
import { claim, refusalOf, START, upgradeIn, userObjects } from '../../support/upgrade/scenes.js';

needsImages(OLD_REDIS, NEW_REDIS);

async function refusal({ cluster, rollwright }, ...flags: string[]) {
  const message = await refusalOf({ cluster, rollwright }, [...START.split(' '), ...flags]);
  expect(await upgradeIn(cluster)).toBeUndefined();
  return message;
}

test('every obstacle is listed at once, and nothing is changed', async ({ cluster, rollwright }) => {
  const parts = { cluster, rollwright };
  expect(await refusal(parts)).toContain('statefulset/cache does not exist');
  await cluster.apply(configMap('boss', {}), claim('shared'));
  const { uid } = (await cluster.get('configmaps', 'boss')).metadata;
  const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'boss', uid, controller: true }];
  const [main, set] = redisObjects('cache', {
    volume: false,
    pod: { volumes: [{ name: 'shared', persistentVolumeClaim: { claimName: 'shared' } }] },
    container: { volumeMounts: [{ name: 'shared', mountPath: '/data' }] },
  });
  Object.assign(set.metadata, { ownerReferences, annotations: { 'argocd.argoproj.io/tracking-id': 'shop' } });
  await cluster.settle(set, deployment('web', { replicas: 1 }));
  expect(await refusal(parts)).toContain('no Service selects');

  for (const { metadata } of await cluster.list('pods'))
    await cluster.patch('pods', metadata.name, { metadata: { labels: { tier: 'any' } } });
  await cluster.apply(
    { ...main, metadata: { name: 'cache', ownerReferences } },
    service('all', { selector: { tier: 'any' } }),
    service('cache-rollwright', { selector: { app: 'other' } }),
  );
  const message = await refusal(parts);
  for (const obstacle of [
    'statefulset/cache belongs to configmap/boss',
    'service/cache belongs to configmap/boss',
    'Argo CD syncs',
    'service/all also selects pod/web-',
    'service/all selects by the label tier',
    "green would write to blue's claim shared",
    'service/cache-rollwright exists',
  ])
    expect(message).toContain(obstacle);

  const own = { spec: { template: { spec: { volumes: [{ name: 'shared', emptyDir: {} }] } } } };
  expect(await refusal(parts, '--sync-suspended', '--patch', JSON.stringify(own))).not.toMatch(/Argo CD|claim shared/);
});

test('a blue in mid-rollout, or with no pods, is refused', async ({ cluster, rollwright }) => {
  const [main, set] = redisObjects('cache', { volume: false });
  set.spec.updateStrategy = { type: 'OnDelete' };
  await cluster.settle(main, set);
  await cluster.kubectl(['set', 'env', 'statefulset/cache', 'CHANGED=yes']);
  expect(await refusal({ cluster, rollwright })).toContain('in mid-rollout');
  await cluster.patch('statefulsets', 'cache', { spec: { replicas: 0 } });
  await cluster.expectImages('cache', [], { within: 60 });
  expect(await refusal({ cluster, rollwright })).toContain('has no replicas');
});

test('a bad patch is refused with its fault', async ({ cluster, rollwright }) => {
  await cluster.settle(...redisObjects());
  for (const [patch, fault] of [
    ['missing.yaml', 'cannot be read'],
    ['{"spec":{"replica":2}}', 'spec.replica'],
    ['{"spec":{"template":{"spec":{"containers":"app"}}}}', 'without containers'],
    ['{"spec":{"template":{"spec":{"volumes":"data"}}}}', /does not fit|refuses green/],
    ['{"spec":{"selector":{"matchLabels":{"app":"other"}}}}', 'would change the selector'],
    ['{"spec":{"replicas":0}}', 'at least one replica'],
    ['{"spec":{"volumeClaimTemplates":[{"metadata":{"name":"data"},"spec":{"volumeName":"old"}}]}}', 'old data'],
    ['{"kind":"ConfigMap","metadata":{"name":"typo"},"data":{}}', 'configmap/typo'],
  ] as const)
    expect(await refusal({ cluster, rollwright }, '--patch', patch)).toMatch(fault);
});

test("a dry run names what may be in green's way, and passes over each name that is taken", async ({
  cluster,
  rollwright,
}) => {
  const selector = { matchLabels: { app: 'cache' } };
  const apart = [{ labelSelector: selector, topologyKey: 'kubernetes.io/hostname' }];
  const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: apart } };
  const object = (apiVersion: string, kind: string, spec: object) => ({
    apiVersion,
    kind,
    metadata: { name: 'ours' },
    spec,
  });
  await cluster.settle(
    ...redisObjects('cache', { pod: { affinity }, service: { clusterIP: 'None' } }),
    statefulSet('cache-1', { replicas: 0 }),
    service('cache-2'),
    claim('data-cache-3-0'),
    object('networking.k8s.io/v1', 'NetworkPolicy', { podSelector: selector, ingress: [{}] }),
    object('v1', 'ResourceQuota', { hard: { secrets: '9' } }),
    object('policy/v1', 'PodDisruptionBudget', { selector, minAvailable: 1 }),
  );
  const before = await userObjects(cluster);
  const { plan, warnings } = await rollwright.ends('complete', `${START} --dry-run`);
  expect(plan.join('\n')).toContain(`create statefulset/cache-4 with ${NEW_REDIS}`);
  for (const caution of [
    'networkpolicy/ours',
    'resourcequota/ours',
    'poddisruptionbudget/ours',
    'anti-affinity',
    'cache-0.cache',
  ])
    expect(warnings.join('\n')).toContain(caution);
  expect(await userObjects(cluster)).toEqual(before);
  expect(await upgradeIn(cluster)).toBeUndefined();
});

test("what takes green's name after the preflight is neither adopted nor deleted", async ({
  cluster,
  rollwright,
  proxy,
}) => {
  await cluster.settle(...redisObjects());
  const before = await userObjects(cluster);
  const pinning = { method: 'PATCH', path: /services\/cache$/ };
  const intruders = [
    statefulSet('cache-1', { replicas: 0 }),
    service('cache-2-peers', { selector: { app: 'other' } }),
    claim('data-cache-3-0'),
  ];
  for (const intruder of intruders) {
    proxy.inject(pinning, { before: () => cluster.apply(intruder) }, 1);
    const { message } = await rollwright.ends('failed', START, proxy.via);
    expect(message).toMatch(/someone else has made|may hold old data/);
  }
  expect((await userObjects(cluster)).filter(({ name }) => name === 'cache')).toEqual(before);
  expect(await namesOf(cluster, 'statefulsets')).toEqual(['cache', 'cache-1']);
  expect(await namesOf(cluster, 'services')).toEqual(['cache', 'cache-2-peers']);
  expect(await namesOf(cluster, 'persistentvolumeclaims')).toEqual(['data-cache-0', 'data-cache-3-0']);
});

test('a Service that may not be pinned, or a green that gets no pod, ends the upgrade', async ({
  cluster,
  rollwright,
  proxy,
}) => {
  await cluster.settle(...redisObjects('cache', { volume: false }));
  const before = await userObjects(cluster);
  proxy.inject({ method: 'PATCH', path: /services/ }, { status: 400, message: 'a policy forbids it' });
  expect((await rollwright.ends('failed', `${START} --grace 2s`, proxy.via)).message).toContain('a policy forbids it');

  const podless = '{"spec":{"template":{"spec":{"serviceAccountName":"missing"}}}}';
  const { upgrade } = await rollwright.ends('failed', `${START} --grace 2s --patch ${podless}`);
  expect(upgrade).toMatchObject({ phase: 'RolledBack', serving: 'cache' });
  expect(await userObjects(cluster)).toEqual(before);
});
