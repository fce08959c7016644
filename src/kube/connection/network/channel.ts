import * as http from 'node:http';
import * as https from 'node:https';
import type { Socket } from 'node:net';
import { type Duplex, PassThrough, type Readable } from 'node:stream';
import { createSecureContext } from 'node:tls';
import { createGunzip } from 'node:zlib';
import type { WebSocket } from 'ws';
import { sameKeyPair } from '../auth/credential.js';
import { type KeyPair, systemAuthorities } from './certificates.js';
import { ConnectionQueue } from './connection-queue.js';
import { connectTo, dial, handshake, hostOf, type Path, portOf, type Route, type TrackSocket } from './dial.js';
import { unreachable } from './failures.js';
import { chooseProxy } from './proxy-rules.js';

/** A proxy would cut a forwarded port on which a long query is silent. */
const PING_INTERVAL = 5000;

export interface Peer {
  url: URL;
  /** What messages call it. */
  name: string;
  /** PEM. Without it, the system's authorities are trusted. */
  authority?: string | undefined;
  insecure?: boolean | undefined;
  tlsServerName?: string | undefined;
  proxyUrl?: string | undefined;
  noProxy?: string | undefined;
}

export interface Exchange {
  method: string;
  path: string;
  headers: http.OutgoingHttpHeaders;
  body?: string | undefined;
  keyPair?: KeyPair | undefined;
  signal: AbortSignal;
}

export interface RawResponse {
  status: number;
  headers: http.IncomingHttpHeaders;
  /** Already decompressed. Errors if the connection is cut or the signal aborts. */
  body: Readable;
}

export async function openChannel(peer: Peer, env: NodeJS.ProcessEnv, closed: AbortSignal): Promise<Channel> {
  const direct: Path = { route: (track, signal) => connectTo(peer.url, track, signal), via: '' };
  const proxy = chooseProxy(peer.url, peer, env);
  return new Channel(peer, proxy ? (await import('./tunnel.js')).proxiedPath(peer, proxy, env) : direct, env, closed);
}

/** Pooled HTTP connections to one server. All of them end when `closed` aborts. */
export class Channel {
  private readonly sockets = new Set<Socket>();
  private pool: { agent: http.Agent; queue: ConnectionQueue; keyPair: KeyPair | undefined } | undefined;

  constructor(
    private readonly peer: Peer,
    private readonly path: Path,
    private readonly env: NodeJS.ProcessEnv,
    private readonly closed: AbortSignal,
  ) {
    closed.addEventListener('abort', () => {
      for (const socket of this.sockets) socket.destroy();
    });
  }

  exchange(exchange: Exchange): Promise<RawResponse> {
    const send = () => this.send(exchange);
    return exchange.method === 'GET' && this.pool ? this.pool.queue.inTurn(send) : send();
  }

  private send({ method, path, headers, body, keyPair, signal }: Exchange): Promise<RawResponse> {
    const { url, name } = this.peer;
    const { via, forwardingHeaders } = this.path;
    const failure = (subject: string, error: unknown): Error => {
      if (signal.aborted) return signal.reason;
      return this.closed.aborted ? this.closed.reason : unreachable(`${subject} ${name}${via}`, error);
    };
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      this.closed.throwIfAborted();
      const payload = body === undefined ? undefined : Buffer.from(body);
      const request = (url.protocol === 'https:' ? https : http).request({
        agent: this.agentFor(keyPair),
        host: hostOf(url),
        port: portOf(url),
        method,
        path: forwardingHeaders ? url.origin + path : path,
        headers: {
          'user-agent': 'rollwright',
          ...forwardingHeaders,
          ...headers,
          // Node frames no body for a DELETE by itself.
          ...(payload && { 'content-length': payload.length }),
        },
      });
      let output: Duplex | undefined;
      const fail = (error: unknown) => {
        if (output) output.destroy(failure('lost the response from', error));
        else reject(failure('cannot reach', error));
        if (!output) signal.removeEventListener('abort', fail);
        request.destroy();
      };
      signal.addEventListener('abort', fail);
      request.on('error', fail);
      request.on('response', (response) => {
        const stream = new PassThrough();
        output = stream;
        const gunzip = response.headers['content-encoding'] === 'gzip' ? createGunzip().on('error', fail) : undefined;
        response.on('error', fail);
        (gunzip ? response.pipe(gunzip) : response).pipe(stream);
        // An error must not crash the process before the caller has started to read.
        stream.on('error', () => {});
        stream.on('close', () => {
          signal.removeEventListener('abort', fail);
          gunzip?.destroy();
          if (!response.readableEnded) request.destroy();
        });
        resolve({ status: response.statusCode ?? 0, headers: response.headers, body: stream });
      });
      request.end(payload);
    });
  }

  /** Resolves to the open socket, or to the response with which the server declined. */
  async openSocket(
    { path, headers, keyPair, signal }: Omit<Exchange, 'method'>,
    protocol: string,
  ): Promise<WebSocket | RawResponse> {
    const { WebSocket } = await import('ws');
    const { url, name } = this.peer;
    signal.throwIfAborted();
    const options = {
      agent: this.agentFor(keyPair),
      headers: { 'user-agent': 'rollwright', ...headers },
      perMessageDeflate: false,
    };
    const socket = new WebSocket(url.origin.replace(/^http/, 'ws') + path, protocol, options);
    const abort = () => socket.terminate();
    signal.addEventListener('abort', abort);
    return new Promise<WebSocket | RawResponse>((resolve, reject) => {
      socket.on('error', (error) =>
        reject(signal.aborted ? signal.reason : unreachable(`cannot reach ${name}${this.path.via}`, error)),
      );
      socket.on('open', () => {
        // Nothing may arrive before the caller listens.
        socket.pause();
        const pings = setInterval(() => socket.ping(), PING_INTERVAL).unref();
        socket.once('close', () => clearInterval(pings));
        resolve(socket);
      });
      socket.on('unexpected-response', (_, response) =>
        resolve({ status: response.statusCode ?? 0, headers: response.headers, body: response }),
      );
    }).finally(() => signal.removeEventListener('abort', abort));
  }

  dropIdleConnections(): void {
    for (const idle of Object.values(this.pool?.agent.freeSockets ?? {})) {
      for (const socket of [...(idle ?? [])]) socket.destroy();
    }
  }

  /** A client certificate is bound to its connections, so a new one needs a new pool. Running requests go on. */
  private agentFor(keyPair: KeyPair | undefined): http.Agent {
    if (this.pool && sameKeyPair(this.pool.keyPair, keyPair)) return this.pool.agent;
    this.dropIdleConnections();
    if (this.pool) this.pool.agent.maxFreeSockets = 0;

    const secure = this.peer.url.protocol === 'https:';
    const open = secure ? this.withTls(keyPair) : this.path.route;
    const agent = new (secure ? https : http).Agent({ keepAlive: true, keepAliveMsecs: 15_000 });
    const queue = new ConnectionQueue(agent);
    const createConnection = (_: unknown, done: (error: unknown, socket?: Socket) => void) => {
      queue.timing(dial(open, this.track, this.closed)).then((socket) => done(null, socket), done);
    };
    this.pool = { agent: Object.assign(agent, { createConnection }), queue, keyPair };
    return agent;
  }

  private withTls(keyPair: KeyPair | undefined): Route {
    const { url, authority, insecure, tlsServerName } = this.peer;
    const ca = insecure ? [] : (authority ?? systemAuthorities(this.env));
    // Go trusts any listed certificate, an intermediate too; OpenSSL by default only a self-signed root.
    const context = createSecureContext({ ca, ...keyPair, allowPartialTrustChain: true });
    const tls = { context, insecure, serverName: tlsServerName };
    return async (track, signal) => handshake(await this.path.route(track, signal), url, tls, track, signal);
  }

  private readonly track: TrackSocket = (socket) => {
    this.sockets.add(socket);
    // Between the steps of a dial nobody else listens; the next step, or the request, sees the failure.
    socket.on('error', () => {});
    socket.once('close', () => this.sockets.delete(socket));
    return socket;
  };
}
