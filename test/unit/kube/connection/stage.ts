import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:https';
import { connect, createServer as createTcpServer } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { openTransport } from '../../../../src/kube/connection/transport.js';

export function folderWith(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'rollwright-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content, { mode: 0o700 });
  }
  return (name = '') => join(folder, name);
}

export function selfSigned(name, altNames = 'IP:127.0.0.1,IP:::1') {
  const at = folderWith();
  const args = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -keyout key -out cert'.split(' ');
  execFileSync('openssl', [...args, '-subj', `/CN=${name}`, '-addext', `subjectAltName=${altNames}`], {
    cwd: at(),
    stdio: 'pipe',
  });
  return { cert: readFileSync(at('cert'), 'utf8'), key: readFileSync(at('key'), 'utf8') };
}

export const base64 = (text) => Buffer.from(text).toString('base64');

export function kubeconfig(cluster, user = {}, context = {}) {
  return JSON.stringify({
    'current-context': 'main',
    clusters: [{ name: 'main', cluster }],
    users: [{ name: 'main', user }],
    contexts: [{ name: 'main', context: { cluster: 'main', user: 'main', ...context } }],
  });
}

export async function listen(server, host = '127.0.0.1') {
  const sockets = new Set();
  server.on('connection', (socket) => sockets.add(socket.on('error', () => {})));
  await once(server.listen(0, host), 'listening');
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return { port: server.address().port, sockets };
}

export function echo(request, response) {
  const client = request.socket.getPeerCertificate?.().subject?.CN;
  response.end(JSON.stringify({ url: request.url, headers: request.headersDistinct, client }));
}

export async function tlsServer(handler = echo, { altNames = undefined, host = '127.0.0.1' } = {}) {
  const pair = selfSigned('server', altNames);
  const listening = await listen(
    createServer({ ...pair, requestCert: true, rejectUnauthorized: false }, handler),
    host,
  );
  const server = `https://${host.includes(':') ? `[${host}]` : host}:${listening.port}`;
  return { ...listening, cluster: { server, 'certificate-authority-data': base64(pair.cert) } };
}

/** Records what it is asked for, and leads every tunnel to `port` on loopback, whatever the name. */
export async function httpProxy(port, { status = 200, pair = undefined } = {}) {
  const asked = [];
  const server = pair ? createServer(pair, echo) : createHttpServer(echo);
  server.on('connect', (request, socket) => {
    asked.push({ target: request.url, authorization: request.headers['proxy-authorization'] });
    socket.write(`HTTP/1.1 ${status} Whatever\r\n\r\n`);
    if (status === 200) relay(socket, port);
  });
  return { asked, host: `127.0.0.1:${(await listen(server)).port}` };
}

export async function socksProxy(port) {
  const asked = [];
  const server = createTcpServer(async (socket) => {
    for (const reply of ['0502', '0100', '05000001000000000000']) {
      asked.push(String(await once(socket, 'data')));
      socket.write(Buffer.from(reply, 'hex'));
    }
    relay(socket, port);
  });
  return { asked, host: `127.0.0.1:${(await listen(server)).port}` };
}

function relay(socket, port) {
  const onward = connect(port, '127.0.0.1').on('error', () => socket.destroy());
  socket.on('close', () => onward.destroy());
  socket.pipe(onward).pipe(socket);
}

export async function open(options, env = {}) {
  const transport = await openTransport(typeof options === 'string' ? { kubeconfigText: options } : options, {
    HOME: folderWith()(),
    PATH: process.env.PATH,
    ...env,
  });
  onTestFinished(() => transport.close());
  const get = (signal = new AbortController().signal) => transport.send({ method: 'GET', path: '/api?a=b', signal });
  return { transport, get, seen: async () => json((await get()).body) };
}
