import { createHash, randomBytes } from 'node:crypto';
import type { Login } from '../../login.js';

const HASHES: Readonly<Record<string, string>> = { MD5: 'md5', 'SHA-256': 'sha256' };

/** Gives the Authorization header for one request. */
export type Signer = (method: string, uri: string) => string;

function fieldsOf(challenge: string): Record<string, string | undefined> {
  const pairs = [...challenge.matchAll(/(\w+)=(?:"([^"]*)"|([^,\s]*))/g)];
  return Object.fromEntries(pairs.map(([, name, quoted, bare]) => [name, quoted ?? bare]));
}

/** HTTP Digest (RFC 7616) where the server offers it, else Basic. `challenges` are its WWW-Authenticate headers. */
export function signerFor(challenges: readonly string[], { user, password }: Login): Signer {
  const digests = challenges.filter((challenge) => /^digest /i.test(challenge)).map(fieldsOf);
  const { realm, nonce, opaque, algorithm = 'MD5' } = digests.find((one) => HASHES[one.algorithm ?? 'MD5']) ?? {};
  if (nonce === undefined) return () => `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;
  const hash = (...parts: unknown[]) =>
    createHash(HASHES[algorithm] ?? '')
      .update(parts.join(':'))
      .digest('hex');
  let count = 0;
  return (method, uri) => {
    const [nc, cnonce] = [(++count).toString(16).padStart(8, '0'), randomBytes(12).toString('hex')];
    const response = hash(hash(user, realm, password), nonce, nc, cnonce, 'auth', hash(method, uri));
    const quoted = Object.entries({ username: user, realm, nonce, uri, cnonce, response, opaque }).flatMap(
      ([name, value]) => (value === undefined ? [] : `${name}="${value.replace(/["\\]/g, '\\$&')}"`),
    );
    return `Digest ${quoted.join(', ')}, algorithm=${algorithm}, qop=auth, nc=${nc}`;
  };
}
