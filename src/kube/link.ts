import type { Status } from 'kubernetes-types/meta/v1.js';
import pLimit from 'p-limit';
import type { RawResponse, Transport } from './connection/transport.js';
import { ApiError, InvalidError, messageOf, UnreachableError } from './errors.js';
import { isMap } from './objects.js';
import { backoff, isPassing, pause, withChildSignal } from './retry.js';
import { ServerClock } from './server-clock.js';

export interface Request {
  method?: string;
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  body?: unknown;
  contentType?: string;
  accept?: string;
}

export interface Terms {
  signal: AbortSignal;
  /** For how long a fault that may pass is ridden out. */
  patience: number;
}

export interface LinkOptions {
  requestTimeout?: number | undefined;
  onWarning(message: string): void;
}

const FIRST_CONTACT_PATIENCE = 2000;
const READ_SILENCE = 8000;
// Admission webhooks may take 30 s, and the API server gives up on a write after 34.
const WRITE_SILENCE = 35_000;
const PARALLEL_REQUESTS = 24;

function statusOf(text: string, code: number): Status {
  try {
    const status: unknown = JSON.parse(text);
    if (isMap(status) && typeof status.message === 'string') return status as Status;
  } catch {
    // A proxy in between answers in its own words.
  }
  return { message: `the API server answered ${code}${text.trim() && `: ${text.trim().slice(0, 200)}`}` };
}

function retryAfter(error: unknown): number {
  return error instanceof ApiError ? (error.status.details?.retryAfterSeconds ?? 0) * 1000 : 0;
}

/**
 * Requests to one API server, repeated while their faults may pass. A write whose reply was lost is sent again too,
 * so each must be safe to repeat or carry a precondition.
 */
export class Link {
  readonly clock = new ServerClock();
  readonly #slots = pLimit(PARALLEL_REQUESTS);
  #hasAnswered = false;

  constructor(
    readonly transport: Transport,
    private readonly options: LinkOptions,
  ) {}

  text(request: Request, terms: Terms): Promise<string> {
    return this.#read(request, terms, (text) => text);
  }

  json<T>(request: Request, terms: Terms): Promise<T> {
    return this.#read(request, terms, (text): T => JSON.parse(text));
  }

  /** Hands over the text of a long reply as it comes, until that ends, breaks or is silent for too long. */
  stream(request: Request, terms: Terms, silence: number, onText: (text: string) => void): Promise<void> {
    return this.#persist(terms, async (failures) => {
      let hasBegun = false;
      const onBegin = () => {
        hasBegun = true;
        return silence;
      };
      await this.#exchange(request, terms.signal, failures, onText, onBegin).catch((error: unknown) => {
        if (!hasBegun || !(error instanceof UnreachableError)) throw error;
      });
    });
  }

  #read<T>(request: Request, terms: Terms, parse: (text: string) => T): Promise<T> {
    return this.#slots(() =>
      this.#persist(terms, async (failures) => {
        const chunks: string[] = [];
        await this.#exchange(request, terms.signal, failures, (text) => chunks.push(text));
        try {
          return parse(chunks.join(''));
        } catch {
          throw new UnreachableError(
            `${this.transport.server} does not answer like a Kubernetes API server`,
            this.#hasAnswered,
          );
        }
      }),
    );
  }

  async #persist<T>({ signal, patience }: Terms, attempt: (failures: number) => Promise<T>): Promise<T> {
    const began = performance.now();
    for (let failures = 0; ; failures++) {
      try {
        const result = await attempt(failures);
        this.#hasAnswered = true;
        return result;
      } catch (error) {
        signal.throwIfAborted();
        this.#hasAnswered ||= error instanceof ApiError && error.code !== 502 && error.code !== 504;
        const limit = this.#hasAnswered ? patience : Math.min(patience, FIRST_CONTACT_PATIENCE);
        const left = began + limit - performance.now();
        if (!isPassing(error) || left <= 0 || retryAfter(error) > left) throw error;
        await pause(retryAfter(error) + Math.min(backoff(failures), left), signal);
      }
    }
  }

  /** One attempt. `onBegin` is told of a good reply's headers, and gives the silence that its body may keep. */
  #exchange(
    request: Request,
    parent: AbortSignal,
    failures: number,
    onText: (text: string) => void,
    onBegin?: () => number,
  ): Promise<void> {
    const { method = 'GET' } = request;
    const usual = method === 'GET' ? READ_SILENCE * Math.min(failures + 1, 4) : WRITE_SILENCE;
    return withChildSignal(parent, async (attempt) => {
      await this.transport.logIn(attempt.signal);
      const expectWithin = (limit: number) =>
        setTimeout(() => {
          // Whatever dropped this connection in silence has probably dropped the idle ones too.
          this.transport.dropIdleConnections();
          attempt.abort(new UnreachableError(`${this.transport.server} did not answer within ${limit / 1000}s`, true));
        }, limit);
      let timer = expectWithin(this.options.requestTimeout || usual);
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
        if (!isGood) throw this.#refusal(response, refusal);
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

  async #send(
    { method = 'GET', path, query = {}, body, contentType, accept }: Request,
    signal: AbortSignal,
  ): Promise<RawResponse> {
    const given = Object.entries(query).flatMap(([key, value]) =>
      value === undefined ? [] : [[key, String(value)] as [string, string]],
    );
    const response = await this.transport.send({
      method,
      path: given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path,
      headers: {
        accept: accept ?? 'application/json',
        ...(body === undefined ? {} : { 'content-type': contentType ?? 'application/json' }),
      },
      body: body === undefined ? undefined : JSON.stringify(body),
      signal,
    });
    // An error page may come from a proxy, which has a clock of its own.
    if (response.status < 300) this.clock.observe(response.headers.date);
    for (const [, text = ''] of String(response.headers.warning ?? '').matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g)) {
      this.options.onWarning(text.replace(/\\(.)/g, '$1'));
    }
    return response;
  }

  #refusal({ status: code, headers }: RawResponse, text: string): ApiError {
    const status = statusOf(text, code);
    const retryAfterSeconds = Number(headers['retry-after']);
    return new ApiError(
      code,
      retryAfterSeconds > 0 ? { ...status, details: { ...status.details, retryAfterSeconds } } : status,
    );
  }
}
