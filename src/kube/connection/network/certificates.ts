import { X509Certificate } from 'node:crypto';
import { existsSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import { InvalidError } from '../../errors.js';
import { codeOf, readText } from '../files.js';
import type { Pem } from '../settings.js';

export interface KeyPair {
  cert: string;
  key: string;
}

const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];

export function readPem(what: string, pem: Pem): string {
  return 'text' in pem ? pem.text : readText(what, pem.path);
}

export function readAuthority(pem: Pem): string {
  const text = readPem('certificate authority', pem);
  try {
    // Node would take any text for an authority, and then blame the server's certificate.
    new X509Certificate(text);
  } catch {
    throw new InvalidError(`the certificate authority ${whence(pem)} holds no PEM certificate`);
  }
  return text;
}

/** kubectl trusts the system's authorities, a company's own among them; Node alone trusts only its built-in list. */
export function systemAuthorities(env: NodeJS.ProcessEnv): string | undefined {
  const exists = (path: string | undefined): path is string => path !== undefined && existsSync(path);
  const bundle = [env.SSL_CERT_FILE, ...SYSTEM_BUNDLES].find(exists);
  if (!bundle) return undefined;
  const paths = [bundle, env.NODE_EXTRA_CA_CERTS].filter(exists);
  return paths.map((path) => readText('certificate bundle', path)).join('\n');
}

export function readKeyPair(certificate: Pem, key: Pem): KeyPair {
  const pair = { cert: readPem('client certificate', certificate), key: readPem('client key', key) };
  const problem = keyPairProblem(pair);
  if (problem) throw new InvalidError(`cannot use the client certificate ${whence(certificate)}: ${problem}`);
  return pair;
}

export function keyPairProblem(pair: KeyPair): string | undefined {
  if (!pair.cert.includes('CERTIFICATE-----')) return 'it holds no PEM certificate';
  if (!pair.key.includes('PRIVATE KEY-----')) return 'its key is not a PEM private key';
  if (/ENCRYPTED PRIVATE KEY|4,ENCRYPTED/.test(pair.key)) return 'its key is encrypted';
  try {
    createSecureContext(pair);
    return undefined;
  } catch (error) {
    return codeOf(error).includes('MISMATCH')
      ? 'its key does not match'
      : `it or its key is damaged (${codeOf(error)})`;
  }
}

function whence(pem: Pem): string {
  return 'path' in pem ? pem.path : 'in the kubeconfig';
}
