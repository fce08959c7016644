import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { Registry } from 'prom-client';
import { InvalidError, messageOf } from '../kube/errors.js';

export interface ListenAddress {
  /** Undefined for every interface. */
  host: string | undefined;
  port: number;
}

/** Serves /healthz, /readyz and /metrics. `notReady` says why the operator is not ready, if it is not. */
export async function serveEndpoints(
  address: ListenAddress,
  registry: Registry,
  notReady: () => string | undefined,
): Promise<Server> {
  async function answer(path: string | undefined): Promise<[code: number, text: string, type?: string]> {
    if (path === '/metrics') return [200, await registry.metrics(), registry.contentType];
    if (path !== '/healthz' && path !== '/readyz') return [404, 'there are /healthz, /readyz and /metrics\n'];
    // A restart cures no outage of the API server, and could cut a switch in two.
    const reason = path === '/readyz' && notReady();
    return reason ? [503, `${reason}\n`] : [200, 'ok\n'];
  }

  const server = createServer(async ({ url }, response) => {
    const [code, text, type = 'text/plain; charset=utf-8'] = await answer(url?.split('?')[0]).catch(
      (error: unknown): [number, string] => [500, `${messageOf(error)}\n`],
    );
    response.writeHead(code, { 'content-type': type }).end(text);
  });
  await once(server.listen(address), 'listening').catch((error: unknown) => {
    throw new InvalidError(`cannot serve health and metrics (${messageOf(error)}); choose another --listen`);
  });
  return server;
}
