import { createHmac } from 'node:crypto';
import { expect, test } from 'vitest';
import { scramKeys, scramLogIn } from '../../../../src/upgrade/drivers/scram.js';

// The example in section 3 of RFC 7677.
const OWN_NONCE = 'rOprNGfwEbeRWgbNEkqO';
const NONCE = `${OWN_NONCE}%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0`;
const SALT = 'W22ZaJ0SNY7soEsUEjb6gQ==';
const CHALLENGE = `r=${NONCE},s=${SALT},i=4096`;

test("a login sends the standard's proof", async () => {
  const sent: string[] = [];
  const exchange = async (message: string) => {
    sent.push(message);
    return CHALLENGE;
  };
  await scramLogIn({ user: 'user', password: 'pencil' }, exchange, OWN_NONCE);
  expect(sent).toEqual([
    `n,,n=user,r=${OWN_NONCE}`,
    `c=biws,r=${NONCE},p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=`,
  ]);
});

test("the server's key gives the standard's signature", () => {
  const { server } = scramKeys('pencil', Buffer.from(SALT, 'base64'), 4096);
  const signature = createHmac('sha256', server).update(`n=user,r=${OWN_NONCE},${CHALLENGE},c=biws,r=${NONCE}`);
  expect(signature.digest('base64')).toBe('6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=');
});
