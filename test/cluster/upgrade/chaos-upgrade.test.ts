import assert from 'node:assert/strict';
import { UPGRADE } from '../../../verify/properties.js';
import { IS_FULL } from '../../support/deploy/sweeps.js';
import { test } from '../../support/fixture.js';
import { service } from '../../support/objects.js';
import { factsIn } from '../../support/upgrade/facts.js';
import { NEW_REDIS, OLD_REDIS, redisObjects, startWriters } from '../../support/upgrade/redis.js';
import { needsImages } from '../../support/upgrade/redis-upgrades.js';
import { KEEP_NAME, START } from '../../support/upgrade/scenes.js';
import { killAfterEachWrite, type Timing } from '../../support/upgrade/sweep.js';

needsImages(OLD_REDIS, NEW_REDIS);

// `npm run test:chaos` sweeps over four commands with both timings. Otherwise the sweep goes over one switch.
const TIMINGS: Timing[] = IS_FULL ? ['just before the next', 'with the reply lost'] : ['just before the next'];
const ROLLBACK = 'upgrade rollback cache';
/** What runs undisturbed first, and the commands that are swept. */
const STORIES: Record<string, { before: string[]; swept: string[] }> = IS_FULL
  ? {
      'an upgrade and its rollback': { before: [], swept: [START, ROLLBACK] },
      'a second upgrade and its commit': { before: [START, ROLLBACK], swept: [START, KEEP_NAME] },
    }
  : { 'a switch': { before: [`${START} --until prepared`], swept: ['upgrade switch cache'] } };

for (const [story, timing] of Object.keys(STORIES).flatMap((story) =>
  TIMINGS.map((timing) => [story, timing] as const),
)) {
  const { before, swept } = STORIES[story];
  test(`killed after each write, ${timing}, the model's properties hold through ${story}`, async ({
    cluster,
    rollwright,
    proxy,
    annotate,
  }) => {
    // With a second Service, some kills leave one moved and the other not.
    const second = service('cache-jobs', { selector: { app: 'cache' }, ports: [{ name: 'redis', port: 6379 }] });
    await cluster.settle(second, ...redisObjects());
    const prepare = async () => {
      for (const words of before) await rollwright.ends('complete', words);
    };
    const [writers] = await Promise.all([startWriters(cluster, { count: 2 }), prepare()]);
    const readFacts = factsIn(cluster, ['cache', 'cache-jobs'], ['w0', 'w1']);

    async function expectSafe(when: string, hasEndedComplete = false) {
      const facts = await readFacts(hasEndedComplete);
      for (const [property, holds] of Object.entries(UPGRADE.always))
        assert.ok(holds(facts), `"${property}" is broken ${when}: ${JSON.stringify(facts)}`);
      return facts;
    }

    for (const words of swept) {
      const { report, kills } = await killAfterEachWrite(
        { cluster, rollwright, proxy },
        words,
        timing,
        async (write) => {
          await expectSafe(`once "${words}" is killed after ${write}`);
        },
      );
      assert.equal(report.outcome, 'complete', report.message);
      for (const name of ['cache', 'cache-jobs']) {
        const isMove = (write: string) => write.startsWith(`PATCH services/${name} `) && write.includes('Fencing');
        assert.ok(kills.some(isMove), `no kill came after ${name} moved:\n${kills.join('\n')}`);
      }
      await expectSafe(`once "${words}" has ended`, true);
      const { writes } = await writers.check(words === ROLLBACK ? OLD_REDIS : NEW_REDIS);
      const facts = await expectSafe(`some writes after "${words}"`);
      assert.ok(UPGRADE.eventuallyAlways(facts), `"${words}" has not settled: ${JSON.stringify(facts)}`);
      await annotate(`${words.split(' ')[1]}: ${kills.length} kills, ${writes} writes acknowledged so far`);
    }
  }, 1_800_000);
}
