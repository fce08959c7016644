import { readdirSync, readFileSync, statSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { folderWith, kubeconfig, open, tlsServer } from './stage.js';

const jwt = (exp) => `e30.${Buffer.from(JSON.stringify({ exp })).toString('base64url')}.x`;
const FRESH = jwt(4e9);

async function withIssuer(idToken, refreshToken) {
  const grants = [];
  const issuer = await tlsServer(async (request, response) => {
    if (request.method === 'GET') return response.end(`{"token_endpoint":"https://${request.headers.host}/token"}`);
    grants.push(new URLSearchParams(await text(request)).get('refresh_token'));
    if (grants.at(-1) !== 'good') return response.writeHead(400).end('{"error":"invalid_grant"}');
    return response.end(JSON.stringify({ id_token: FRESH, refresh_token: 'rotated' }));
  });
  const config = {
    'idp-issuer-url': issuer.cluster.server,
    'idp-certificate-authority-data': issuer.cluster['certificate-authority-data'],
    'client-id': 'kube',
    'id-token': idToken,
    'refresh-token': refreshToken,
  };
  const json = kubeconfig((await tlsServer()).cluster, { 'auth-provider': { name: 'oidc', config } });
  const before = `# mine\n${stringify(JSON.parse(json))}`;
  const at = folderWith({ config: before });
  return { ...(await open({ kubeconfig: at('config') })), grants, at, before };
}

test('uses a valid id-token without asking the issuer', async () => {
  const { seen, grants } = await withIssuer(jwt(5e9), 'good');
  expect((await seen()).headers.authorization).toEqual([`Bearer ${jwt(5e9)}`]);
  expect(grants).toEqual([]);
});

test('refreshes an expired id-token once, and changes only the tokens in the kubeconfig', async () => {
  const { seen, grants, at, before } = await withIssuer(jwt(1), 'good');
  for (const { headers } of await Promise.all([seen(), seen()]))
    expect(headers.authorization).toEqual([`Bearer ${FRESH}`]);
  expect(grants).toEqual(['good']);
  expect(readFileSync(at('config'), 'utf8')).toBe(before.replace(jwt(1), FRESH).replace(': good', ': rotated'));
  expect(statSync(at('config')).mode & 0o777).toBe(0o700);
  expect(readdirSync(at())).toEqual(['config']);
});

test('a refused refresh is final, and leaves the kubeconfig alone', async () => {
  const { get, at, before } = await withIssuer(jwt(1), 'spent');
  await expect(get()).rejects.toMatchObject({ retriable: false, message: expect.stringContaining('invalid_grant') });
  expect(readFileSync(at('config'), 'utf8')).toBe(before);
});
