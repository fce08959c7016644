import { expect } from 'vitest';
import { namesOf } from '../../support/deploy/releases.js';
import { IS_FULL } from '../../support/deploy/sweeps.js';
import { test } from '../../support/fixture.js';
import { IN_HANDOVER, killsIn, type Moment } from '../../support/upgrade/kills.js';
import { lifeOf, NEW_REDIS, OLD_REDIS, redisObjects, startWriters } from '../../support/upgrade/redis.js';
import { needsImages } from '../../support/upgrade/redis-upgrades.js';
import { KEEP_NAME, START, selectorOf } from '../../support/upgrade/scenes.js';

needsImages(OLD_REDIS, NEW_REDIS);

const ROLLBACK = 'upgrade rollback cache';

async function sceneIn({ cluster, rollwright, proxy }) {
  await cluster.settle(...redisObjects());
  const [life, writers] = await Promise.all([lifeOf(cluster, 'cache-0'), startWriters(cluster, { count: 2 })]);

  return { life, writers, ...killsIn({ cluster, rollwright, proxy }) };
}

const selectorOwners = async (cluster) =>
  (await cluster.get('services', 'cache')).metadata.managedFields
    .filter(({ fieldsV1 }) => fieldsV1['f:spec']?.['f:selector'])
    .map(({ manager }) => manager);

// In `npm test`, the sweep over one switch stands in for these.
if (IS_FULL) {
  test('a command that is killed at each step before a switch, and of its rollback, is carried on by the next', async ({
    cluster,
    rollwright,
    proxy,
  }) => {
    const { killAt, life, writers } = await sceneIn({ cluster, rollwright, proxy });
    const owners = await selectorOwners(cluster);
    await killAt(START, 'checked', 'pinned', 'provisioned', 'replicated', 'prepared');
    await rollwright.ends('complete', START);
    await writers.check(NEW_REDIS);

    await killAt(ROLLBACK, 'prepared', ...IN_HANDOVER, 'tidied', 'widened');
    await rollwright.ends('complete', ROLLBACK);
    await writers.check(OLD_REDIS);
    expect(await lifeOf(cluster, 'cache-0')).toEqual(life);
    expect([await selectorOf(cluster), await selectorOwners(cluster)]).toEqual([{ app: 'cache' }, owners]);
    expect(await namesOf(cluster, 'services')).toEqual(['cache']);
  }, 400_000);

  test('a commit ends a switch that was cut short, survives kills of its own, and allows no rollback', async ({
    cluster,
    rollwright,
    proxy,
  }) => {
    const { killAt, writers } = await sceneIn({ cluster, rollwright, proxy });
    await killAt(START, 'fenced');
    await killAt(KEEP_NAME, 'tidied');
    expect((await rollwright.ends('invalid', `${ROLLBACK} --force`)).message).toContain('is Committing');
    await killAt(KEEP_NAME, 'retired', 'recreated', 'routed', 'widened', 'swept');
    await rollwright.ends('complete', KEEP_NAME);
    await writers.check(NEW_REDIS);
    expect(await selectorOf(cluster)).toEqual({ app: 'cache' });
    for (const resource of ['statefulsets', 'services']) expect(await namesOf(cluster, resource)).toEqual(['cache']);
  }, 400_000);
}

test('a former holder that wakes up cannot finish a switch that has been called off', async ({
  cluster,
  rollwright,
  proxy,
}) => {
  const { runTo, writers } = await sceneIn({ cluster, rollwright, proxy });
  const sleeper = await runTo('fenced', START, async (running) => {
    running.kill('SIGSTOP');
    try {
      await rollwright.ends('complete', ROLLBACK);
    } finally {
      running.kill('SIGCONT');
    }
  });
  expect((await sleeper.finished).report.outcome).toBe('superseded');
  await writers.check(OLD_REDIS);
  expect(await selectorOf(cluster)).toEqual({ app: 'cache' });
}, 300_000);

// `npm run test:chaos` kills each side's pod at every moment. Otherwise only the worst two are tried.
const POD_KILLS: [string, Moment, string][] = IS_FULL
  ? ['cache-0', 'cache-1-0'].flatMap((pod) => [
      ...(['provisioned', 'replicated', 'prepared', ...IN_HANDOVER] as const).map((moment) => [pod, moment, 'switch']),
      ...(['prepared', ...IN_HANDOVER, 'tidied'] as const).map((moment) => [pod, moment, 'rollback']),
      [pod, 'tidied', 'commit'],
    ])
  : [
      ['cache-0', 'fenced', 'switch'],
      ['cache-1-0', 'routed', 'switch'],
    ];

for (const [pod, moment, verb] of POD_KILLS) {
  test(`no write is lost when ${pod} is killed once a ${verb} has ${moment}`, async ({
    cluster,
    rollwright,
    proxy,
  }) => {
    const { runTo, killPod, writers } = await sceneIn({ cluster, rollwright, proxy });
    if (verb !== 'switch') await rollwright.ends('complete', START);
    const running = await runTo(moment, verb === 'switch' ? START : `upgrade ${verb} cache`, () => killPod(pod));
    const { report } = await running.finished;
    // A restart may end the way back, and then green must serve on.
    const isRefused = verb === 'rollback' && report.outcome === 'invalid';
    expect(report.outcome, report.message).toBe(isRefused ? 'invalid' : 'complete');
    await writers.check(verb === 'rollback' && !isRefused ? OLD_REDIS : NEW_REDIS);
  }, 300_000);
}
