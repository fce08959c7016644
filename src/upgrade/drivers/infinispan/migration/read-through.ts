import { SECOND } from '../../../../base/duration.js';
import { enumerate } from '../../../../base/wording.js';
import { LONGEST_PAUSE } from '../../../resource/upgrade.js';
import { isText, type Pair, type Side } from '../../driver.js';
import { hasMaxIdle, RemoteCache } from '../connection/remote-cache.js';
import type { Cluster, Server } from '../connection/server.js';
import { advertisesPods, primaryOwnerOf } from '../connection/topology.js';
import { clientsOf, doClientsFollow, hostsThatSkipPods } from '../fence/clients.js';
import { type FenceSetup, fenceSetupOf } from '../notes.js';
import { firstEntries, sizeOf } from './definitions.js';

// Which caches get a remote store. Mirroring is exact with any client, but takes time in the pause. A remote store takes
// none, but is exact only with Hot Rod clients that go to a key's primary owner.

export const ALLOW_STALE_ENTRIES = 'rollwright.dev/allow-stale-entries';

/** What a pass reads in a millisecond, with room to spare. */
const RATE = { entries: 20, bytes: 10_000 };
const SAMPLED_FOR_MAX_IDLE = 100_000;
/** A cache may grow between a refusal and the next try. */
const GROWTH = 1.2;

export interface ReadThroughContext {
  blue: Side;
  /** None in the preflight. */
  green: Side | undefined;
  greenPods: number;
  setup: FenceSetup;
  maxPause: number;
}

export function readThroughContextOf(pair: Pair): ReadThroughContext {
  const { from: blue, to: green, maxPause } = pair;
  return { blue, green, greenPods: green.pods.length, setup: fenceSetupOf(pair), maxPause };
}

export function allowsStaleEntries({ statefulSet }: Side): boolean {
  return statefulSet.metadata?.annotations?.[ALLOW_STALE_ENTRIES] === 'true';
}

/** In milliseconds, what mirroring it would add to the pause. */
async function passTimeOf(server: Server, cache: string): Promise<number> {
  const [entries, size = Number.POSITIVE_INFINITY] = await Promise.all([
    firstEntries(server, cache),
    sizeOf(server, cache),
  ]);
  if (entries.length === 0) return 0;
  const bytes = entries.reduce((sum, { key, value }) => sum + key.length + value.length, 0);
  return size * Math.max(1 / RATE.entries, bytes / entries.length / RATE.bytes);
}

/** Of the caches that can have a remote store, the smallest are mirrored for as long as they fit in the pause. */
export function tooLargeToMirror(passTimes: ReadonlyMap<string, number>, maxPause: number): string[] {
  let pause = 0;
  const smallestFirst = [...passTimes].sort(([, a], [, b]) => a - b);
  return smallestFirst
    .flatMap(([cache, time]) => {
      pause += time;
      return pause > maxPause ? cache : [];
    })
    .sort();
}

/** An entry with a max-idle expires on blue while reads keep it alive on green, and is then missing after a rollback. */
export async function cachesWithMaxIdle(blue: Server, caches: readonly string[]): Promise<string[]> {
  const sample = async (name: string) => {
    let count = 0;
    for await (const entries of (await RemoteCache.open(await blue.hotRod(), name)).scan(1000, 'keys')) {
      if (entries.some(hasMaxIdle)) return true;
      count += entries.length;
      if (count >= SAMPLED_FOR_MAX_IDLE) break;
    }
    return false;
  };
  const found = await Promise.all(caches.map(sample));
  return caches.filter((_, i) => found[i]);
}

export async function chooseReadThrough(
  blue: Server,
  linkable: readonly string[],
  maxPause: number,
): Promise<string[]> {
  const passTimes = await Promise.all(linkable.map(async (cache) => [cache, await passTimeOf(blue, cache)] as const));
  const large = tooLargeToMirror(new Map(passTimes), maxPause);
  const idling = await cachesWithMaxIdle(blue, large);
  return large.filter((cache) => !idling.includes(cache));
}

/** It is too late to refuse the second upgrade of a commit, so there a hazard costs a longer pause. */
export async function readThroughCachesFor(blue: Cluster, linkable: readonly string[], pair: Pair): Promise<string[]> {
  const caches = await chooseReadThrough(blue[0], linkable, pair.maxPause);
  return pair.isRenaming && (await readThroughErrors(blue, caches, readThroughContextOf(pair))).length > 0
    ? []
    : caches;
}

async function namesOwners(cluster: Cluster, cache: string): Promise<boolean> {
  const entries = await firstEntries(cluster[0], cache);
  for (const { key } of entries.slice(0, 10)) if ((await primaryOwnerOf(cluster, cache, key)) >= 0) return true;
  return entries.length === 0;
}

async function routingHazardOf(cluster: Cluster, blue: Side, green: Side | undefined): Promise<string | undefined> {
  if (doClientsFollow(blue) || !(await advertisesPods(cluster)))
    return 'Hot Rod clients do not go to the pod that owns a key';
  const hosts = await hostsThatSkipPods(cluster, green);
  return hosts.length > 0
    ? `the Hot Rod clients at ${enumerate(hosts, 5)} are connected to only some pods, as with client_intelligence=BASIC`
    : undefined;
}

/**
 * A backup owner that reads a key through just as a client removes it keeps the old value. And a put by REST keeps the
 * entry's version, so the copy can overwrite it.
 */
async function hazardsOf(
  cluster: Cluster,
  caches: readonly string[],
  { blue, green, greenPods, setup }: ReadThroughContext,
): Promise<string[]> {
  const hosts = (await clientsOf(cluster, green))
    .filter(({ protocol, isProbe, port }) => protocol === 'REST' && !isProbe && !setup.unfencedPorts.includes(port))
    .map(({ host }) => host);
  const hasBackups = greenPods > 1;
  const isRouted = async () => (await Promise.all(caches.map((cache) => namesOwners(cluster, cache)))).every(Boolean);
  return [
    hosts.length > 0 && `the clients at ${enumerate([...new Set(hosts)], 5)} use REST`,
    hasBackups && (await routingHazardOf(cluster, blue, green)),
    hasBackups && !(await isRouted()) && 'the server names the owner of a key only if that is plain text',
  ].filter(isText);
}

/** Why these caches must not be read through. */
export async function readThroughErrors(
  cluster: Cluster,
  caches: readonly string[],
  context: ReadThroughContext,
): Promise<string[]> {
  const { blue, maxPause } = context;
  if (caches.length === 0 || allowsStaleEntries(blue)) return [];
  const hazards = await hazardsOf(cluster, caches, context);
  if (hazards.length === 0) return [];
  const times = await Promise.all(caches.map((cache) => passTimeOf(cluster[0], cache)));
  const needed = SECOND * Math.ceil(times.reduce((sum, time) => sum + GROWTH * time, maxPause) / SECOND);
  const cures = [
    needed <= LONGEST_PAUSE && `copy them in the pause by starting with --max-pause ${needed / SECOND}s`,
    `accept that with the annotation ${ALLOW_STALE_ENTRIES}=true on statefulset/${blue.name}`,
  ].filter(isText);
  const names = enumerate(
    caches.map((cache) => `"${cache}"`),
    5,
  );
  return [
    `the entries of ${names} would be copied after the switch, which could bring an old value back, since ${hazards.join(', and ')}; ${cures.join(', or ')}`,
  ];
}
