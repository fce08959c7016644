import { randomBytes } from 'node:crypto';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { run } from './run.js';
import type { Settings } from './settings.js';

/** A certificate and its key, both as PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

const NEW_CERTIFICATE = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365'.split(' ');
const SERVER_NAMES = 'IP:127.0.0.1,IP:10.96.0.1,IP:10.244.0.1,DNS:localhost,DNS:kubernetes.default.svc';

/** Makes the authority, the API server's certificate, an administrator's token and a kubeconfig that holds it. */
export async function writeCredentials({ dir, port }: Settings): Promise<void> {
  const authority = ['-subj', '/CN=rollwright-sandbox', '-keyout', 'ca.key', '-out', 'ca.crt'];
  await run(['openssl', ...NEW_CERTIFICATE, ...authority], { cwd: dir });
  const server = await sign(dir, '/CN=kube-apiserver', `subjectAltName=${SERVER_NAMES}`);
  const token = randomBytes(24).toString('hex');
  const ca = await readFile(join(dir, 'ca.crt'), 'base64');
  const kubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'sandbox',
    clusters: [{ name: 'sandbox', cluster: { server: `https://127.0.0.1:${port}`, 'certificate-authority-data': ca } }],
    users: [{ name: 'admin', user: { token } }],
    contexts: [{ name: 'sandbox', context: { cluster: 'sandbox', user: 'admin' } }],
  };
  const files = {
    'server.crt': server.cert,
    'server.key': server.key,
    'tokens.csv': `${token},admin,admin,system:masters\n`,
    kubeconfig: JSON.stringify(kubeconfig, null, 2),
  };
  for (const [name, content] of Object.entries(files)) await writeFile(join(dir, name), content, { mode: 0o600 });
}

/** Kubernetes reads the user from the common name, and the groups from the organisations. */
export function signClientCertificate(dir: string, user: string, groups: string[]): Promise<KeyPair> {
  const field = (name: string, value: string) => `/${name}=${value.replace(/[\\/+]/g, '\\$&')}`;
  const subject = field('CN', user) + groups.map((group) => field('O', group)).join('');
  return sign(dir, subject, 'extendedKeyUsage=clientAuth');
}

async function sign(dir: string, subject: string, extension: string): Promise<KeyPair> {
  const work = await mkdtemp(join(tmpdir(), 'rollwright-certificate-'));
  try {
    const issuer = ['-CA', join(dir, 'ca.crt'), '-CAkey', join(dir, 'ca.key')];
    const content = ['-subj', subject, '-addext', 'basicConstraints=CA:FALSE', '-addext', extension];
    await run(['openssl', ...NEW_CERTIFICATE, ...issuer, ...content, '-keyout', 'key', '-out', 'cert'], { cwd: work });
    return { cert: await readFile(join(work, 'cert'), 'utf8'), key: await readFile(join(work, 'key'), 'utf8') };
  } finally {
    await rm(work, { recursive: true });
  }
}
