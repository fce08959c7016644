import { expect, test } from 'vitest';
import { Client } from '../../../src/kube/client.js';
import { Requester } from '../../../src/kube/http/requester.js';
import { KNOWN } from '../../../src/kube/resources.js';
import { kubeconfig, open, tlsServer } from './connection/stage.js';

const POD = { resource: KNOWN.Pod, namespace: 'shop', name: 'web' };
const pod = [200, { kind: 'Pod' }];
const page = (name, next) => [200, { kind: 'PodList', items: [{ metadata: { name } }], metadata: { continue: next } }];
const status = (code, headers) => [code, { kind: 'Status', message: `status ${code}` }, headers];

/** A client of a server that gives these replies in turn, and then the last one again. `null` is no reply. */
async function answeredWith(replies, { retryTimeout = 60_000, requestTimeout = undefined } = {}) {
  const urls = [];
  const { cluster } = await tlsServer((request, response) => {
    const reply = replies[Math.min(urls.push(request.url), replies.length) - 1];
    if (!reply) return;
    const [code, body, headers] = reply;
    response.writeHead(code, headers).end(typeof body === 'string' ? body : JSON.stringify(body));
  });
  const link = new Requester((await open(kubeconfig(cluster))).transport, { requestTimeout, onWarning() {} });
  return { urls, client: new Client(link, { signal: new AbortController().signal, retryTimeout }) };
}

test("a gateway's 404 or welcome page does not pass for the API server's word", async () => {
  const { client } = await answeredWith([
    pod,
    [404, '404 page not found'],
    [200, '<html>'],
    [200, {}],
    pod,
    status(404),
  ]);
  await client.get(POD);
  expect(await client.get(POD)).toEqual({ kind: 'Pod' });
  expect(await client.get(POD)).toBeUndefined();
});

test('a server that is not Kubernetes is named at the first request', async () => {
  const { client, urls } = await answeredWith([[404, 'Not Found']]);
  await expect(client.get(POD)).rejects.toThrow(/does not answer like a Kubernetes API server/);
  expect(urls).toHaveLength(1);
});

test.each([400, 401, 403, 422])('a first answer of %i is not asked for again', async (code) => {
  const { client, urls } = await answeredWith([status(code)]);
  await expect(client.get(POD)).rejects.toMatchObject({ code });
  expect(urls).toHaveLength(1);
});

test('gives up where Retry-After outlasts its retryTimeout', async () => {
  const { client, urls } = await answeredWith([status(429, { 'retry-after': '3600' })]);
  await expect(client.get(POD)).rejects.toMatchObject({ code: 429 });
  expect(urls).toHaveLength(1);
});

test('the time taken to notice one dead connection does not use up the retryTimeout', async () => {
  const { client } = await answeredWith([pod, null, pod], { retryTimeout: 500, requestTimeout: 1000 });
  await client.get(POD);
  expect(await client.get(POD)).toEqual({ kind: 'Pod' });
});

test('requests that queue behind an outage do not each sit it out again', async () => {
  const { client, urls } = await answeredWith([status(503)], { retryTimeout: 300 });
  await Promise.allSettled(Array.from({ length: 240 }, () => client.get(POD)));
  expect(urls.length).toBeLessThan(2 * 240);
});

test('a throttled request keeps its place, so no more than 24 are ever sent or waiting to be sent again', async () => {
  const { client, urls } = await answeredWith([...Array(24).fill(status(429, { 'retry-after': '1' })), pod]);
  await Promise.all(Array.from({ length: 100 }, (_, i) => client.get({ ...POD, name: `web-${i}` })));
  expect(new Set(urls.slice(0, 25)).size).toBeLessThanOrEqual(24);
  expect(urls).toHaveLength(124);
}, 30_000);

test('a list whose next page has expired begins again', async () => {
  const { client, urls } = await answeredWith([page('stale', 'x'), status(410), page('a', 'y'), page('b')]);
  expect((await client.list(POD)).items.map(({ kind, metadata }) => `${kind} ${metadata.name}`)).toEqual([
    'Pod a',
    'Pod b',
  ]);
  expect(urls.map((url) => /continue=(\w)/.exec(url)?.[1])).toEqual([undefined, 'x', undefined, 'y']);
});

test.each(['null\n', '{}\n', '<html>\n'])('a watch that sends %j is broken, and gives no event', async (text) => {
  const { client } = await answeredWith([[200, text]]);
  await expect(client.watch(POD, '1', () => expect.unreachable())).rejects.toThrow(/not an event/);
});

test("takes the time from good replies, and not from a gateway's error page", async () => {
  const date = 'Mon, 01 Jan 2001 00:00:00 GMT';
  const { client } = await answeredWith([status(503), [...pod, { date }]]);
  await client.get(POD);
  expect(new Date(client.now()).toISOString()).toMatch(/^2001-01-01T00:0/);
});

test.each([
  ['is silent', null, /did not answer within 3s/],
  ['errs', status(503), /status 503/],
])('a server that %s is asked only once when the time is up', async (_, reply, message) => {
  const { client, urls } = await answeredWith([pod, reply]);
  await client.get(POD);
  await expect(client.with({ giveUpAt: performance.now() }).get(POD)).rejects.toThrow(message);
  expect(urls).toHaveLength(2);
});
