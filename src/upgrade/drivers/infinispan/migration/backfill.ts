import { isUtf8 } from 'node:buffer';
import type { Clock } from '../../../../base/clock.js';
import { EngineError, type Pair, PermanentError } from '../../driver.js';
import { fingerprint, hasMaxIdle, type KeyedEntry, RemoteCache } from '../connection/remote-cache.js';
import type { Cluster } from '../connection/server.js';
import { primaryOwnerOf } from '../connection/topology.js';
import { type CopyState, hasRestarted, runIdOf, sideNotesOf } from '../notes.js';
import { clusterViewOf } from '../status.js';
import { cachesOn, createMissingCaches, entriesDone, sizeOf } from './definitions.js';
import { ALLOW_STALE_ENTRIES, allowsStaleEntries } from './read-through.js';
import { remoteStoresOf } from './remote-store.js';

// The server's own `sync-data` writes what it read a while before. That brings back a key which was removed meanwhile,
// and gives one that was written meanwhile its old lifespan. So each entry is read through green and written again there,
// on condition that it has not changed.

const BATCH = 500;
/** In milliseconds. In between, the reconciler can change its mind. */
export const SLICE_DURATION = 2000;

interface Batch {
  keys: KeyedEntry[];
  /** The pod of green that is their primary owner, where that is known. */
  owner: RemoteCache | undefined;
}

/** The copy of one cache, which lasts over many slices. */
interface Pass {
  cache: string;
  batches: AsyncGenerator<Batch, void>;
  source: RemoteCache;
  targets: RemoteCache[];
  isLinked: boolean;
  /** Whether a key may be read only through its primary owner. */
  needsOwner: boolean;
  copied: number;
  total: number | undefined;
}

/**
 * Writes an entry again as it is, and resolves to whether it did. A write by REST in between leaves the version as it was,
 * so it shows only in what was replaced, and is then put back.
 */
export async function rewriteEntry(
  target: Pick<RemoteCache, 'get' | 'replace'> | undefined,
  key: Buffer,
  now: () => number,
): Promise<boolean> {
  if (!target) return false;
  let seen = await target.get(key);
  for (let wanted = seen; seen && wanted; ) {
    const replaced = await target.replace(key, seen.version, wanted, now());
    if (!replaced) return false;
    if (fingerprint(replaced) === fingerprint(seen)) return true;
    const written: Buffer = wanted.value;
    [seen, wanted] = [await target.get(key), replaced];
    if (!seen?.value.equals(written)) return true;
  }
  return false;
}

/** Where a pod has lost its remote store, the key's primary owner may not see blue's entry, or may be alone in seeing it. */
async function merge({ source, targets }: Pass, key: Buffer, now: () => number): Promise<void> {
  for (const target of targets) if (await rewriteEntry(target, key, now)) return;
  const entry = await source.get(key);
  if (entry) await targets[0]?.putIfAbsent(key, entry, now());
}

/**
 * A backup owner that reads a key through just as a client removes it keeps the old value. So each key goes to its
 * primary owner, as it would from the Java client.
 */
async function* batchesOf(
  cache: string,
  source: RemoteCache,
  targets: RemoteCache[],
  green: Cluster,
): AsyncGenerator<Batch, void> {
  const primaries = targets[0]?.topology?.primaries ?? [];
  if (green.length < 2 || primaries.length === 0 || primaries.length !== source.topology?.primaries.length) {
    for await (const keys of source.scan(BATCH, 'keys')) yield { keys, owner: undefined };
    return;
  }
  for (const member of new Set(primaries)) {
    const segments = primaries.flatMap((primary, segment) => (primary === member ? segment : []));
    let owner: RemoteCache | undefined;
    for await (const keys of source.scan(BATCH, 'keys', segments)) {
      // The topology does not tell the pods apart, so the server is asked about a key. The first may have just been removed.
      for (const { key } of keys.filter(({ key }) => isUtf8(key)).slice(0, 10))
        owner ??= targets[await primaryOwnerOf(green, cache, key)];
      yield { keys, owner };
    }
  }
}

async function begin(blue: Cluster, green: Cluster, cache: string, pair: Pair): Promise<Pass> {
  // A pod that has restarted and not yet joined the others would show an empty cache.
  if (!(await clusterViewOf(blue)).isFormed)
    throw new EngineError(`the pods of statefulset/${pair.from.name} do not form one cluster`);
  const isLinked =
    !sideNotesOf(pair.to, pair).deadLinks?.includes(cache) &&
    (await remoteStoresOf(green, [cache])).get(cache)?.length === green.length;
  // Blue has not heard of every removal, and a key that was removed looks like one that was never copied.
  if (!isLinked && !allowsStaleEntries(pair.from))
    throw new PermanentError(
      `green has lost its remote store for the cache "${cache}", so copying the rest could bring back an entry that was removed since. To copy it all the same, annotate statefulset/${pair.from.name} with ${ALLOW_STALE_ENTRIES}=true`,
    );
  const source = await RemoteCache.open(await blue[0].hotRod(), cache);
  const targets = await Promise.all(green.map(async (server) => RemoteCache.open(await server.hotRod(), cache)));
  return {
    cache,
    batches: batchesOf(cache, source, targets, green),
    source,
    targets,
    isLinked,
    needsOwner: green.length > 1 && !allowsStaleEntries(pair.from),
    copied: 0,
    total: await sizeOf(blue[0], cache),
  };
}

/** One that green lacks has been deleted by a client, unless green has restarted. */
async function cachesToCopy([blue]: Cluster, [green]: Cluster, pair: Pair): Promise<string[]> {
  const linked = sideNotesOf(pair.to, pair).linked?.caches ?? [];
  if (linked.length > 0 && hasRestarted(pair.to, pair)) await createMissingCaches(blue, green);
  const [onBlue, onGreen] = await Promise.all([cachesOn(blue), cachesOn(green)]);
  return onBlue.filter((cache) => linked.includes(cache) && onGreen.includes(cache));
}

/** Copies blue's entries into green's read-through caches. One that was half done is begun again, which does no harm. */
export class Backfill {
  /** One in which the copy came across an entry with a max-idle. It sees every key, which a sample does not. */
  cacheWithMaxIdle: string | undefined;
  #pass: (Pass & { incarnation: string }) | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly now: () => number,
  ) {}

  /** After a restart green may have lost what it was given, so the copy starts over. */
  async slice(blue: Cluster, green: Cluster, pair: Pair): Promise<CopyState> {
    const { copy: state } = sideNotesOf(pair.to, pair);
    const incarnation = runIdOf(pair.to);
    const deadline = this.clock.monotonic() + SLICE_DURATION;
    const caches = await cachesToCopy(blue, green, pair);
    const first = state?.incarnation === incarnation ? (state.cache ?? '') : '';
    for (const [index, cache] of caches.entries()) {
      if (cache < first) continue;
      const open = this.#pass?.cache === cache && this.#pass.incarnation === incarnation ? this.#pass : undefined;
      // One that fails has skipped a batch, so it is not kept.
      this.#pass = undefined;
      const pass = open ?? (await begin(blue, green, cache, pair));
      if (await this.#advance(pass, deadline)) continue;
      this.#pass = { ...pass, incarnation };
      const progress = `cache "${cache}" (${index + 1} of ${caches.length}), ${entriesDone(pass.copied, pass.total)}`;
      return { incarnation, cache, progress };
    }
    return { incarnation, progress: 'all caches' };
  }

  /** True once the cache is done. */
  async #advance(pass: Pass, deadline: number): Promise<boolean> {
    const { targets, isLinked } = pass;
    do {
      const { value: batch } = await pass.batches.next();
      if (!batch) return true;
      const { keys, owner } = batch;
      if (keys.some(hasMaxIdle)) this.cacheWithMaxIdle ??= pass.cache;
      if (!owner && pass.needsOwner)
        throw new EngineError(
          `green does not say which pod owns a key of the cache "${pass.cache}", so copying it could bring back an entry that is being removed. To copy it all the same, annotate blue with ${ALLOW_STALE_ENTRIES}=true`,
        );
      await Promise.all(
        keys.map(({ key }, i) =>
          isLinked ? rewriteEntry(owner ?? targets[i % targets.length], key, this.now) : merge(pass, key, this.now),
        ),
      );
      pass.copied += keys.length;
    } while (this.clock.monotonic() < deadline);
    return false;
  }
}
