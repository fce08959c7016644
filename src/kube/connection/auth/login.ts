import { InvalidError } from '../../errors.js';
import type { Destination } from '../destination.js';
import { readText } from '../files.js';
import { readKeyPair } from '../network/certificates.js';
import type { Settings } from '../settings.js';
import type { Credential, CredentialSource } from './credential.js';
import { basic, bearer, userInfo } from './headers.js';

const REREAD_FILES_MS = 60_000;

export async function credentialSource(
  destination: Destination,
  env: NodeJS.ProcessEnv,
  closed: AbortSignal,
): Promise<CredentialSource> {
  const { settings, url, server } = destination;
  const inUrl = userInfo(url);
  const fallback = inUrl && basic(inUrl.username, inUrl.password);
  // Like kubectl, keep the configured credentials off a connection that anyone can read.
  if (url.protocol === 'http:') return async () => ({ authorization: fallback });

  const stored = readStored(settings, fallback);
  const { login } = settings;
  if (login && !(settings.token || settings.tokenFile || settings.username)) {
    if (login.fields.raw('auth-provider')) {
      const oidc = (await import('./oidc.js')).oidcSource(login, server, env, closed);
      return async (previous) => ({ ...(await oidc(previous)), keyPair: stored.keyPair });
    }
    if (!stored.keyPair) {
      return (await import('./exec-plugin.js')).pluginSource(login.fields.child('exec'), destination, env, closed);
    }
  }
  return async (previous) => {
    if (!previous) return stored;
    try {
      return readStored(settings, fallback);
    } catch {
      // A file that is being rotated can be missing or half written for a moment.
      return { ...previous, expiresAt: Date.now() + 1000 };
    }
  };
}

function readStored(settings: Settings, fallback: string | undefined): Credential {
  const { username, password, certificate, key } = settings;
  const token = readToken(settings);
  const withoutToken = username ? basic(username, password ?? '') : fallback;
  return {
    authorization: token ? bearer(token) : withoutToken,
    keyPair: certificate && key && readKeyPair(certificate, key),
    expiresAt: Date.now() + REREAD_FILES_MS,
  };
}

function readToken({ token, tokenFile }: Settings): string | undefined {
  if (!tokenFile) return token;
  try {
    const text = readText('token file', tokenFile).trim();
    if (!text) throw new InvalidError(`the token file ${tokenFile} is empty`);
    return text;
  } catch (error) {
    if (token) return token;
    throw error;
  }
}
