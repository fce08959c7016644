import { execFileSync } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createServer as createTlsServer } from 'node:tls';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { SYSTEM_CLOCK } from '../../../../../src/base/clock.js';
import { Endpoint } from '../../../../../src/upgrade/drivers/infinispan/connection/endpoint.js';
import { findKeystore } from '../../../../../src/upgrade/drivers/infinispan/connection/keystores.js';
import { PodConfig } from '../../../../../src/upgrade/drivers/pod-config.js';

const folder = mkdtempSync(join(tmpdir(), 'rollwright-keystores-'));
afterAll(() => rmSync(folder, { recursive: true }));

function identity(name: string, keyType: string) {
  const openssl = (words: string) => execFileSync('openssl', words.split(' '), { cwd: folder, stdio: 'pipe' });
  openssl(`req -x509 -newkey ${keyType} -nodes -subj /CN=grid -keyout ${name}.key -out ${name}.crt`);
  const [key, cert] = ['key', 'crt'].map((ending) => readFileSync(join(folder, `${name}.${ending}`)));
  const pkcs12 = (...flags: string[]) =>
    openssl([`pkcs12 -export -inkey ${name}.key -in ${name}.crt -passout pass:hunter2`, ...flags].join(' '));
  return { key, cert, pkcs12 };
}

const RSA = identity('rsa', 'rsa:2048');
const EC = identity('ec', 'ec -pkeyopt ec_paramgen_curve:P-256');

/** A container that mounts these files from one Secret. */
function mounting(files: Record<string, string | Buffer>) {
  const data = Object.fromEntries(
    Object.entries(files).map(([key, file]) => [key, Buffer.from(file).toString('base64')]),
  );
  const container = {
    env: [{ name: 'STORE', value: 'hunter2' }],
    volumeMounts: [{ name: 'all', mountPath: '/etc/all' }],
  };
  const pod = { spec: { volumes: [{ name: 'all', secret: { secretName: 'all' } }] } };
  return new PodConfig({ get: async () => ({ data }) }, 'shop', pod, container);
}

const padded = (text: string) => `${'# a comment\n'.repeat(30)}${text}\n`;

test.for([
  ['YAML', RSA, [], padded('keystore:\n  password: hunter2')],
  ['XML', EC, [], padded('<keystore path="store" password="hunter2"/>')],
  ['a variable', RSA, [], padded(`"password": "\${env.STORE}"`)],
  ['the identities batch, and old ciphers', RSA, ['-legacy'], padded('credentials add keystore -c hunter2 -p other')],
  ['a file of its own', RSA, [], 'hunter2\n'],
])('a PKCS#12 file opens with a password from %s', async ([_, { cert, pkcs12 }, flags, config]) => {
  const isOurs = ({ fingerprint256 }) => fingerprint256 === new X509Certificate(cert).fingerprint256;
  expect(await findKeystore(mounting({ store: pkcs12(...flags), config }), isOurs)).toMatchObject({
    path: '/etc/all/store',
    type: 'pkcs12',
    password: 'hunter2',
  });
  expect(await findKeystore(mounting({ store: pkcs12(...flags), config: 'password: wrong' }), isOurs)).toBeUndefined();
});

async function endpointOf(server, files: Record<string, string | Buffer>, checked = new Set<string>()) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close());
  const dial = async () => connect(server.address().port, '127.0.0.1');
  return new Endpoint('pod/grid-0', dial, () => mounting({ config: 'keystore:', ...files }), checked, SYSTEM_CLOCK);
}

test('a server is spoken to only if it shows the certificate that its pod mounts', async () => {
  const serving = () => createTlsServer(RSA, (socket) => socket.on('error', () => {}).end('hello'));
  const checked = new Set<string>();
  await (await endpointOf(serving(), { 'tls.crt': RSA.cert }, checked)).connect().then((first) => first.resume());
  // The Secret has been renewed since.
  const socket = await (await endpointOf(serving(), { 'tls.crt': EC.cert }, checked)).connect();
  expect(String(await once(socket, 'data'))).toBe('hello');
  await expect((await endpointOf(serving(), { 'tls.crt': EC.cert })).connect()).rejects.toThrow(
    'shows a TLS certificate',
  );
});

test('a keystore that only the transport uses leaves the endpoint plain', async () => {
  const plain = createServer((socket) =>
    socket
      .on('error', () => {})
      .end('HTTP/1.1 400 Bad Request\r\n\r\n')
      .resume(),
  );
  const endpoint = await endpointOf(plain, { 'tls.crt': RSA.cert });
  expect(String(await once(await endpoint.connect(), 'data'))).toContain('HTTP/1.1');
  expect(endpoint.certificate).toBeUndefined();
});
