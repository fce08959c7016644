import { expect, test } from 'vitest';
import { chooseProxy } from '../../../../src/kube/connection/network/proxy-rules.js';
import { base64, echo, folderWith, httpProxy, kubeconfig, open, selfSigned, socksProxy, tlsServer } from './stage.js';

test.each([
  ['https://api.example', '', true],
  ['http://api.example', '', false],
  ['https://localhost', '', false],
  ['https://127.0.0.9', '', false],
  ['https://[::1]', '', false],
  ['https://api.example', '*', false],
  ['https://api.example', 'other, EXAMPLE', false],
  ['https://api.example', 'ample', true],
  ['https://api.example', '.api.example', true],
  ['https://api.example', '*.example:443', false],
  ['https://api.example:6443', 'api.example:443', true],
  ['https://192.0.2.1', '192.0.2.0/24', false],
  ['https://192.0.2.1', '192.0.2.0/99,2.1', true],
  ['https://[2001:db8::1]', '[2001:db8:0::1]:443', false],
])('with an HTTPS proxy, %s under NO_PROXY=%s is proxied: %s', (url, NO_PROXY, proxied) => {
  expect(chooseProxy(new URL(url), {}, { https_proxy: 'proxy:3128', NO_PROXY }) !== undefined).toBe(proxied);
});

test.each(['http', 'https'])('tunnels through an %s proxy, with its password', async (scheme) => {
  const { cluster, port } = await tlsServer();
  const pair = scheme === 'https' ? selfSigned('proxy') : undefined;
  const { host, asked } = await httpProxy(port, { pair });
  const env = { SSL_CERT_FILE: pair && folderWith({ ca: pair.cert })('ca') };
  const { seen } = await open(kubeconfig({ ...cluster, 'proxy-url': `${scheme}://me:p%40ss@${host}` }), env);
  expect((await seen()).headers['proxy-authorization']).toBeUndefined();
  expect(asked).toEqual([{ target: `127.0.0.1:${port}`, authorization: `Basic ${base64('me:p@ss')}` }]);
});

test('lets a SOCKS5 proxy resolve the name', async () => {
  const { cluster, port } = await tlsServer(echo, { altNames: 'DNS:localhost' });
  const { host, asked } = await socksProxy(port);
  const server = `https://localhost:${port}`;
  const { get } = await open(kubeconfig({ ...cluster, server, 'proxy-url': `socks5://me:pw@${host}` }));
  expect((await get()).status).toBe(200);
  expect(asked.slice(1)).toEqual([expect.stringContaining('pw'), expect.stringContaining('localhost')]);
});

test('hands plain HTTP requests to the proxy', async () => {
  const { host } = await httpProxy(1);
  const { seen } = await open(kubeconfig({ server: 'http://127.0.0.1:1', 'proxy-url': `http://${host}` }));
  expect((await seen()).url).toBe('http://127.0.0.1:1/api?a=b');
});

test("reports a refusal as the proxy's, without the password", async () => {
  const { host } = await httpProxy(1, { status: 403 });
  const { get } = await open(kubeconfig({ server: 'https://127.0.0.1:1', 'proxy-url': `http://me:pw@${host}` }));
  await expect(get()).rejects.toMatchObject({
    message: `cannot reach https://127.0.0.1:1 through the proxy http://${host}: the proxy refused the tunnel (HTTP 403)`,
    retriable: false,
  });
});
