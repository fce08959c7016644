import type { Request } from '../../src/kube/http/requester.js';
import type { ProgressEvent, Run } from '../../src/rollout/run.js';
import { resolveLimits } from '../../src/verdict/limits.js';
import type { Store } from './api-server.js';
import { isList, listOf, serve, targetOf } from './api-server.js';
import type { FakeServer } from './client.js';
import { fakeClient } from './client.js';
import { FakeClock } from './clock.js';

/** A cluster with an API server and no controllers, for tests of what a command asks of it and in which order. */
export function memoryCluster(namespace = 'shop') {
  let store: Store = { objects: {}, version: 0 };
  const writes: Request[] = [];
  const faults: ((request: Request) => void)[] = [];
  const server: FakeServer = {
    request(request) {
      for (const fault of faults) fault(request);
      if (isList(request)) return listOf(store, request);
      const served = serve(store, request);
      if (served.store !== store) writes.push(request);
      store = served.store;
      return served.reply;
    },
    watch() {},
  };
  const events: ProgressEvent[] = [];
  const client = fakeClient(server, new FakeClock(Date.parse('2030-01-01T12:00:00Z')), namespace);
  const run: Run = {
    client,
    limits: resolveLimits(),
    deadline: Number.POSITIVE_INFINITY,
    emit: (event) => void events.push(event),
  };
  return {
    run,
    events,
    /** Each runs before every request, and may throw in the server's place. */
    faults,
    /** Such as `configmaps/settings`, in their order. */
    written: () => writes.map((request) => targetOf(request).split(`${namespace}/`)[1]),
    get: (plural: string, name: string) => store.objects[`/api/v1/namespaces/${namespace}/${plural}/${name}`],
  };
}
