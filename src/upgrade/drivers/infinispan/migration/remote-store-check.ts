import { randomUUID } from 'node:crypto';
import { allDone } from '../../../../base/all-done.js';
import { EngineError } from '../../driver.js';
import { type Entry, RemoteCache } from '../connection/remote-cache.js';
import type { Cluster, Server } from '../connection/server.js';

// A failed request for a remote store leaves one that every pod reports, and that neither reads nor writes. Reading
// one of the user's keys would show that, but green would keep the value and miss blue's next write to it. So the proof
// reads keys of our own, which no listener is told of.

/** A pod uses its own remote store only for keys that it owns, and the server does not say who would own a new one. */
const KEYS_FOR_EACH_OTHER_POD = 12;
/** In case this process dies before it has removed them. */
const LIFESPAN = 30_000;

/** The pods of green that cannot read from blue through their remote store. */
export async function podsWithBrokenRemoteStore([blue]: Cluster, green: Cluster, cache: string): Promise<Server[]> {
  const open = async (server: Server) => (await RemoteCache.open(await server.hotRod(), cache)).withoutEvents();
  const [source, readers] = await Promise.all([open(blue), Promise.all(green.map(open))]);
  const keys = Array.from({ length: 1 + KEYS_FOR_EACH_OTHER_POD * (green.length - 1) }, () =>
    Buffer.from(`"rollwright-${randomUUID()}"`),
  );
  const entry: Entry = {
    value: Buffer.from('0'),
    version: Buffer.of(),
    expiresAt: LIFESPAN,
    maxIdleSeconds: undefined,
  };
  const found = async (side: RemoteCache) => (await allDone(keys.map((key) => side.get(key)))).map(Boolean);
  try {
    await allDone(keys.map((key) => source.put(key, entry, 0)));
    const seen = await allDone(readers.map(found));
    // A cache that is full may have evicted some.
    const kept = await found(source);
    if (!kept.includes(true))
      throw new EngineError(`the cache "${cache}" keeps no new entry, so its remote store cannot be tested`);
    return green.filter((_, pod) => kept.some((isKept, key) => isKept && !seen[pod]?.[key]));
  } finally {
    // Blue comes first, since its listeners would hear of a removal that came through the remote store.
    for (const side of [source, ...readers.slice(0, 1)]) await allDone(keys.map((key) => side.remove(key)));
  }
}
