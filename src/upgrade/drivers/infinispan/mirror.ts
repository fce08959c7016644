import { allDone } from '../../../deploy/order.js';
import { EngineError } from '../driver.js';
import { cachesOn, createMissingCaches, sizeOf } from './definitions.js';
import { fenceOn } from './fence.js';
import type { HotRod } from './hotrod.js';
import type { Setup } from './notes.js';
import { RemoteCache } from './remote-cache.js';
import { path } from './rest.js';
import type { Cluster } from './servers.js';

// A remote store fails every put to a Protobuf cache, so a cache that cannot be linked is copied before the switch, to a
// side that is fenced. What has changed is found by the entries' versions. A client listener would find it sooner, but
// the server makes its clients' writes wait for one that has stopped reading.

const BATCH = 500;
const SCAN_BATCH = 5000;
/** The version of an entry that has none, and of one that the target had before. */
const UNKNOWN = '\0'.repeat(8);

/** For each key on the target, the version that its entry had on the source. Both are bytes, as Latin-1. */
type Held = Map<string, string>;

function* batches<T>(items: readonly T[]): Generator<T[]> {
  for (let i = 0; i < items.length; i += BATCH) yield items.slice(i, i + BATCH);
}

/** Makes one side's unlinked caches the same as the other's, in passes. One over a fenced source is exact. */
export class Mirror {
  /** What it is at, in words. None once a pass has ended. */
  backlog: string | undefined = 'the caches';
  bytes = 0;
  readonly #held = new Map<string, Held>();
  #pass: AsyncGenerator<string, void> | undefined;

  constructor(
    private readonly from: Cluster,
    private readonly to: Cluster,
    private readonly linked: readonly string[],
    private readonly setup: Setup,
    private readonly now: () => number,
  ) {}

  /** Goes on with the pass under way, or begins one. */
  async advance(milliseconds: number): Promise<void> {
    const deadline = performance.now() + milliseconds;
    const open = this.#pass;
    this.#pass = undefined;
    const pass = open ?? this.#newPass();
    for (let turn = await pass.next(); !turn.done; turn = await pass.next()) {
      if (performance.now() < deadline) continue;
      [this.#pass, this.backlog] = [pass, turn.value];
      return;
    }
    this.backlog = undefined;
  }

  /** A whole pass, from its start. */
  async catchUp(): Promise<void> {
    this.#pass = undefined;
    await this.advance(Number.POSITIVE_INFINITY);
  }

  async *#newPass(): AsyncGenerator<string, void> {
    const [[from], [to]] = [this.from, this.to];
    const connections = await Promise.all([from.hotRod(), to.hotRod()]);
    // Opening a side ends the connections to it. So a former holder of the Lease cannot write to one that serves.
    if ((await fenceOn(this.to, this.setup)) !== 'up') throw new EngineError(`${to.where} is no longer fenced`);
    await createMissingCaches(from, to);
    const [wanted, present] = await Promise.all([cachesOn(from), cachesOn(to)]);
    const caches = present.filter((cache) => !this.linked.includes(cache));
    for (const [index, cache] of caches.entries()) {
      if (wanted.includes(cache)) {
        const total = this.#held.has(cache) ? '' : await sizeOf(from, cache);
        for await (const count of this.#level(cache, ...connections))
          yield `cache "${cache}" (${index + 1} of ${caches.length}), ${count}${total} entries`;
      } else {
        this.#held.delete(cache);
        await to.rest.send('POST', path`/caches/${cache}?action=clear`);
      }
    }
  }

  /** Yields the number of entries done. */
  async *#level(cache: string, from: HotRod, to: HotRod): AsyncGenerator<number, void> {
    const [source, target] = await Promise.all([RemoteCache.open(from, cache), RemoteCache.open(to, cache)]);
    const held: Held = this.#held.get(cache) ?? new Map();
    if (!this.#held.has(cache)) {
      for await (const entries of target.scan(SCAN_BATCH)) {
        for (const { key } of entries) held.set(key.toString('latin1'), UNKNOWN);
        yield 0;
      }
      this.#held.set(cache, held);
    }
    const carry = async (name: string) => {
      const key = Buffer.from(name, 'latin1');
      // A write that fails may have happened.
      held.set(name, UNKNOWN);
      const entry = await source.get(key);
      await (entry ? target.put(key, entry, this.now()) : target.remove(key));
      if (entry) held.set(name, entry.version.toString('latin1'));
      else held.delete(name);
      this.bytes += key.length + (entry?.value.length ?? 0);
    };

    const unseen = new Set(held.keys());
    let count = 0;
    for await (const entries of source.scan(SCAN_BATCH)) {
      for (const batch of batches(entries)) {
        const changed = batch.flatMap(({ key, version }) => {
          const [name, now] = [key.toString('latin1'), version.toString('latin1')];
          unseen.delete(name);
          return now !== UNKNOWN && held.get(name) === now ? [] : name;
        });
        await allDone(changed.map(carry));
        count += batch.length;
        yield count;
      }
    }
    for (const batch of batches([...unseen])) {
      await allDone(batch.map(carry));
      yield count;
    }
  }
}
