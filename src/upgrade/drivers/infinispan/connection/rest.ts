import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import type { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import pLimit from 'p-limit';
import { MASK } from '../../../../base/redaction.js';
import { EngineError, unanswered } from '../../driver.js';
import type { Login } from '../../login.js';
import { type Signer, signerFor } from './http-auth.js';

const JSON_TYPE = 'application/json';
const CONNECTIONS = 4;
const TIME_LIMIT = 20_000;
const LONGEST_QUOTE = 400;

export interface Reply {
  status: number;
  body: string;
}

interface Options {
  /** An object is sent as JSON. */
  body?: string | object;
  type?: string;
  accept?: string;
  timeLimit?: number;
  /** Statuses of 300 and more that are answers, and no errors. */
  tolerate?: number[];
  /** Passwords in the body. The server's errors quote what it was sent. */
  secrets?: string[];
}

/** The server knows who has logged in on a connection, and each has its own count of Digest requests. */
interface HttpConnection {
  socket: Duplex;
  sign?: Signer;
}

/** A path under /rest/v2, in which each name stays one segment. */
export function restPath(parts: TemplateStringsArray, ...names: (string | number | bigint)[]): string {
  return String.raw({ raw: parts }, ...names.map((name) => encodeURIComponent(String(name))));
}

/** One pod's REST endpoint. No request is sent twice, unless it was turned away for want of a login. */
export class RestClient {
  readonly #idle: HttpConnection[] = [];
  readonly #queue = pLimit(CONNECTIONS);
  #isClosed = false;

  constructor(
    readonly where: string,
    private readonly dial: () => Promise<Duplex>,
    private readonly login: Login | undefined,
    private readonly confirm: () => Promise<void>,
  ) {}

  async json<T>(target: string): Promise<T> {
    const { body } = await this.send('GET', target);
    try {
      return JSON.parse(body);
    } catch {
      throw new EngineError(`${this.where} did not answer GET ${target} with JSON; is it Infinispan?`);
    }
  }

  async send(method: string, target: string, options: Options = {}): Promise<Reply> {
    const reply = await this.#queue(async () => {
      if (method !== 'GET') await this.confirm();
      return this.#sendOnAnyConnection(method, `/rest/v2${target}`, options);
    });
    if (reply.status < 300 || options.tolerate?.includes(reply.status)) return reply;
    const who = this.login ? `the user "${this.login.user}"` : 'no login';
    const cure = 'name a user with the admin role by --auth-user, and its Secret by --auth-secret';
    if (reply.status === 401) throw new EngineError(`${this.where} does not let us in with ${who}; ${cure}`);
    if (reply.status === 403) throw new EngineError(`${this.where} forbids ${method} ${target} to ${who}; ${cure}`);
    const quote = (options.secrets ?? [])
      .filter(Boolean)
      .flatMap((secret) => [JSON.stringify(secret).slice(1, -1), secret])
      .toSorted((a, b) => b.length - a.length)
      .reduce((body, secret) => body.replaceAll(secret, MASK), reply.body);
    throw new EngineError(
      `${this.where} answered ${method} ${target} with ${reply.status}: ${quote.slice(0, LONGEST_QUOTE)}`,
    );
  }

  close(): void {
    this.#isClosed = true;
    for (const { socket } of this.#idle.splice(0)) socket.destroy();
  }

  async #sendOnAnyConnection(method: string, uri: string, options: Options): Promise<Reply> {
    let connection = this.#idle.pop();
    while (connection && (connection.socket.destroyed || connection.socket.readableEnded))
      connection = this.#idle.pop();
    try {
      connection ??= { socket: (await this.dial()).on('error', () => {}) };
      let reply = await this.#exchange(connection, method, uri, options);
      if (reply.status === 401 && this.login) {
        connection.sign = signerFor(reply.challenges, this.login);
        reply = await this.#exchange(connection, method, uri, options);
      }
      if (this.#isClosed) connection.socket.destroy();
      else this.#idle.push(connection);
      return reply;
    } catch (error) {
      connection?.socket.destroy();
      throw unanswered(this.where, error);
    }
  }

  async #exchange({ socket, sign }: HttpConnection, method: string, uri: string, options: Options) {
    const { body, accept = JSON_TYPE, type = typeof body === 'string' ? 'text/plain' : JSON_TYPE } = options;
    const headers = {
      accept,
      connection: 'keep-alive',
      ...(body !== undefined && { 'content-type': type }),
      ...(sign && { authorization: sign(method, uri) }),
    };
    const signal = AbortSignal.timeout(options.timeLimit ?? TIME_LIMIT);
    const sent = request({ method, path: uri, headers, signal, createConnection: () => socket });
    const ended = once(sent, 'close').catch(() => {});
    sent.end(typeof body === 'object' ? JSON.stringify(body) : body);
    const [response] = (await once(sent, 'response')) as [IncomingMessage];
    const reply = { status: response.statusCode ?? 0, body: await text(response) };
    await ended;
    return { ...reply, challenges: response.headersDistinct['www-authenticate'] ?? [] };
  }
}
