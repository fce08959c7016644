import type { Clock } from '../../src/base/clock.js';
import { Redactor } from '../../src/base/redaction.js';
import type { WatchEvent } from '../../src/kube/client.js';
import { Client } from '../../src/kube/client.js';
import type { Request, Requester, RequestOptions } from '../../src/kube/http/requester.js';
import type { Unstructured } from '../../src/kube/objects.js';

export interface FakeServer {
  /** Throws what the API server would. */
  request(request: Request, options: RequestOptions): unknown;
  /** Sends the events that a watch has to tell. The watch then stays open. */
  watch(path: string, send: (events: WatchEvent<Unstructured>[]) => void): void;
}

/** The real client, on a server in memory. */
export function fakeClient(server: FakeServer, clock: Clock, namespace: string): Client {
  type Used = Pick<Requester, 'read' | 'stream' | 'retry' | 'clock' | 'redactor'>;
  const requester: Used & Record<'serverClock' | 'transport', object> = {
    clock,
    serverClock: { now: () => clock.wall() },
    redactor: new Redactor(),
    transport: { namespace, dropIdleConnections() {} },
    async read(request, options, newReader) {
      options.signal.throwIfAborted();
      const reader = newReader();
      if (!request.path.endsWith('/log'))
        reader.push(JSON.stringify({ kind: 'Status', ...(server.request(request, options) as object) }));
      return reader.end();
    },
    stream({ path }, _options, _silence, onText) {
      server.watch(path, (events) => onText(events.map((event) => `${JSON.stringify(event)}\n`).join('')));
      return new Promise(() => {});
    },
    retry: (_options, work) => work(),
  };
  return new Client(requester as Requester, { signal: new AbortController().signal, retryTimeout: 0 });
}
