import { createHash, createHmac, pbkdf2Sync, randomBytes } from 'node:crypto';
import type { Login } from './login.js';

/** Logs in by SCRAM-SHA-256 (RFC 7677). `exchange` sends one message, and resolves to the server's answer. */
export async function scram({ user, password }: Login, exchange: (message: string) => Promise<string>): Promise<void> {
  const hmac = (key: Buffer, text: string) => createHmac('sha256', key).update(text).digest();
  const first = `n=${user.replaceAll('=', '=3D').replaceAll(',', '=2C')},r=${randomBytes(18).toString('base64')}`;
  const challenge = await exchange(`n,,${first}`);
  const [, nonce, salt = '', rounds] = /^r=([^,]+),s=([^,]+),i=(\d{1,7})/.exec(challenge) ?? [];
  const salted = pbkdf2Sync(password.normalize('NFKC'), Buffer.from(salt, 'base64'), Number(rounds ?? 1), 32, 'sha256');
  const key = hmac(salted, 'Client Key');
  const last = `c=biws,r=${nonce}`;
  const signature = hmac(createHash('sha256').update(key).digest(), `${first},${challenge},${last}`);
  const proof = Buffer.from(key.map((byte, i) => byte ^ (signature[i] ?? 0)));
  await exchange(`${last},p=${proof.toString('base64')}`);
}
