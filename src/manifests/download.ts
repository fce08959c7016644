import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { InvalidError, messageOf } from '../kube/errors.js';
import { collect } from './collect.js';
import { refusal } from './document.js';

const ATTEMPTS = 3;
const RETRY_MS = 1000;
const SILENCE_MS = 30_000;
const MAX_REDIRECTS = 10;

/** Like kubectl, follows redirects, and tries again after a network error or a 5xx. */
export async function download(address: string, name: string, limit: number, signal?: AbortSignal): Promise<Buffer> {
  if (!URL.canParse(address)) throw refusal(name, 'this is not a valid URL');
  for (let attempt = 1; ; attempt++) {
    try {
      return await collect(await follow(new URL(address), name, signal), name, limit, signal);
    } catch (error) {
      if (error instanceof InvalidError) throw error;
      const cause = messageOf(error) || (error as NodeJS.ErrnoException).code;
      if (attempt === ATTEMPTS) throw refusal(name, `cannot be downloaded: ${cause}`);
      await sleep(RETRY_MS, undefined, { signal });
    }
  }
}

async function follow(first: URL, name: string, signal?: AbortSignal): Promise<IncomingMessage> {
  let url = first;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await get(url, signal);
    const { statusCode = 0, headers } = response;
    if (statusCode === 200) return response;
    response.destroy();
    if (statusCode >= 500) throw new Error(`the server answered ${statusCode}`);
    if (![301, 302, 303, 307, 308].includes(statusCode) || !headers.location) {
      throw refusal(name, `cannot be downloaded: the server answered ${statusCode}; check the URL`);
    }
    url = new URL(headers.location, url);
  }
  throw refusal(name, `cannot be downloaded: more than ${MAX_REDIRECTS} redirects`);
}

async function get(url: URL, signal?: AbortSignal): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const options = { agent: false, signal, timeout: SILENCE_MS, headers: { 'user-agent': 'rollwright' } };
    const request = (url.protocol === 'https:' ? https : http).get(url, options, resolve);
    request.on('error', reject).on('timeout', () => request.destroy(new Error('the server went silent')));
  });
}
