import { once } from 'node:events';
import type { OutgoingHttpHeaders } from 'node:http';
import { connect, isIP, type Socket } from 'node:net';
import { checkServerIdentity, connect as connectTls, type SecureContext } from 'node:tls';
import { UnreachableError } from '../../errors.js';

export interface TlsSettings {
  context: SecureContext;
  insecure?: boolean | undefined;
  serverName?: string | undefined;
}

/** Every socket of an attempt is passed through this, so that giving up can destroy it. */
export type TrackSocket = <S extends Socket>(socket: S) => S;

/** Opens the byte stream that leads to the server, directly or through a proxy. */
export type Route = (track: TrackSocket, signal: AbortSignal) => Promise<Socket>;

export interface Path {
  route: Route;
  /** For messages: empty, or " through the proxy …". */
  via: string;
  /** Set where a proxy is handed each request, as for plain HTTP, and not asked for a tunnel. */
  forwardingHeaders?: OutgoingHttpHeaders;
}

const CONNECT_LIMIT_MS = 5000;

export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}

export function portOf(url: URL): number {
  return Number(url.port) || ({ 'http:': 80, 'https:': 443 }[url.protocol] ?? 1080);
}

export async function connectTo(url: URL, track: TrackSocket, signal: AbortSignal): Promise<Socket> {
  const socket = connect({
    host: hostOf(url),
    port: portOf(url),
    noDelay: true,
    keepAlive: true,
    keepAliveInitialDelay: 15_000,
    // Node's default abandons each address of a host after 250 ms, which a distant cluster cannot meet.
    autoSelectFamilyAttemptTimeout: 1500,
  });
  await once(track(socket), 'connect', { signal });
  return socket;
}

export async function handshake(
  socket: Socket,
  url: URL,
  tls: TlsSettings,
  track: TrackSocket,
  signal: AbortSignal,
): Promise<Socket> {
  const name = tls.serverName ?? hostOf(url);
  const secure = connectTls({
    socket,
    secureContext: tls.context,
    servername: isIP(name) ? undefined : name,
    // Always stated, or NODE_TLS_REJECT_UNAUTHORIZED would decide.
    rejectUnauthorized: !tls.insecure,
    checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
  });
  await once(track(secure), 'secureConnect', { signal });
  return secure;
}

/** Runs `open` under the time limit, and leaves no socket behind if it fails. */
export async function dial(open: Route, track: TrackSocket, closed: AbortSignal): Promise<Socket> {
  const sockets: Socket[] = [];
  const attempt = new AbortController();
  const onClose = () => attempt.abort(closed.reason);
  const timer = setTimeout(
    () => attempt.abort(new UnreachableError(`no connection within ${CONNECT_LIMIT_MS / 1000} s`, true)),
    CONNECT_LIMIT_MS,
  );
  closed.addEventListener('abort', onClose);
  try {
    return await open((socket) => {
      sockets.push(socket);
      return track(socket);
    }, attempt.signal);
  } catch (error) {
    for (const socket of sockets) socket.destroy();
    throw error instanceof Error && error.name === 'AbortError' ? attempt.signal.reason : error;
  } finally {
    clearTimeout(timer);
    closed.removeEventListener('abort', onClose);
  }
}
