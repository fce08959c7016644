import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTcpServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { createGzip } from 'node:zlib';
import { expect, onTestFinished, test, vi } from 'vitest';
import { base64, echo, folderWith, kubeconfig, listen, open, selfSigned, tlsServer } from './stage.js';

test('sends token, certificate and impersonation under the path prefix, on one connection until it is dropped', async () => {
  const { cluster, sockets } = await tlsServer();
  const { cert, key } = selfSigned('alice');
  const pair = { 'client-certificate-data': base64(cert), 'client-key-data': base64(key) };
  const user = { ...pair, token: 't', as: 'bob', 'as-groups': ['a', 'b'], 'as-user-extra': { 'a/b': ['c'] } };
  const { seen, transport } = await open(kubeconfig({ ...cluster, server: `${cluster.server}/k8s/` }, user));
  await seen();
  expect(await seen()).toMatchObject({
    url: '/k8s/api?a=b',
    client: 'alice',
    headers: { authorization: ['Bearer t'], 'impersonate-group': ['a', 'b'], 'impersonate-extra-a%2fb': ['c'] },
  });
  expect(sockets.size).toBe(1);
  transport.dropIdleConnections();
  await seen();
  expect(sockets.size).toBe(2);
});

test('sends basic authentication over TLS, and no credentials over plain HTTP', async () => {
  const user = { username: 'me', password: 'pw' };
  const secure = await open(kubeconfig((await tlsServer()).cluster, user));
  expect((await secure.seen()).headers.authorization).toEqual([`Basic ${base64('me:pw')}`]);
  const plain = await open(kubeconfig({ server: `127.0.0.1:${(await listen(createServer(echo))).port}` }, user));
  expect((await plain.seen()).headers.authorization).toBeUndefined();
});

test('verifies the certificate of an IPv6 address', async () => {
  const { cluster, port } = await tlsServer(echo, { altNames: 'IP:::1' });
  expect((await (await open(kubeconfig({ ...cluster, 'tls-server-name': '::1' }))).get()).status).toBe(200);
  await expect((await open(kubeconfig(cluster))).get()).rejects.toThrow(`${port}: its certificate is for another name`);
});

test('verifies the server whatever NODE_TLS_REJECT_UNAUTHORIZED says, until the user turns that off', async () => {
  vi.stubEnv('NODE_TLS_REJECT_UNAUTHORIZED', '0');
  onTestFinished(() => void vi.unstubAllEnvs());
  const { server } = (await tlsServer()).cluster;
  await expect((await open({ server })).get()).rejects.toMatchObject({
    retriable: false,
    message: expect.stringContaining('not signed'),
  });
  expect((await (await open({ server, insecureSkipTlsVerify: true })).get()).status).toBe(200);
});

test('tries again after a 401 only if the token file has changed', async () => {
  const tokens = [];
  const { cluster } = await tlsServer(({ headers }, response) => {
    tokens.push(headers.authorization);
    response.writeHead(headers.authorization === 'Bearer new' ? 200 : 401).end();
  });
  const tokenFile = folderWith({ token: 'old\n' })('token');
  const { get } = await open(kubeconfig(cluster, { tokenFile }));
  expect((await get()).status).toBe(401);
  writeFileSync(tokenFile, 'new');
  expect((await get()).status).toBe(200);
  expect(tokens).toEqual(['Bearer old', 'Bearer old', 'Bearer new']);
});

test.each([
  ['a cut', ({ sockets }) => [...sockets][0].destroy(), 'the connection was cut'],
  ['an abort', ({ abort }) => abort.abort(new Error('enough')), /^enough$/],
  ['close()', ({ transport }) => transport.close(), 'has been closed'],
])('streams a compressed body, and fails it on %s', async (_, interrupt, message) => {
  const { cluster, sockets } = await tlsServer((_request, response) => {
    const gzip = createGzip();
    gzip.pipe(response.writeHead(200, { 'content-encoding': 'gzip' }));
    gzip.write('event');
    gzip.flush();
  });
  const { get, transport } = await open(kubeconfig(cluster));
  const abort = new AbortController();
  const { body } = await get(abort.signal);
  expect(String(await once(body, 'data'))).toBe('event');
  interrupt({ sockets, abort, transport });
  await expect(text(body)).rejects.toThrow(message);
});

test('gives up on a handshake that stalls', { timeout: 20_000 }, async () => {
  const server = `https://127.0.0.1:${(await listen(createTcpServer())).port}`;
  const { get } = await open({ server });
  await expect(get(AbortSignal.timeout(20))).rejects.toMatchObject({ name: 'TimeoutError' });
  await expect(get()).rejects.toMatchObject({
    message: `cannot reach ${server}: no connection within 5 s`,
    retriable: true,
  });
});
