import { randomUUID } from 'node:crypto';
import { reasonOf } from '../../driver.js';
import { RemoteCache } from '../connection/remote-cache.js';
import { restPath } from '../connection/rest.js';
import type { Cluster, Server } from '../connection/server.js';
import { countsWrites, settingsOf } from '../preflight/caches.js';

// A cache's statistics count a write before it is acknowledged, so they can show that the cache need not be read again.
// Turning them on at run time has no effect until the server restarts.

/** A smaller cache is read in about the time that it takes to ask. */
export const LARGE_CACHE = 2000;

interface Statistics {
  stores: number;
  remove_hits: number;
  remove_misses: number;
}

/** For each pod, a text that changes with every write through it, except a `clear`. */
export function writeCountsOf(cluster: Cluster, cache: string): Promise<string[]> {
  return Promise.all(
    cluster.map(async ({ rest }) => {
      const counts = await rest.json<Statistics>(restPath`/caches/${cache}?action=stats`);
      return [counts.stores, counts.remove_hits, counts.remove_misses].join();
    }),
  );
}

/** The counts, if each pod is seen to count a removal of ours. */
export async function provenWriteCounts(cluster: Cluster, cache: string): Promise<string[] | undefined> {
  if (!countsWrites(await settingsOf(cluster, cache))) return undefined;
  const before = await writeCountsOf(cluster, cache);
  const removeNothing = async (server: Server) =>
    (await RemoteCache.open(await server.hotRod(), cache)).withoutEvents().remove(absentKey());
  await Promise.all(cluster.map(removeNothing)).catch(reasonOf);
  const after = await writeCountsOf(cluster, cache);
  return after.every((counts, pod) => counts !== before[pod]) ? after : undefined;
}

/** A string as Protobuf wraps it, which any other encoding takes as mere bytes. */
function absentKey(): Buffer {
  const text = Buffer.from(`rollwright-${randomUUID()}`);
  return Buffer.concat([Buffer.of(0x4a, text.length), text]);
}
