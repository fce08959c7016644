import { type Client, WatchError } from '../client.js';
import { hasCode } from '../errors.js';
import { backoff, isRetriable, retryAfter } from '../http/retry.js';
import type { KubeObject } from '../objects.js';
import type { Collection } from '../resources.js';

export interface InformerHooks<T> {
  /** Cuts an object down to the fields in use, before it is kept. */
  trim(object: T): T;
  onChange(before: T | undefined, after: T | undefined): void;
}

const SHORTEST_SOUND_WATCH = 1000;
/** After this a list takes over: it tells an outage from a way that only fails watches. */
const WATCH_RETRY_TIMEOUT = 1000;
const LONGEST_PAUSE = 30_000;

/** Keeps a copy of one collection, by a list and then a watch. */
export class Informer<T extends KubeObject> {
  #objects = new Map<string, T>();
  #resourceVersion = '';

  constructor(
    private readonly collection: Collection,
    private readonly hooks: InformerHooks<T>,
  ) {}

  /** Reads the collection afresh. No watch may be running. */
  async list(client: Client): Promise<void> {
    // What has not changed is not held twice while the other pages are read.
    const keep = (item: T) => {
      const known = this.#objects.get(uidOf(item));
      return known && known.metadata?.resourceVersion === item.metadata?.resourceVersion
        ? known
        : this.hooks.trim(item);
    };
    const { items, resourceVersion } = await client.list(this.collection, keep);
    client.signal.throwIfAborted();
    const present = new Set(items.map(uidOf));
    for (const uid of this.#objects.keys()) if (!present.has(uid)) this.#store(uid, undefined);
    for (const item of items) this.#store(uidOf(item), item);
    this.#resourceVersion = resourceVersion;
  }

  /** Follows the collection from its last list. It only ever rejects: when aborted, refused or out of retries. */
  async watch(client: Client): Promise<never> {
    for (let failures = 0; ; ) {
      const began = client.clock.monotonic();
      const mustList = await this.#watchOnce(client.with({ retryTimeout: WATCH_RETRY_TIMEOUT }));
      failures = client.clock.monotonic() - began < SHORTEST_SOUND_WATCH ? failures + 1 : 0;
      if (failures > 0) await client.clock.sleep(backoff(failures - 1), client.signal);
      // Where something in between cuts every watch at once, lists are the only news.
      if (mustList || failures > 2) await this.list(client);
    }
  }

  async #watchOnce(client: Client): Promise<boolean> {
    try {
      await client.watch<T>(this.collection, this.#resourceVersion, ({ type, object }) => {
        client.signal.throwIfAborted();
        this.#resourceVersion = object.metadata?.resourceVersion ?? this.#resourceVersion;
        if (type !== 'BOOKMARK') this.#store(uidOf(object), type === 'DELETED' ? undefined : this.hooks.trim(object));
      });
      return false;
    } catch (error) {
      if (!(error instanceof WatchError || hasCode(error, 401, 410) || isRetriable(error))) throw error;
      await client.clock.sleep(Math.min(retryAfter(error), LONGEST_PAUSE), client.signal);
      return true;
    }
  }

  #store(uid: string, after: T | undefined): void {
    const before = this.#objects.get(uid);
    if (before?.metadata?.resourceVersion === after?.metadata?.resourceVersion) return;
    if (after) this.#objects.set(uid, after);
    else this.#objects.delete(uid);
    this.hooks.onChange(before, after);
  }
}

function uidOf({ metadata }: KubeObject): string {
  return metadata?.uid ?? '';
}
