import { text as readText } from 'node:stream/consumers';
import type { Status } from 'kubernetes-types/meta/v1.js';
import pLimit from 'p-limit';
import type { WebSocket } from 'ws';
import { withChildSignal } from '../../base/abort.js';
import type { Clock } from '../../base/clock.js';
import { SYSTEM_CLOCK } from '../../base/clock.js';
import { isMap } from '../../base/json.js';
import { Redactor } from '../../base/redaction.js';
import type { RawResponse, Transport } from '../connection/transport.js';
import { ApiError, hasCode, InvalidError, messageOf, UnreachableError } from '../errors.js';
import type { Reader } from './readers.js';
import { backoff, isRetriable, retryAfter } from './retry.js';
import { ServerClock } from './server-clock.js';

export interface Request {
  method?: string;
  path: string;
  query?: Record<string, string | string[] | number | boolean | undefined>;
  body?: unknown;
  contentType?: string;
  accept?: string;
}

export interface RequestOptions {
  signal: AbortSignal;
  /** For how long a fault that may pass is ridden out. */
  retryTimeout: number;
  /** On the monotonic clock. Nothing is tried again after it, and silence is borne only briefly. */
  giveUpAt?: number;
}

export interface RequesterSettings {
  requestTimeout?: number | undefined;
  onWarning(message: string): void;
}

const FIRST_CONTACT_RETRY = 2000;
// A first 5xx may be a busy API server, or a load balancer with nothing behind it.
const FIRST_ERROR_RETRY = 10_000;
// A token may be revoked a moment before its successor is written.
const TOKEN_RENEWAL_RETRY = 3000;
const SHORTEST_SILENCE = 3000;
const READ_SILENCE = 8000;
// Admission webhooks may take 30 s, and the API server gives up on a write after 34.
const WRITE_SILENCE = 35_000;
const PARALLEL_REQUESTS = 24;
/** Groups that every cluster serves, so the API server's own 404 for them is always a Status. */
const ALWAYS_SERVED = /^\/(api|apis\/apps)\/v1\//;

interface Attempt {
  signal: AbortSignal;
  /** How long the server may keep silent. */
  silence: number;
}

class Silence extends UnreachableError {}

function wholeSeconds(milliseconds: number): number {
  return Math.round(milliseconds / 1000) * 1000;
}

function parseStatus(text: string): Status | undefined {
  try {
    const status: unknown = JSON.parse(text);
    return isMap(status) && typeof status.message === 'string' ? (status as Status) : undefined;
  } catch {
    return undefined;
  }
}

/** The API server reads the body of an apply as YAML, which folds or refuses these characters unless they are escaped. */
function encodeBody(body: unknown): string {
  return JSON.stringify(body).replace(
    /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

function urlOf({ path, query = {} }: Request): string {
  const given = Object.entries(query).flatMap(([key, value]) =>
    value === undefined ? [] : [value].flat().map((one): [string, string] => [key, String(one)]),
  );
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

/**
 * Requests to one API server, repeated while their faults may pass. A write whose reply was lost is sent again too,
 * so each must be safe to repeat or carry a precondition.
 */
export class Requester {
  readonly serverClock: ServerClock;
  readonly redactor = new Redactor();
  readonly #slots = pLimit(PARALLEL_REQUESTS);
  #hasAnswered = false;
  #lastSuccess: number | undefined;

  constructor(
    readonly transport: Transport,
    private readonly settings: RequesterSettings,
    readonly clock: Clock = SYSTEM_CLOCK,
  ) {
    this.serverClock = new ServerClock(clock);
  }

  /** Each attempt gets a reader of its own. */
  read<T>(request: Request, options: RequestOptions, newReader: () => Reader<T>): Promise<T> {
    const queuedAt = this.clock.monotonic();
    return this.#slots(() => {
      // Requests that queue behind an outage have sat it out too, and must not each begin afresh.
      const waited = this.clock.monotonic() - Math.max(queuedAt, this.#lastSuccess ?? 0);
      return this.#retry(request, options, waited, async (attempt) => {
        const reader = newReader();
        try {
          await this.#exchange(request, attempt, (text) => reader.push(text));
          return reader.end();
        } catch (error) {
          throw error instanceof SyntaxError ? this.#notAnApiServer() : error;
        }
      });
    });
  }

  /** Hands over the text of a long reply as it comes, until that ends, breaks or is silent for too long. */
  stream(
    request: Request,
    options: RequestOptions,
    silence: number,
    onText: (text: string) => void,
  ): Promise<'ended' | 'silent'> {
    return this.#retry(request, options, 0, async (attempt) => {
      let hasBegun = false;
      const onBegin = () => {
        hasBegun = true;
        return silence;
      };
      try {
        await this.#exchange(request, attempt, onText, onBegin);
        return 'ended';
      } catch (error) {
        if (!hasBegun || !(error instanceof UnreachableError)) throw error;
        return error instanceof Silence ? 'silent' : 'ended';
      }
    });
  }

  /** One attempt; `retry` repeats it together with what the socket is for. */
  openSocket(request: Request, protocol: string, signal: AbortSignal): Promise<WebSocket> {
    return withChildSignal(signal, async (attempt) => {
      const silent = new Silence(`${this.transport.server} did not answer within ${READ_SILENCE / 1000}s`, true);
      const timer = setTimeout(() => attempt.abort(silent), READ_SILENCE);
      const answer = await this.transport
        .openSocket(urlOf(request), protocol, attempt.signal)
        .finally(() => clearTimeout(timer));
      if ('body' in answer) throw this.#refusal(request, answer, await readText(answer.body).catch(() => ''));
      return answer;
    });
  }

  retry<T>(options: RequestOptions, work: () => Promise<T>): Promise<T> {
    return this.#retry({ path: '' }, options, 0, work);
  }

  #notAnApiServer(): UnreachableError {
    const message = `${this.transport.server} does not answer like a Kubernetes API server`;
    return new UnreachableError(message, this.#hasAnswered);
  }

  #retryTimeoutFor(error: unknown, { retryTimeout }: RequestOptions): number {
    if (hasCode(error, 401) && this.#lastSuccess !== undefined) return Math.min(retryTimeout, TOKEN_RENEWAL_RETRY);
    if (!isRetriable(error)) return 0;
    if (this.#hasAnswered) return retryTimeout;
    return Math.min(retryTimeout, error instanceof ApiError ? FIRST_ERROR_RETRY : FIRST_CONTACT_RETRY);
  }

  async #retry<T>(
    request: Request,
    options: RequestOptions,
    waited: number,
    send: (attempt: Attempt) => Promise<T>,
  ): Promise<T> {
    const { signal, giveUpAt = Number.POSITIVE_INFINITY } = options;
    const usual = (request.method ?? 'GET') === 'GET' ? READ_SILENCE : WRITE_SILENCE;
    let silence = usual;
    let failingSince = this.clock.monotonic() - waited;
    for (let failures = 0; ; failures++) {
      try {
        const bearable = Math.max(wholeSeconds(giveUpAt - this.clock.monotonic()), SHORTEST_SILENCE);
        const result = await send({ signal, silence: Math.min(this.settings.requestTimeout || silence, bearable) });
        this.#hasAnswered = true;
        this.#lastSuccess = this.clock.monotonic();
        return result;
      } catch (error) {
        signal.throwIfAborted();
        this.#hasAnswered ||= error instanceof ApiError && error.code < 500;
        // One dead connection is no outage, however long it took to notice.
        if (failures === 0 && this.#hasAnswered) failingSince = this.clock.monotonic() - waited;
        const left = Math.min(failingSince + this.#retryTimeoutFor(error, options), giveUpAt) - this.clock.monotonic();
        if (left <= 0 || retryAfter(error) > left) throw error;
        // A server that is only slow gets longer each time.
        const wanted = error instanceof Silence ? Math.max(silence + READ_SILENCE, usual) : usual;
        silence = Math.max(Math.min(wanted, wholeSeconds(left)), SHORTEST_SILENCE);
        await this.clock.sleep(retryAfter(error) + Math.min(backoff(failures), left), signal);
      }
    }
  }

  /** One attempt. `onBegin` is told of a good reply's headers, and gives the silence that its body may keep. */
  #exchange(
    request: Request,
    { signal, silence }: Attempt,
    onText: (text: string) => void,
    onBegin?: () => number,
  ): Promise<void> {
    return withChildSignal(signal, async (attempt) => {
      await this.transport.logIn(attempt.signal);
      const expectWithin = (limit: number) =>
        setTimeout(() => {
          // Whatever dropped this connection in silence has probably dropped the idle ones too.
          this.transport.dropIdleConnections();
          attempt.abort(new Silence(`${this.transport.server} did not answer within ${limit / 1000}s`, true));
        }, limit);
      let timer = expectWithin(silence);
      try {
        const response = await this.#send(request, attempt.signal);
        const isGood = response.status >= 200 && response.status < 300;
        if (isGood && onBegin) {
          clearTimeout(timer);
          timer = expectWithin(onBegin());
        }
        let refusal = '';
        for await (const text of response.body.setEncoding('utf8')) {
          timer.refresh();
          if (isGood) onText(text);
          else refusal += text;
        }
        if (!isGood) throw this.#refusal(request, response, refusal);
      } catch (error) {
        attempt.signal.throwIfAborted();
        const isBrokenStream = error instanceof Error && 'code' in error && typeof error.code === 'string';
        if (!isBrokenStream || error instanceof InvalidError) throw error;
        throw new UnreachableError(`the connection to ${this.transport.server} broke: ${messageOf(error)}`, true);
      } finally {
        clearTimeout(timer);
      }
    });
  }

  async #send(request: Request, signal: AbortSignal): Promise<RawResponse> {
    const { method = 'GET', body, contentType, accept } = request;
    const sentAt = this.clock.monotonic();
    const response = await this.transport.send({
      method,
      path: urlOf(request),
      headers: {
        accept: accept ?? 'application/json',
        ...(body === undefined ? {} : { 'content-type': contentType ?? 'application/json' }),
      },
      body: body === undefined ? undefined : encodeBody(body),
      signal,
    });
    // An error page may come from a proxy, which has a clock of its own.
    if (response.status < 300) this.serverClock.observe(response.headers.date, sentAt);
    for (const [, text = ''] of String(response.headers.warning ?? '').matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g)) {
      this.settings.onWarning(text.replace(/\\(.)/g, '$1'));
    }
    return response;
  }

  #refusal({ path, accept }: Request, { status: code, headers }: RawResponse, text: string): Error {
    const own = parseStatus(text);
    // A gateway that has lost its route must not make an object seem deleted.
    if (code === 404 && own?.kind !== 'Status' && !accept && ALWAYS_SERVED.test(path)) return this.#notAnApiServer();
    const words = this.redactor.text(text.trim()).slice(0, 200);
    const status = own ?? { message: `the API server answered ${code}${words && `: ${words}`}` };
    const retryAfterSeconds = Number(headers['retry-after']);
    return new ApiError(
      code,
      retryAfterSeconds > 0 ? { ...status, details: { ...status.details, retryAfterSeconds } } : status,
    );
  }
}
