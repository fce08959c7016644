import { KEYS, NEW_IMAGE, OLD_IMAGE, startCache, tallyWrites } from './cache.js';
import { DemoFailure, type Stage } from './stage.js';

/** Upgrades a Redis that is being written to, and goes back. */
export async function showUpgrade(stage: Stage): Promise<void> {
  stage.say(`Now a Redis with ${KEYS.toLocaleString('en')} keys, and four clients that never stop writing.`);
  await startCache(stage);

  const show = async (words: string, image: string) => {
    const since = Date.now();
    await stage.rollwright(words);
    const { version, acknowledged, longestStall } = await tallyWrites(stage, since);
    if (`redis:${version}` !== image) throw new DemoFailure(`the Service leads to Redis ${version}, not to ${image}`);
    stage.say(
      `Redis ${version} serves. ${acknowledged} writes meanwhile, none lost; the longest took ${longestStall} ms.`,
    );
  };
  await show(`upgrade start statefulset/cache --driver redis --image ${NEW_IMAGE}`, NEW_IMAGE);
  await show('upgrade rollback cache', OLD_IMAGE);
}
