import { setTimeout as sleep } from 'node:timers/promises';
import { openChannel, type RawResponse } from '../../kube/connection/network/channel.js';
import { InvalidError, messageOf, UnreachableError } from '../../kube/errors.js';
import { invalidAt } from '../document.js';
import { collect } from './stream.js';

const ATTEMPTS = 3;
const RETRY_MS = 1000;
const ATTEMPT_SECONDS = 120;
/** Go gives up after ten requests. */
const MAX_REDIRECTS = 9;

/** Like kubectl, honours the proxy variables, follows redirects, and tries again after a network error or a 5xx. */
export async function download(address: string, name: string, limit: number, signal?: AbortSignal): Promise<Buffer> {
  if (!URL.canParse(address)) throw invalidAt(name, 'this is not a valid URL');
  for (let attempt = 1; ; attempt++) {
    const closed = new AbortController();
    const close = () => closed.abort(new Error(`it did not finish within ${ATTEMPT_SECONDS} s`));
    const timer = setTimeout(close, ATTEMPT_SECONDS * 1000);
    signal?.addEventListener('abort', close);
    try {
      signal?.throwIfAborted();
      return await collect((await follow(new URL(address), closed.signal)).body, name, limit);
    } catch (error) {
      if (error instanceof InvalidError) throw error;
      if (attempt === ATTEMPTS || (error instanceof UnreachableError && !error.retriable)) {
        throw invalidAt(name, `cannot be downloaded: ${messageOf(error)}`);
      }
    } finally {
      signal?.removeEventListener('abort', close);
      clearTimeout(timer);
      close();
    }
    await sleep(RETRY_MS, undefined, { signal });
  }
}

async function follow(first: URL, signal: AbortSignal): Promise<RawResponse> {
  let url = first;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await get(url, signal);
    const { status, headers } = response;
    if (status === 200) return response;
    response.body.destroy();
    if (![301, 302, 303, 307, 308].includes(status) || !headers.location) {
      throw new UnreachableError(`the server answered ${status}`, status >= 500);
    }
    url = new URL(headers.location, url);
    if (!/^https?:$/.test(url.protocol)) throw new UnreachableError('it redirects to something other than HTTP', false);
  }
  throw new UnreachableError(`more than ${MAX_REDIRECTS} redirects`, false);
}

async function get(url: URL, signal: AbortSignal): Promise<RawResponse> {
  const login = Buffer.from(decodeURIComponent(`${url.username}:${url.password}`)).toString('base64');
  const headers = url.username || url.password ? { authorization: `Basic ${login}` } : {};
  const channel = await openChannel({ url, name: url.host }, process.env, signal);
  return channel.exchange({ method: 'GET', path: url.pathname + url.search, headers, signal });
}
