import { setMaxListeners } from 'node:events';
import type { WebSocket } from 'ws';
import { unlessAborted } from '../../base/abort.js';
import { UnreachableError } from '../errors.js';
import { type Credential, CredentialCache, sameKeyPair } from './auth/credential.js';
import { impersonationHeaders } from './auth/headers.js';
import { credentialSource } from './auth/login.js';
import type { Destination } from './destination.js';
import { chooseDestination } from './destination.js';
import { readAuthority } from './network/certificates.js';
import { openChannel, type RawResponse } from './network/channel.js';
import type { ConnectionOptions } from './options.js';

export type { RawResponse };

interface RawRequest {
  method: string;
  /** With its query, and without the server's own path prefix. */
  path: string;
  headers?: Record<string, string>;
  body?: string | undefined;
  signal: AbortSignal;
}

export interface Transport {
  readonly server: string;
  readonly namespace: string;
  readonly destination: Destination;
  /** True if an option chose the namespace, and not a context or the pod. */
  readonly namespaceIsExplicit: boolean;
  /** Gets the credentials ready. That can take as long as a person needs to log in. */
  logIn(signal: AbortSignal): Promise<void>;
  /** One attempt, and a second if a 401 led to new credentials. An abort rejects with the signal's reason. */
  send(request: RawRequest): Promise<RawResponse>;
  /** One attempt at a WebSocket, which comes paused. A server that declines gives its response. */
  openSocket(path: string, protocol: string, signal: AbortSignal): Promise<WebSocket | RawResponse>;
  dropIdleConnections(): void;
  /** Ends every connection, running request and credential plugin. */
  close(): void;
}

/** Reads and checks the configuration. Nothing is sent, and no plugin runs, before the first request. */
export async function openTransport(options: ConnectionOptions, env = process.env): Promise<Transport> {
  const destination = await chooseDestination(options, env);
  const { url, server, namespace, settings } = destination;
  const lifetime = new AbortController();
  setMaxListeners(0, lifetime.signal);
  const authority = url.protocol === 'https:' && settings.authority ? readAuthority(settings.authority) : undefined;
  const channel = await openChannel({ ...settings, url, name: server, authority }, env, lifetime.signal);
  const credentials = new CredentialCache(await credentialSource(destination, env, lifetime.signal));
  const prefix = server.slice(url.origin.length);
  const standingHeaders = {
    ...(!settings.disableCompression && { 'accept-encoding': 'gzip' }),
    ...impersonationHeaders(settings),
  };

  const attempt = (request: RawRequest, { authorization, keyPair }: Credential) =>
    channel.exchange({
      ...request,
      path: prefix + request.path,
      headers: { ...standingHeaders, ...(authorization && { authorization }), ...request.headers },
      keyPair,
    });

  return {
    server,
    namespace,
    destination,
    namespaceIsExplicit: Boolean(options.namespace),
    async logIn(signal) {
      await unlessAborted(() => credentials.get(), signal);
    },
    async send(request) {
      const credential = () => {
        lifetime.signal.throwIfAborted();
        return unlessAborted(() => credentials.get(), request.signal);
      };
      const used = await credential();
      const response = await attempt(request, used);
      if (response.status !== 401) return response;

      credentials.refuse(used);
      const renewed = await credential().catch((error: unknown) => {
        response.body.destroy();
        throw error;
      });
      if (renewed.authorization === used.authorization && sameKeyPair(renewed.keyPair, used.keyPair)) return response;
      response.body.resume();
      return attempt(request, renewed);
    },
    async openSocket(path, protocol, signal) {
      const { authorization, keyPair } = await unlessAborted(() => credentials.get(), signal);
      const headers = { ...impersonationHeaders(settings), ...(authorization && { authorization }) };
      return channel.openSocket({ path: prefix + path, headers, keyPair, signal }, protocol);
    },
    dropIdleConnections: () => channel.dropIdleConnections(),
    close: () => lifetime.abort(new UnreachableError(`the connection to ${server} has been closed`, false)),
  };
}
