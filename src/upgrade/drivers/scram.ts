import { createHash, createHmac, pbkdf2Sync, randomBytes } from 'node:crypto';
import type { Login } from './login.js';

// SCRAM-SHA-256 (RFC 7677).

const hmac = (key: Buffer, text: string) => createHmac('sha256', key).update(text).digest();

export function scramKeys(
  password: string,
  salt: Buffer,
  rounds: number,
): Record<'client' | 'stored' | 'server', Buffer> {
  const salted = pbkdf2Sync(password.normalize('NFKC'), salt, rounds, 32, 'sha256');
  const client = hmac(salted, 'Client Key');
  return { client, stored: createHash('sha256').update(client).digest(), server: hmac(salted, 'Server Key') };
}

/** `exchange` sends one message, and resolves to the server's answer. */
export async function scramLogIn(
  { user, password }: Login,
  exchange: (message: string) => Promise<string>,
  ownNonce = randomBytes(18).toString('base64'),
): Promise<void> {
  const first = `n=${user.replaceAll('=', '=3D').replaceAll(',', '=2C')},r=${ownNonce}`;
  const challenge = await exchange(`n,,${first}`);
  const [, nonce, salt = '', rounds] = /^r=([^,]+),s=([^,]+),i=(\d{1,7})/.exec(challenge) ?? [];
  const keys = scramKeys(password, Buffer.from(salt, 'base64'), Number(rounds ?? 1));
  const last = `c=biws,r=${nonce}`;
  const signature = hmac(keys.stored, `${first},${challenge},${last}`);
  const proof = Buffer.from(keys.client.map((byte, i) => byte ^ (signature[i] ?? 0)));
  await exchange(`${last},p=${proof.toString('base64')}`);
}
