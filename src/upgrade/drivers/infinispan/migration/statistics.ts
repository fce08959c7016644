import { randomUUID } from 'node:crypto';
import { reasonOf } from '../../driver.js';
import { delay } from '../../timing.js';
import { RemoteCache } from '../connection/remote-cache.js';
import { restPath } from '../connection/rest.js';
import type { Cluster, Server } from '../connection/server.js';
import { flattenConfiguration } from '../preflight/caches.js';
import { cachesOn, configurationOf } from './definitions.js';

// A cache's statistics count a write before it is acknowledged, so they can show that the cache need not be read again.

/** A smaller cache is read in about the time that it takes to ask. */
export const LARGE_CACHE = 2000;
/** A write that began before the statistics were enabled is not counted. */
const WRITES_IN_FLIGHT = 1000;

interface Statistics {
  stores: number;
  remove_hits: number;
  remove_misses: number;
}

const settingsOf = async (server: Server, cache: string) => flattenConfiguration(await configurationOf(server, cache));
const isEnabledIn = (settings: string[]) => settings.some((one) => /^\.[\w-]+\.statistics=true$/.test(one));

/** For each pod, a text that changes with every write through it, except a `clear`. */
export function writeCountsOf(cluster: Cluster, cache: string): Promise<string[]> {
  return Promise.all(
    cluster.map(async ({ rest }) => {
      const counts = await rest.json<Statistics>(restPath`/caches/${cache}?action=stats`);
      return [counts.stores, counts.remove_hits, counts.remove_misses].join();
    }),
  );
}

/** The counts, if each pod is seen to count a removal of ours. A transaction counts its writes before it makes them. */
export async function provenWriteCounts(cluster: Cluster, cache: string): Promise<string[] | undefined> {
  const settings = await settingsOf(cluster[0], cache);
  if (!isEnabledIn(settings) || settings.some((one) => /\.transaction\.mode=(?!NONE)/.test(one))) return undefined;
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

/**
 * Those of the caches whose statistics are off, and safe to turn on. The server would store its own copy of a cache that
 * a configuration file declares, and refuse to start once that file has changed.
 */
export async function cachesToCount([server]: Cluster, caches: readonly string[]): Promise<string[]> {
  const config = server.config();
  const [files, commandLine] = await Promise.all([config.files(), config.commandLine()]);
  const named = [...commandLine.join(' ').matchAll(/(?:^| )(?:-c|--server-config)[ =](\S+)/g)];
  const isMounted = (name = '') => [...files.keys()].some((path) => path === name || path.endsWith(`/${name}`));
  if (!named.every(([, name]) => isMounted(name))) return [];
  const declaring = [...files.values()].filter((text) => /(distributed|replicated|local)-?cache|caches/i.test(text));
  const unmentioned = caches.filter((cache) => !declaring.some((text) => text.includes(cache)));
  const areEnabled = await Promise.all(unmentioned.map(async (cache) => isEnabledIn(await settingsOf(server, cache))));
  return unmentioned.filter((_, i) => !areEnabled[i]);
}

export async function setStatistics([server]: Cluster, caches: readonly string[], isEnabled: boolean): Promise<void> {
  const change = `attribute-name=statistics&attribute-value=${isEnabled}`;
  let hasChanged = false;
  for (const cache of (await cachesOn(server)).filter((name) => caches.includes(name))) {
    if (isEnabledIn(await settingsOf(server, cache)) === isEnabled) continue;
    await server.rest.send('POST', `${restPath`/caches/${cache}`}?action=set-mutable-attribute&${change}`);
    hasChanged = true;
  }
  if (hasChanged && isEnabled) await delay(server.clock, WRITES_IN_FLIGHT);
}
