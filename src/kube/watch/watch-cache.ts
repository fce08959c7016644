import { withChildSignal } from '../../base/abort.js';
import type { Client } from '../client.js';
import type { ApiError } from '../errors.js';
import { hasCode } from '../errors.js';
import { isRetriable } from '../http/retry.js';
import { groupKind } from '../identity.js';
import type { KubeObject } from '../objects.js';
import type { Collection } from '../resources.js';
import { Informer } from './informer.js';

/** When a collection is done without: `if-allowed` where the user may not read it, and `if-served` in an outage too. */
export type WatchRequirement = 'always' | 'if-allowed' | 'if-served';

export interface Source<T> extends Collection {
  trim(object: T): T;
  /** The keys under which an object is found. */
  keysOf(object: T): string[];
  /** Default: `always`. */
  need?: WatchRequirement;
  /** Keeps it apart from another copy of the same collection. */
  purpose?: string;
  /** With this it is done without where it is forbidden or not served. Gives a key that then counts as changed. */
  onRefused?(error: ApiError): string;
}

interface Entry {
  informer: Pick<Informer<KubeObject>, 'list' | 'watch'>;
  need: WatchRequirement;
  onRefused: Source<KubeObject>['onRefused'];
  isListed: boolean;
  watch?: AbortController | undefined;
}

/** How long a collection that may be done without can hold up the others. Its watch goes on trying. */
const OPTIONAL_LIST_TIMEOUT = 1000;

/** Copies of some collections under one index. It tells which keys have changed, so that only those are looked at again. */
export class WatchCache {
  readonly #entries = new Map<string, Entry>();
  readonly #index = new Map<string, Set<KubeObject>>();
  #changed = new Set<string>();
  #failure: { error: unknown } | undefined;
  #wake: (() => void) | undefined;

  constructor(private readonly client: Client) {}

  /** Adds a collection, unless it is there. It is read by the next `load`. */
  add<T extends KubeObject>(source: Source<T>): void {
    const id = [
      source.purpose,
      groupKind(source.resource),
      source.namespace,
      source.labelSelector,
      source.fieldSelector,
    ].join('\n');
    if (this.#entries.has(id)) return;
    const onChange = (before: T | undefined, after: T | undefined) => {
      if (before) for (const key of source.keysOf(before)) this.#touch(key).delete(before);
      if (after) for (const key of source.keysOf(after)) this.#touch(key).add(after);
    };
    const informer = new Informer(source, { trim: source.trim, onChange });
    this.#entries.set(id, { informer, need: source.need ?? 'always', onRefused: source.onRefused, isListed: false });
  }

  get<T extends KubeObject>(key: string): T[] {
    return [...(this.#index.get(key) ?? [])] as T[];
  }

  get isLoaded(): boolean {
    return [...this.#entries.values()].every(({ isListed }) => isListed);
  }

  /** Lists the collections that have not been listed yet. */
  async load(client = this.client): Promise<void> {
    const unlisted = [...this.#entries.values()].filter(({ isListed }) => !isListed);
    await withChildSignal(client.signal, async (lists) => {
      const read = async (entry: Entry) => {
        const haste = entry.need === 'if-served' && { giveUpAt: client.clock.monotonic() + OPTIONAL_LIST_TIMEOUT };
        await entry.informer.list(client.with({ signal: lists.signal, ...haste })).catch((error: unknown) => {
          if (!this.#isDispensable(entry, error)) throw error;
        });
        entry.isListed = true;
      };
      await Promise.all(unlisted.map(read)).finally(() => lists.abort());
    });
  }

  /** Lists everything again. A watch may have gone silent, so nothing else proves that the copies are current. */
  refresh(client = this.client): Promise<void> {
    this.close();
    for (const entry of this.#entries.values()) entry.isListed = false;
    return this.load(client);
  }

  takeChanges(): ReadonlySet<string> {
    const changed = this.#changed;
    this.#changed = new Set();
    for (const key of changed) if (this.#index.get(key)?.size === 0) this.#index.delete(key);
    return changed;
  }

  /** Watches until something has changed, or for some time at most. */
  async nextChange(milliseconds: number, signal: AbortSignal): Promise<void> {
    for (const entry of this.#entries.values()) if (entry.isListed) entry.watch ??= this.#watch(entry);
    if (this.#changed.size === 0 && !this.#failure && !signal.aborted) {
      const wake = () => this.#wake?.();
      const cancel = this.client.clock.after(milliseconds, wake);
      signal.addEventListener('abort', wake);
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
      cancel();
      signal.removeEventListener('abort', wake);
    }
    signal.throwIfAborted();
    if (this.#failure) throw this.#failure.error;
  }

  close(): void {
    for (const entry of this.#entries.values()) {
      entry.watch?.abort();
      entry.watch = undefined;
    }
    this.#failure = undefined;
  }

  #watch(entry: Entry): AbortController {
    const watch = new AbortController();
    entry.informer.watch(this.client.with({ signal: watch.signal })).catch((error: unknown) => {
      if (watch.signal.aborted || this.#isDispensable(entry, error)) return;
      this.#failure = { error };
      this.#wake?.();
    });
    return watch;
  }

  #isDispensable({ need, onRefused }: Entry, error: unknown): boolean {
    if (onRefused && hasCode(error, 403, 404, 405)) {
      this.#touch(onRefused(error));
      return true;
    }
    return hasCode(error, 403) ? need !== 'always' : need === 'if-served' && isRetriable(error);
  }

  #touch(key: string): Set<KubeObject> {
    this.#changed.add(key);
    this.#wake?.();
    const objects = this.#index.get(key) ?? new Set();
    this.#index.set(key, objects);
    return objects;
  }
}
