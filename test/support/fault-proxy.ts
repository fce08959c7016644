import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { Agent, createServer, request as sendOn } from 'node:https';
import type { AddressInfo, Socket } from 'node:net';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { connect } from 'node:tls';
import type { Sandbox } from '../../sandbox/index.js';
import type { Files } from './files.js';

export interface Recorded {
  method: string;
  /** Without its query. */
  path: string;
  query: Record<string, string>;
  watch: boolean;
  headers: IncomingMessage['headers'];
  body: string;
  /** When it arrived, on the scale of `performance.now()`. */
  at: number;
  /** What the API server answered, if the request got that far. */
  status?: number;
}

/** A request matches if it has all that is given. */
export interface Match {
  method?: string;
  path?: RegExp;
  watch?: boolean;
  /** True for requests that change something, which a dry run does not. */
  write?: boolean;
  where?: (request: Recorded) => boolean;
}

export type Fault =
  /** The connection is closed, and the API server never hears of the request. */
  | 'cut'
  /** No answer ever comes, and the API server never hears of the request. */
  | 'stall'
  /** A watch begins well, and ends with a 410 inside the stream. */
  | 'expire'
  /** The API server carries the request out, and the connection is closed in place of its reply. */
  | 'lose-reply'
  /** The proxy answers in the API server's place. */
  | { status: number; retryAfter?: number; message?: string }
  /** Runs before the request is passed on. */
  | { before: (request: Recorded) => unknown }
  /** Runs once the API server has answered, before the reply is passed on, or lost. */
  | { after: (request: Recorded) => unknown; loseReply?: boolean };

export type FaultProxy = Awaited<ReturnType<typeof startFaultProxy>>;

const failure = (code: number, message: string) => ({ kind: 'Status', status: 'Failure', code, message });
const EXPIRED = `${JSON.stringify({ type: 'ERROR', object: failure(410, 'too old resource version') })}\n`;

function matches(request: Recorded, { method, path, watch, write, where }: Match) {
  return (
    (method === undefined || method === request.method) &&
    (path === undefined || path.test(request.path)) &&
    (watch === undefined || watch === request.watch) &&
    (write === undefined || write === (request.method !== 'GET' && !request.query.dryRun)) &&
    (where === undefined || where(request))
  );
}

async function record(incoming: IncomingMessage): Promise<Recorded> {
  const { method = '', url = '', headers } = incoming;
  const { pathname: path, searchParams } = new URL(url, 'https://proxy');
  const query = Object.fromEntries(searchParams);
  const body = String(await buffer(incoming));
  return { method, path, query, watch: query.watch === 'true', headers, body, at: performance.now() };
}

/** Stands on loopback in front of the sandbox's API server. Tokens pass through it; client certificates cannot. */
export async function startFaultProxy(sandbox: Sandbox, files: Files) {
  const read = (name: string) => readFileSync(join(sandbox.settings.dir, name));
  const agent = new Agent({ keepAlive: true, ca: readFileSync(sandbox.ca.cert) });
  const requests: Recorded[] = [];
  const rules = new Set<{ match: Match; fault: Fault; times: number; hits: number }>();
  const sockets = new Set<Socket>();
  const silenced = new WeakSet<Socket>();
  const watches = new Map<ServerResponse, Recorded>();
  const hookErrors: unknown[] = [];

  function faultFor(request: Recorded) {
    const rule = [...rules].find(({ match, times, hits }) => hits < times && matches(request, match));
    if (rule) rule.hits++;
    return rule?.fault;
  }

  async function runHook(hook: (request: Recorded) => unknown, request: Recorded) {
    try {
      await hook(request);
    } catch (error) {
      hookErrors.push(error);
    }
  }

  async function forward(incoming: IncomingMessage, response: ServerResponse, request: Recorded, fault?: Fault) {
    const { method, headers, body } = request;
    const hooks = typeof fault === 'object' ? fault : {};
    if ('before' in hooks) await runHook(hooks.before, request);
    const onward = sendOn(sandbox.server + incoming.url, { method, headers, agent });
    // A write goes through though its sender has gone, as it may in life.
    if (method === 'GET') response.on('close', () => response.writableEnded || onward.destroy());
    const [reply] = await once(onward.on('error', () => {}).end(body), 'response');
    request.status = reply.statusCode;
    if ('after' in hooks) await runHook(hooks.after, request);
    if (fault === 'lose-reply' || ('loseReply' in hooks && hooks.loseReply)) {
      reply.resume();
      return incoming.socket.destroy();
    }
    const isHeard = () => !silenced.has(incoming.socket) && !response.writableEnded;
    if (isHeard()) response.writeHead(reply.statusCode, reply.headers).flushHeaders();
    if (request.watch) watches.set(response, request);
    response.on('close', () => watches.delete(response));
    for await (const chunk of reply) if (isHeard()) response.write(chunk);
    if (isHeard()) response.end();
  }

  async function handle(incoming: IncomingMessage, response: ServerResponse) {
    const request = await record(incoming);
    if (silenced.has(incoming.socket)) return;
    requests.push(request);
    const fault = faultFor(request);
    const json = { 'content-type': 'application/json' };
    if (fault === 'stall') return;
    if (fault === 'cut') return incoming.socket.destroy();
    if (fault === 'expire') return response.writeHead(200, json).end(EXPIRED);
    if (typeof fault !== 'object' || !('status' in fault)) return forward(incoming, response, request, fault);
    const { status, retryAfter, message = `the fault proxy says ${status}` } = fault;
    response.writeHead(status, { ...json, ...(retryAfter && { 'retry-after': retryAfter }) });
    response.end(JSON.stringify(failure(status, message)));
  }

  /** A port-forward passes as it is, and ends with either of its connections. Of the faults, it meets only a status. */
  function tunnel({ method, url, headers }: IncomingMessage, socket: Duplex, head: Buffer) {
    const request = { method, path: url.split('?')[0], query: {}, watch: false, headers, body: '', at: 0 };
    const refusal = [...rules].find(
      ({ match, fault, hits, times }) => fault.status && hits < times && matches(request, match),
    );
    if (refusal) return void socket.end(`HTTP/1.1 ${refusal.fault.status} Refused\r\ncontent-length: 0\r\n\r\n`);
    const { hostname: host, port } = new URL(sandbox.server);
    const onward = connect({ host, port: Number(port), ca: readFileSync(sandbox.ca.cert) }).setNoDelay();
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}`);
    onward.write([`${method} ${url} HTTP/1.1`, ...lines, '', ''].join('\r\n'));
    onward.write(head);
    socket.pipe(onward).pipe(socket);
    socket.on('error', () => {}).on('close', () => onward.destroy());
    onward.on('error', () => {}).on('close', () => socket.destroy());
  }

  const server = createServer({ cert: read('server.crt'), key: read('server.key') }, (incoming, response) => {
    handle(incoming, response).catch(() => silenced.has(incoming.socket) || incoming.socket.destroy());
  });
  server.on('upgrade', tunnel);
  server.keepAliveTimeout = 0;
  server.on('secureConnection', (socket) => sockets.add(socket.once('close', () => sockets.delete(socket))));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;

  function cut() {
    for (const socket of sockets) socket.destroy();
  }

  /** The first rule that matches, and has not been used `times` times, applies. */
  function inject(match: Match, fault: Fault, times = Number.POSITIVE_INFINITY) {
    const rule = { match, fault, times, hits: 0, lift: () => void rules.delete(rule) };
    rules.add(rule);
    return rule;
  }

  return {
    url,
    /** As the options of a command, this sends it through the proxy. */
    via: { env: { KUBECONFIG: files.kubeconfig(({ cluster }) => Object.assign(cluster, { server: url })) } },
    inject,
    seen: (match: Match = {}) => requests.filter((request) => matches(request, match)),
    openWatches: (match: Match = {}) => [...watches.values()].filter((request) => matches(request, match)),
    /** Closes every open connection. */
    cut,

    /** Cuts every connection and request, until it is lifted. */
    outage() {
      cut();
      return inject({}, 'cut');
    },

    /** Nothing more passes on the connections that are open now, or on some watches, and none is closed. */
    silence(onlyWatches?: Match) {
      const chosen = [...watches].filter(([, request]) => matches(request, onlyWatches ?? {}));
      for (const socket of onlyWatches ? chosen.map(([{ socket }]) => socket) : sockets) silenced.add(socket);
    },

    /** Ends every open watch with a 410 inside its stream. */
    expireWatches() {
      for (const response of watches.keys()) if (!response.writableEnded) response.end(EXPIRED);
    },

    /** Throws what a hook threw, so that the test fails with it. */
    close() {
      cut();
      server.close();
      agent.destroy();
      if (hookErrors.length > 0) throw hookErrors[0];
    },
  };
}
