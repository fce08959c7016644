import type { Clock } from '../../../../base/clock.js';
import { fingerprint, type KeyedEntry, RemoteCache } from '../connection/remote-cache.js';
import type { Cluster } from '../connection/server.js';
import type { CopyState } from '../notes.js';
import { cachesOn, createMissingCaches, sizeOf } from './definitions.js';
import { remoteStoresOf } from './remote-store.js';

// The server's own `sync-data` writes what it read a while before. That brings back a key which was removed meanwhile,
// and gives one that was written meanwhile its old lifespan. So each entry is read through green and written again there,
// on condition that it has not changed.

const BATCH = 500;
/** In milliseconds. In between, the reconciler can change its mind. */
export const SLICE_DURATION = 2000;

/** The copy of one cache, which lasts over many slices. */
interface Pass {
  cache: string;
  keys: AsyncGenerator<KeyedEntry[], void>;
  source: RemoteCache;
  targets: RemoteCache[];
  isLinked: boolean;
  copied: number;
  total: string;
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

async function begin([blue]: Cluster, green: Cluster, cache: string, hasBrokenStore: boolean): Promise<Pass> {
  await createMissingCaches(blue, green[0]);
  const source = await RemoteCache.open(await blue.hotRod(), cache);
  const targets = await Promise.all(green.map(async (server) => RemoteCache.open(await server.hotRod(), cache)));
  const isLinked = !hasBrokenStore && (await remoteStoresOf(green, [cache])).get(cache)?.length === green.length;
  return {
    cache,
    keys: source.scan(BATCH, 'keys'),
    source,
    targets,
    isLinked,
    copied: 0,
    total: await sizeOf(blue, cache),
  };
}

/** Copies blue's entries into green's read-through caches. One that was half done is begun again, which does no harm. */
export class Backfill {
  #pass: (Pass & { incarnation: string }) | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly now: () => number,
  ) {}

  /** `incarnation` is green's run id. After a restart it may have lost what it was given, so the copy starts over. */
  async slice(
    blue: Cluster,
    green: Cluster,
    linked: readonly string[],
    deadLinks: readonly string[],
    incarnation: string,
    state: CopyState | undefined,
  ): Promise<CopyState> {
    const deadline = this.clock.monotonic() + SLICE_DURATION;
    const caches = (await cachesOn(blue[0])).filter((cache) => linked.includes(cache));
    const first = state?.incarnation === incarnation ? (state.cache ?? '') : '';
    for (const [index, cache] of caches.entries()) {
      if (cache < first) continue;
      const open = this.#pass?.cache === cache && this.#pass.incarnation === incarnation ? this.#pass : undefined;
      // One that fails has skipped a batch, so it is not kept.
      this.#pass = undefined;
      const pass = open ?? (await begin(blue, green, cache, deadLinks.includes(cache)));
      if (await this.#advance(pass, deadline)) continue;
      this.#pass = { ...pass, incarnation };
      const progress = `cache "${cache}" (${index + 1} of ${caches.length}), ${pass.copied}${pass.total} entries`;
      return { incarnation, cache, progress };
    }
    return { incarnation, progress: 'all caches' };
  }

  /** True once the cache is done. */
  async #advance(pass: Pass, deadline: number): Promise<boolean> {
    const { targets, isLinked } = pass;
    do {
      const { value: keys } = await pass.keys.next();
      if (!keys) return true;
      await Promise.all(
        keys.map(({ key }, i) =>
          isLinked ? rewriteEntry(targets[i % targets.length], key, this.now) : merge(pass, key, this.now),
        ),
      );
      pass.copied += keys.length;
    } while (this.clock.monotonic() < deadline);
    return false;
  }
}
