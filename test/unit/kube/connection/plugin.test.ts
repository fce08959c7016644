import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { echo, folderWith, kubeconfig, open, selfSigned, tlsServer } from './stage.js';

const apiVersion = 'client.authentication.k8s.io/v1';

async function withPlugin({ script = 'cat "$HERE/reply"', exec = {}, handler = echo, options = {} } = {}) {
  const { cluster } = await tlsServer(handler);
  const at = folderWith({ plugin: `#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >> "$HERE/runs"\n${script}\n`, runs: '' });
  const section = { apiVersion, command: './plugin', interactiveMode: 'Never', env: [{ name: 'HERE', value: at() }] };
  writeFileSync(at('config'), kubeconfig(cluster, { exec: { ...section, ...exec } }));
  return {
    ...(await open({ kubeconfig: at('config'), ...options })),
    at,
    cluster,
    reply: (status) => writeFileSync(at('reply'), JSON.stringify({ apiVersion, kind: 'ExecCredential', status })),
    runs: () => readFileSync(at('runs'), 'utf8').split('\n').filter(Boolean),
  };
}

test('runs once for many requests, and is told about the cluster', async () => {
  const { reply, seen, runs, cluster } = await withPlugin({ exec: { provideClusterInfo: true } });
  reply({ token: 't' });
  for (const { headers } of await Promise.all([seen(), seen(), seen()])) {
    expect(headers.authorization).toEqual(['Bearer t']);
  }
  expect(runs().map((run) => JSON.parse(run))).toMatchObject([{ apiVersion, spec: { interactive: false, cluster } }]);
});

test('replaces an expired client certificate, and the connections that used it', async () => {
  const { reply, seen } = await withPlugin();
  for (const name of ['first', 'second']) {
    const { cert, key } = selfSigned(name);
    reply({ clientCertificateData: cert, clientKeyData: key, expirationTimestamp: '2020-01-01T00:00:00Z' });
    expect((await seen()).client).toBe(name);
  }
});

test('runs once more when many requests are refused together', async () => {
  let valid = 'old';
  const { reply, get, runs } = await withPlugin({
    handler: ({ headers }, response) =>
      response.writeHead(headers.authorization === `Bearer ${valid}` ? 200 : 401).end(),
  });
  reply({ token: valid });
  await get();
  valid = 'new';
  reply({ token: valid });
  expect((await Promise.all([get(), get(), get()])).map(({ status }) => status)).toEqual([200, 200, 200]);
  expect(runs()).toHaveLength(2);
});

test('does not run when a token is given', async () => {
  const { seen, runs } = await withPlugin({ options: { token: 'flag' } });
  expect((await seen()).headers.authorization).toEqual(['Bearer flag']);
  expect(runs()).toEqual([]);
});

test.each([
  [{ exec: { command: 'no-such-plugin', installHint: 'Install\nit.' } }, 'was not found. Install it.'],
  [{ exec: { interactiveMode: 'Always' } }, 'needs a terminal'],
  [{ script: 'echo s3cret; exit 3', exec: { args: ['s3cret'] } }, 'exited with code 3'],
  [{ script: 'echo "{s3cret"' }, 'did not print an ExecCredential'],
  [{ script: 'echo "{apiVersion: v0, status: {token: s3cret}}"' }, 'did not answer in'],
])('a failing plugin gets a final error without secrets: %#', async (plugin, message) => {
  const error = await (await withPlugin(plugin)).get().catch((thrown) => thrown);
  expect(error).toMatchObject({ retriable: false, message: expect.stringContaining(message) });
  expect(error.message).not.toContain('s3cret');
});

test('close() ends a plugin that hangs', async () => {
  const { get, transport, at } = await withPlugin({ script: 'echo $$ > "$HERE/pid"; exec sleep 30' });
  const outcome = get().catch((error) => error.message);
  await vi.waitFor(() => expect(readFileSync(at('pid'), 'utf8')).toMatch(/\d\n/), 4000);
  transport.close();
  expect(await outcome).toContain('has been closed');
  await vi.waitFor(() => expect(() => process.kill(Number(readFileSync(at('pid'))), 0)).toThrow('ESRCH'), 4000);
});
