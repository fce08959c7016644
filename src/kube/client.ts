import { setMaxListeners } from 'node:events';
import type { Status } from 'kubernetes-types/meta/v1.js';
import type { WebSocket } from 'ws';
import type { Clock } from '../base/clock.js';
import { isMap } from '../base/json.js';
import type { Redactor } from '../base/redaction.js';
import type { Destination } from './connection/destination.js';
import { hasCode } from './errors.js';
import { objectReader, PageReader, textReader } from './http/readers.js';
import type { Request, Requester, RequestOptions } from './http/requester.js';
import type { KubeObject } from './objects.js';
import { type Address, type Collection, KNOWN, pathOf } from './resources.js';

export type JsonPatch = { op: 'add' | 'replace' | 'remove'; path: string; value?: unknown }[];

export type Patch = { type: 'json'; body: JsonPatch } | { type: 'merge' | 'strategic' | 'apply'; body: object };

export interface WriteOptions {
  fieldManager: string;
  dryRun?: boolean | undefined;
  /** Refuse unknown fields, and do not drop them. */
  strict?: boolean;
}

export interface DeleteOptions {
  uid: string | undefined;
  resourceVersion?: string | undefined;
  propagationPolicy?: 'Background' | 'Foreground' | 'Orphan';
}

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

const CONTENT_TYPES = {
  json: 'application/json-patch+json',
  merge: 'application/merge-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  apply: 'application/apply-patch+yaml',
};
export const LOG_BYTES = 64 * 1024;
const PAGE_SIZE = 500;
// Bookmarks come only once a minute. A server that is asked to end the watch sooner proves with that that it is there.
const WATCH_SECONDS = 25;
const WATCH_SILENCE = (WATCH_SECONDS + 5) * 1000;

/** The verbs of the API, under one signal. */
export class Client {
  constructor(
    private readonly requester: Requester,
    private readonly options: RequestOptions,
  ) {
    setMaxListeners(0, options.signal);
  }

  get signal(): AbortSignal {
    return this.options.signal;
  }

  get namespace(): string {
    return this.requester.transport.namespace;
  }

  get namespaceIsExplicit(): boolean {
    return this.requester.transport.namespaceIsExplicit;
  }

  get destination(): Destination {
    return this.requester.transport.destination;
  }

  get clock(): Clock {
    return this.requester.clock;
  }

  /** Knows the values of the Secrets that have been met on this connection. */
  get redactor(): Redactor {
    return this.requester.redactor;
  }

  /** The API server's time. */
  now(): number {
    return this.requester.serverClock.now();
  }

  /** The same, as an RFC 3339 timestamp. */
  timestamp(): string {
    return new Date(this.now()).toISOString();
  }

  /** The same connection on other terms. */
  with(terms: Partial<RequestOptions>): Client {
    return new Client(this.requester, { ...this.options, ...terms });
  }

  /** Makes the next requests open new connections, as idle ones may have died in silence. */
  reconnect(): void {
    this.requester.transport.dropIdleConnections();
  }

  request<T>(request: Request): Promise<T> {
    return this.requester.read(request, this.options, objectReader<T>);
  }

  text(request: Request): Promise<string> {
    return this.requester.read({ accept: '*/*', ...request }, this.options, textReader);
  }

  openSocket(request: Request, protocol: string): Promise<WebSocket> {
    return this.requester.openSocket(request, protocol, this.signal);
  }

  /** Repeats some work while it meets faults that may pass, as is done for a single request. */
  retry<T>(work: () => Promise<T>): Promise<T> {
    return this.requester.retry(this.options, work);
  }

  async get<T extends KubeObject>(address: Address): Promise<T | undefined> {
    try {
      return await this.request<T>({ path: pathOf(address) });
    } catch (error) {
      if (hasCode(error, 404)) return undefined;
      throw error;
    }
  }

  /** Each item passes through `trim` as it arrives. */
  async list<T extends KubeObject>(
    collection: Collection,
    trim: (object: T) => T = (object) => object,
  ): Promise<{ items: T[]; resourceVersion: string }> {
    const { resource, labelSelector, fieldSelector } = collection;
    // The items of a list do not carry their kind.
    const reader = () =>
      new PageReader<T>((item) => trim({ apiVersion: resource.apiVersion, kind: resource.kind, ...item }));
    let items: T[] = [];
    let next: string | undefined;
    for (;;) {
      try {
        const query = { labelSelector, fieldSelector, limit: PAGE_SIZE, continue: next };
        const page = await this.requester.read({ path: pathOf(collection), query }, this.options, reader);
        for (const item of page.items) items.push(item);
        next = page.metadata.continue;
        if (!next) return { items, resourceVersion: page.metadata.resourceVersion ?? '' };
      } catch (error) {
        if (!next || !hasCode(error, 410)) throw error;
        [items, next] = [[], undefined];
      }
    }
  }

  /** Resolves when the watch ends or is cut. Silence, or an error inside the stream such as 410, rejects. */
  async watch<T>(
    collection: Collection,
    resourceVersion: string,
    onEvent: (event: WatchEvent<T>) => void,
  ): Promise<void> {
    const { labelSelector, fieldSelector } = collection;
    const query = {
      labelSelector,
      fieldSelector,
      resourceVersion,
      watch: true,
      allowWatchBookmarks: true,
      timeoutSeconds: WATCH_SECONDS,
    };
    let partial = '';
    const end = await this.requester.stream(
      { path: pathOf(collection), query },
      this.options,
      WATCH_SILENCE,
      (text) => {
        const lines = (partial + text).split('\n');
        partial = lines.pop() ?? '';
        for (const line of lines.filter(Boolean)) {
          const event = parseEvent<T>(line);
          if (event.type !== 'ERROR') onEvent(event);
          else throw new WatchError(event.object.message);
        }
      },
    );
    if (end === 'silent') throw new WatchError('a watch went silent');
  }

  create<T extends KubeObject>(collection: Collection, object: T, options: WriteOptions): Promise<T> {
    return this.request({ method: 'POST', path: pathOf(collection), query: writeQuery(options), body: object });
  }

  patch<T extends KubeObject>(address: Address, { type, body }: Patch, options: WriteOptions): Promise<T> {
    const query = { ...writeQuery(options), ...(type === 'apply' && { force: true, fieldValidation: 'Strict' }) };
    return this.request({ method: 'PATCH', path: pathOf(address), query, body, contentType: CONTENT_TYPES[type] });
  }

  /** False where the object is no longer the one meant. One that is gone already counts as deleted. */
  async delete(
    address: Address,
    { propagationPolicy = 'Background', ...preconditions }: DeleteOptions,
  ): Promise<boolean> {
    try {
      await this.request({ method: 'DELETE', path: pathOf(address), body: { propagationPolicy, preconditions } });
      return true;
    } catch (error) {
      if (hasCode(error, 404, 409)) return error.code === 404;
      throw error;
    }
  }

  logs(
    namespace: string,
    name: string,
    query: { container: string; previous: boolean; tailLines: number },
  ): Promise<string> {
    const path = `${pathOf({ resource: KNOWN.Pod, namespace, name })}/log`;
    return this.text({ path, query: { ...query, limitBytes: LOG_BYTES } });
  }
}

/** An error inside a watch. It is no ApiError, since the cure is a new list and not the same request again. */
export class WatchError extends Error {}

function parseEvent<T>(line: string): WatchEvent<T> | { type: 'ERROR'; object: Status } {
  try {
    const event = JSON.parse(line);
    if (typeof event.type === 'string' && isMap(event.object)) return event;
  } catch {
    // Something in between has spoken into the stream.
  }
  return { type: 'ERROR', object: { message: 'a watch sent something that is not an event' } };
}

function writeQuery({ fieldManager, dryRun, strict }: WriteOptions): Request['query'] {
  return { fieldManager, dryRun: dryRun ? 'All' : undefined, fieldValidation: strict ? 'Strict' : undefined };
}
