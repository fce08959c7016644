import { createHash } from 'node:crypto';
import { allDone } from '../../../../base/all-done.js';
import type { Clock } from '../../../../base/clock.js';
import { EngineError } from '../../driver.js';
import type { HotRodConnection } from '../connection/hotrod.js';
import { type Entry, hasMaxIdle, RemoteCache } from '../connection/remote-cache.js';
import { restPath } from '../connection/rest.js';
import type { Cluster } from '../connection/server.js';
import { fenceStateOf } from '../fence/ip-filter.js';
import type { FenceSetup } from '../notes.js';
import { cacheErrors, encodingsDiffer, protocolCacheErrors, settingsOf } from '../preflight/caches.js';
import { cachesOn, copySchemas, createMissingCaches, entriesDone, sizeOf } from './definitions.js';
import { LARGE_CACHE, provenWriteCounts, writeCountsOf } from './statistics.js';

// A cache without a remote store is copied before the switch, to a side that is fenced. What has changed is found by
// reading it all again, unless its statistics show no write. A client listener would find it sooner, but the server makes
// its clients' writes wait for one that has stopped reading.

const BATCH = 1000;
const DIGEST_BYTES = 16;

/** For each key on the target, as Latin-1, the state of the entry that it was given. Empty where that is not certain. */
type TargetEntries = Map<string, string>;

const digestOf = ({ value }: Entry) => createHash('sha256').update(value).digest().toString('latin1', 0, DIGEST_BYTES);

/** What a write can change. */
const writtenStateOf = (entry: Entry) => `${digestOf(entry)}${entry.expiresAt ?? ''},${entry.maxIdleSeconds ?? ''};`;

/** A read keeps an entry with a max-idle alive on the source alone, so the target must be given it again. */
const stateOf = (entry: Entry) => writtenStateOf(entry) + (entry.lastUsed ?? '');

/** Such an entry may be gone from the source although no one removed it. */
const canExpire = (state: string) => state.slice(DIGEST_BYTES) !== ',;';

/** How a large cache stood when its last pass began. */
interface Checkpoint {
  writeCounts: string[];
  /** A key that is gone if the cache has been cleared. */
  key: Buffer;
}

/** Makes one side's unlinked caches the same as the other's, in passes. One over a fenced source is exact. */
export class Mirror {
  /** What it is at, in words. None once a pass has ended. */
  backlog: string | undefined = 'the caches';
  bytes = 0;
  readonly #targetEntries = new Map<string, TargetEntries>();
  readonly #checkpoints = new Map<string, Checkpoint>();
  #pass: AsyncGenerator<string, void> | undefined;
  #isLast = false;

  constructor(
    private readonly from: Cluster,
    private readonly to: Cluster,
    private readonly linked: readonly string[],
    private readonly setup: FenceSetup,
    private readonly clock: Clock,
    private readonly now: () => number,
  ) {}

  /** Goes on with the pass under way, or begins one. */
  async advance(milliseconds: number): Promise<void> {
    const deadline = this.clock.monotonic() + milliseconds;
    const open = this.#pass;
    this.#pass = undefined;
    const pass = open ?? this.#newPass();
    for (let turn = await pass.next(); !turn.done; turn = await pass.next()) {
      if (this.clock.monotonic() < deadline) continue;
      [this.#pass, this.backlog] = [pass, turn.value];
      return;
    }
    this.backlog = undefined;
  }

  /** A whole pass, from its start. */
  async catchUp(which: 'last' | 'rehearsal'): Promise<void> {
    this.#isLast = which === 'last';
    this.#pass = undefined;
    await this.advance(Number.POSITIVE_INFINITY);
  }

  /** Once the target serves: gives it what was written to the source after the last pass, unless it has a newer write. */
  async copyLateWrites(): Promise<void> {
    const [from, to] = await Promise.all([this.from[0].hotRod(), this.to[0].hotRod()]);
    for (const [cache, targetEntries] of this.#targetEntries) {
      const [source, target] = await Promise.all([RemoteCache.open(from, cache), RemoteCache.open(to, cache)]);
      if (await this.#isUnchanged(cache, source)) continue;
      const copyEntry = async (key: Buffer, entry: Entry | undefined) => {
        const given = targetEntries.get(key.toString('latin1'));
        if (entry && given?.startsWith(writtenStateOf(entry))) return;
        if (given === undefined) return entry && target.putIfAbsent(key, entry, this.now());
        const current = await target.get(key);
        if (!current || !given.startsWith(digestOf(current))) return;
        return entry
          ? target.replace(key, current.version, entry, this.now())
          : target.removeIfUnmodified(key, current.version);
      };
      const unseen = new Set([...targetEntries].flatMap(([name, state]) => (canExpire(state) ? [] : name)));
      for await (const entries of source.scan(BATCH)) {
        for (const { key } of entries) unseen.delete(key.toString('latin1'));
        await allDone(entries.map((entry) => copyEntry(entry.key, entry)));
      }
      for (const key of [...unseen].map((name) => Buffer.from(name, 'latin1')))
        await copyEntry(key, await source.get(key));
    }
  }

  async *#newPass(): AsyncGenerator<string, void> {
    const [[from], [to]] = [this.from, this.to];
    const connections = await Promise.all([from.hotRod(), to.hotRod()]);
    // Opening a side ends the connections to it. So a former holder of the Lease cannot write to one that serves.
    if ((await fenceStateOf(this.to, this.setup)) !== 'up') throw new EngineError(`${to.where} is no longer fenced`);
    await copySchemas(from, to);
    await createMissingCaches(from, to);
    const [wanted, present] = await Promise.all([cachesOn(from), cachesOn(to)]);
    const [refusal] = await protocolCacheErrors(this.from, wanted);
    if (refusal) throw new EngineError(refusal);
    const caches = present.filter((cache) => !this.linked.includes(cache));
    for (const [index, cache] of caches.entries()) {
      if (wanted.includes(cache)) {
        if (!this.#isLast) await this.#matchEncoding(cache);
        const total = this.#targetEntries.has(cache) ? undefined : await sizeOf(from, cache);
        for await (const count of this.#syncCache(cache, ...connections))
          yield `cache "${cache}" (${index + 1} of ${caches.length}), ${entriesDone(count, total)}`;
      } else if (cacheErrors(await settingsOf(this.to, cache), 1).length === 0) {
        // The source has dropped it. One that only the target declares may have a store that is not ours to clear.
        this.#forget(cache);
        await to.rest.send('POST', restPath`/caches/${cache}?action=clear`);
      }
    }
  }

  #forget(cache: string): void {
    this.#targetEntries.delete(cache);
    this.#checkpoints.delete(cache);
  }

  /** Entries are copied as bytes, and a client may have deleted the cache and made it again with another encoding. */
  async #matchEncoding(cache: string): Promise<void> {
    if (!encodingsDiffer(await settingsOf(this.from, cache), await settingsOf(this.to, cache))) return;
    this.#forget(cache);
    await this.to[0].rest.send('DELETE', restPath`/caches/${cache}`);
    await createMissingCaches(this.from[0], this.to[0]);
  }

  async #isUnchanged(cache: string, source: RemoteCache): Promise<boolean> {
    const checkpoint = this.#checkpoints.get(cache);
    if (!checkpoint) return false;
    const [counts, entry] = await Promise.all([writeCountsOf(this.from, cache), source.get(checkpoint.key)]);
    return entry !== undefined && counts.join(' ') === checkpoint.writeCounts.join(' ');
  }

  /** Yields the number of entries done. */
  async *#syncCache(cache: string, from: HotRodConnection, to: HotRodConnection): AsyncGenerator<number, void> {
    const [source, target] = await Promise.all([RemoteCache.open(from, cache), RemoteCache.open(to, cache)]);
    if (await this.#isUnchanged(cache, source)) return;
    this.#checkpoints.delete(cache);
    const targetEntries: TargetEntries = this.#targetEntries.get(cache) ?? new Map();
    if (!this.#targetEntries.has(cache)) {
      for await (const entries of target.scan(BATCH)) {
        for (const entry of entries) targetEntries.set(entry.key.toString('latin1'), stateOf(entry));
        yield 0;
      }
      this.#targetEntries.set(cache, targetEntries);
    }
    const copyEntry = async (key: Buffer, entry: Entry | undefined) => {
      const [name, print] = [key.toString('latin1'), entry && stateOf(entry)];
      if (targetEntries.get(name) === print) return;
      targetEntries.set(name, '');
      await (entry ? target.put(key, entry, this.now()) : target.remove(key));
      if (print) targetEntries.set(name, print);
      else targetEntries.delete(name);
      this.bytes += key.length + (entry?.value.length ?? 0);
    };

    // Asking would lengthen the pause, and no pass comes after the one in it.
    const mayCheckpoint = !this.#isLast && targetEntries.size >= LARGE_CACHE;
    const writeCounts = mayCheckpoint ? await provenWriteCounts(this.from, cache) : undefined;
    const unseen = new Set(targetEntries.keys());
    let count = 0;
    let lastKey: Buffer | undefined;
    let foundMaxIdle = false;
    for await (const entries of source.scan(BATCH)) {
      for (const { key } of entries) unseen.delete(key.toString('latin1'));
      lastKey = entries.at(-1)?.key;
      foundMaxIdle ||= entries.some(hasMaxIdle);
      await allDone(entries.map((entry) => copyEntry(entry.key, entry)));
      count += entries.length;
      yield count;
    }
    // A scan may pass over an entry that is being written, so each is asked for before it is removed.
    const keys = [...unseen].map((name) => Buffer.from(name, 'latin1'));
    for (let first = 0; first < keys.length; first += BATCH) {
      await allDone(keys.slice(first, first + BATCH).map(async (key) => copyEntry(key, await source.get(key))));
      yield count;
    }
    if (writeCounts && lastKey && !foundMaxIdle) this.#checkpoints.set(cache, { writeCounts, key: lastKey });
  }
}
