import type { Client } from '../client.js';
import type { KubeObject } from '../objects.js';
import type { Address } from '../resources.js';
import { WatchCache } from './watch-cache.js';

/** Watches one object, which may not exist, until `timeLeft` answers 0 or less. Else it gives the longest to wait. */
export async function awaitObject<T extends KubeObject>(
  client: Client,
  { name, ...collection }: Address,
  timeLeft: (object: T | undefined) => number,
): Promise<T | undefined> {
  const cache = new WatchCache(client);
  const fieldSelector = `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
  cache.add<T>({ ...collection, fieldSelector, trim: (object) => object, keysOf: () => [name] });
  try {
    await cache.load();
    for (;;) {
      cache.takeChanges();
      const [object] = cache.get<T>(name);
      const time = timeLeft(object);
      if (time <= 0) return object;
      await cache.nextChange(time, client.signal);
    }
  } finally {
    cache.close();
  }
}
