import { expect } from 'vitest';
import { namesOf } from '../../support/deploy/releases.js';
import { test } from '../../support/fixture.js';
import { service } from '../../support/objects.js';
import { cliIn, lifeOf, NEW_REDIS, OLD_REDIS, redisObjects, startWriters } from '../../support/upgrade/redis.js';
import { needsImages } from '../../support/upgrade/redis-upgrades.js';
import { expectHarmless, KEEP_NAME, START, selectorOf, userObjects } from '../../support/upgrade/scenes.js';

needsImages(OLD_REDIS, NEW_REDIS);

const OTHERS = { headless: { clusterIP: 'None' }, node: { type: 'NodePort' }, balanced: { type: 'LoadBalancer' } };
const SERVICES = ['cache', ...Object.keys(OTHERS)];

function objectsOf(image: string) {
  const [main, set] = redisObjects('cache', { image });
  const others = Object.entries(OTHERS).map(([name, spec]) => service(name, { ...main.spec, ...spec }));
  set.spec.persistentVolumeClaimRetentionPolicy = { whenDeleted: 'Delete' };
  return [main, ...others, set];
}

async function expectEndpoints(cluster, pod: string) {
  for (const name of SERVICES) {
    await cluster.until(`service/${name} to lead to ${pod} alone`, async () => {
      const slices = await cluster.list('endpointslices', `kubernetes.io/service-name=${name}`);
      return slices.flatMap(({ endpoints }) => endpoints?.map(({ targetRef }) => targetRef.name) ?? []).join() === pod;
    });
  }
}

test('every type of Service moves, and after a rollback or --keep-name the files apply as before', async ({
  cluster,
  rollwright,
  files,
  proxy,
}) => {
  await cluster.kubectl(['apply', '--server-side', '-f', files.manifest(...objectsOf(OLD_REDIS))]);
  await cluster.expectImages('cache', [OLD_REDIS], { within: 60 });
  const [before, life, writers] = await Promise.all([
    userObjects(cluster),
    lifeOf(cluster, 'cache-0'),
    startWriters(cluster, { count: 1 }),
  ]);
  // A pod's presence is read as each selector is widened, before the API server hears of it.
  const podsAtWidening: number[] = [];
  proxy.inject(
    { method: 'PATCH', path: /services/, where: ({ body }) => body.includes('"value":{"app":"cache"}') },
    { before: async () => podsAtWidening.push((await cluster.pods('cache')).length) },
  );

  await rollwright.ends('complete', START);
  await expectEndpoints(cluster, 'cache-1-0');
  await rollwright.ends('complete', 'upgrade rollback cache', proxy.via);
  await writers.check(OLD_REDIS);
  expect(await userObjects(cluster)).toEqual(before);
  expect(await lifeOf(cluster, 'cache-0')).toEqual(life);
  await expectHarmless(cluster, files.manifest(...objectsOf(OLD_REDIS)), 'server');

  await rollwright.ends('complete', START);
  await rollwright.ends('invalid', 'upgrade commit cache --keep-name');
  const { upgrade } = await rollwright.ends('complete', KEEP_NAME, proxy.via);
  expect(upgrade).toMatchObject({ phase: 'Committed', serving: 'cache', rollbackAvailable: false });
  await expectEndpoints(cluster, 'cache-0');
  await writers.check(NEW_REDIS);
  expect(podsAtWidening).toEqual(Array(2 * SERVICES.length).fill(1));
  const services = (objects) => objects.filter(({ spec }) => spec.ports);
  expect(services(await userObjects(cluster))).toEqual(services(before));
  // Both greens' claims outlast their retention policy.
  expect(await namesOf(cluster, 'persistentvolumeclaims')).toEqual([
    'data-cache-0',
    'data-cache-1-0',
    'data-cache-2-0',
  ]);

  const changed = objectsOf(NEW_REDIS);
  for (const { spec } of changed.slice(0, -1)) spec.selector = { app: 'other' };
  await cluster.kubectl(['apply', '--server-side', '--dry-run=server', '-f', files.manifest(...changed)]);
  await expectHarmless(cluster, files.manifest(...objectsOf(NEW_REDIS)), 'server', 'client');
}, 400_000);

test("a plain commit keeps blue's claim and prints manifests that apply, and the next upgrade gives cache-2", async ({
  cluster,
  rollwright,
  files,
}) => {
  await cluster.settle(...objectsOf(OLD_REDIS));
  await cliIn(cluster, 'cache-0')('set', 'precious', 'data');
  await rollwright.ends('complete', START);
  const { stdout, code } = await rollwright.run('upgrade commit cache');
  expect(code).toBe(0);
  const pinned = await selectorOf(cluster);
  await expectHarmless(cluster, files.write('new.yaml', stdout), 'server', 'client');
  expect(await selectorOf(cluster)).toEqual(pinned);
  expect((await rollwright.ends('invalid', 'upgrade rollback cache --force')).message).toContain('is Committed');

  const { upgrade } = await rollwright.ends('complete', START.replace('/cache', '/cache-1'));
  expect(upgrade.serving).toBe('cache-2');
  await rollwright.ends('complete', 'upgrade commit cache-1 --delete-volumes');
  await expectEndpoints(cluster, 'cache-2-0');
  expect(await cliIn(cluster, 'cache-2-0')('get', 'precious')).toBe('data');
  expect(await namesOf(cluster, 'statefulsets')).toEqual(['cache-2']);
  expect(await namesOf(cluster, 'services')).toEqual([...SERVICES, 'cache-2-peers'].sort());
  expect(await namesOf(cluster, 'persistentvolumeclaims')).toEqual(['data-cache-0', 'data-cache-2-0']);
}, 300_000);
