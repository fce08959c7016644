import { once } from 'node:events';
import { type IncomingMessage, type OutgoingHttpHeaders, request } from 'node:http';
import type { Socket } from 'node:net';
import { createSecureContext } from 'node:tls';
import { unlessAborted } from '../../../base/abort.js';
import { messageOf, UnreachableError } from '../../errors.js';
import { basic, userInfo } from '../auth/headers.js';
import { systemAuthorities } from './certificates.js';
import { connectTo, handshake, hostOf, type Path, portOf, type Route } from './dial.js';

interface Target {
  url: URL;
  authority?: string | undefined;
  insecure?: boolean | undefined;
}

export function proxiedPath(target: Target, proxy: URL, env: NodeJS.ProcessEnv): Path {
  const via = ` through the proxy ${proxy.protocol}//${proxy.host}`;
  const toProxy = routeToProxy(target, proxy, env);
  if (proxy.protocol.startsWith('socks')) {
    return {
      via,
      route: async (track, signal) => socksTunnel(await toProxy(track, signal), proxy, target.url, signal),
    };
  }
  const user = userInfo(proxy);
  const headers = user ? { 'proxy-authorization': basic(user.username, user.password) } : {};
  if (target.url.protocol === 'http:') return { via, route: toProxy, forwardingHeaders: headers };
  return { via, route: async (track, signal) => httpTunnel(await toProxy(track, signal), headers, target.url, signal) };
}

function routeToProxy({ authority, insecure }: Target, proxy: URL, env: NodeJS.ProcessEnv): Route {
  if (proxy.protocol !== 'https:') return (track, signal) => connectTo(proxy, track, signal);
  // kubectl verifies a proxy with the cluster's own TLS settings.
  const ca = [authority, systemAuthorities(env)].filter((pem) => pem !== undefined);
  const tls = { context: createSecureContext(ca.length > 0 ? { ca, allowPartialTrustChain: true } : {}), insecure };
  return async (track, signal) => handshake(await connectTo(proxy, track, signal), proxy, tls, track, signal);
}

/** Proxy agent libraries hand a proxy's refusal on as if the server had sent it: a 403 would read as RBAC's. */
async function httpTunnel(socket: Socket, headers: OutgoingHttpHeaders, url: URL, signal: AbortSignal) {
  const host = `${url.hostname}:${portOf(url)}`;
  const asking = request({
    method: 'CONNECT',
    path: host,
    headers: { host, connection: 'keep-alive', 'user-agent': 'rollwright', ...headers },
    createConnection: () => socket,
  });
  asking.on('error', () => {}).end();
  const [{ statusCode = 0 }] = (await once(asking, 'connect', { signal })) as [IncomingMessage];
  if (statusCode === 200) return socket;
  const cause = statusCode === 407 ? 'wants a valid user and password' : 'refused the tunnel';
  throw new UnreachableError(`the proxy ${cause} (HTTP ${statusCode})`, statusCode >= 500 || statusCode === 429);
}

async function socksTunnel(socket: Socket, proxy: URL, url: URL, signal: AbortSignal): Promise<Socket> {
  const { SocksClient } = await import('socks');
  const user = userInfo(proxy);
  const negotiate = () =>
    SocksClient.createConnection({
      command: 'connect',
      existing_socket: socket,
      proxy: { type: 5, host: hostOf(proxy), port: portOf(proxy), userId: user?.username, password: user?.password },
      destination: { host: hostOf(url), port: portOf(url) },
    }).catch((error: unknown) => {
      // The library's error object carries the password.
      throw new UnreachableError(messageOf(error), !/authentication|NotAllowed/i.test(messageOf(error)));
    });
  return (await unlessAborted(negotiate, signal)).socket;
}
