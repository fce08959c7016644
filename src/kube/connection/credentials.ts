import { InvalidError } from '../errors.js';
import { type KeyPair, readKeyPair } from './certificates.js';
import type { Destination } from './destination.js';
import { readText } from './files.js';
import { basic, bearer, userInfo } from './headers.js';
import type { Settings } from './settings.js';

export interface Credential {
  authorization?: string | undefined;
  keyPair?: KeyPair | undefined;
  /** Milliseconds since the epoch. Without it, the credential is used until the server refuses it. */
  expiresAt?: number | undefined;
}

/** Obtains a credential. `previous` has expired or been refused. */
export type CredentialSource = (previous: Credential | undefined) => Promise<Credential>;

const REREAD_FILES_MS = 60_000;

/** Holds the current credential. However many requests need a new one, the source is asked once. */
export class Credentials {
  private current: Credential | undefined;
  private refused = false;
  private pending: Promise<Credential> | undefined;

  constructor(private readonly source: CredentialSource) {}

  async get(): Promise<Credential> {
    if (this.current && !this.refused && Date.now() < (this.current.expiresAt ?? Infinity)) return this.current;
    this.pending ??= this.obtain().finally(() => {
      this.pending = undefined;
    });
    return this.pending;
  }

  refuse(credential: Credential): void {
    if (credential === this.current) this.refused = true;
  }

  private async obtain(): Promise<Credential> {
    this.current = await this.source(this.current);
    this.refused = false;
    return this.current;
  }
}

export function sameKeyPair(one: KeyPair | undefined, other: KeyPair | undefined): boolean {
  return one?.cert === other?.cert && one?.key === other?.key;
}

export async function credentialSource(destination: Destination): Promise<CredentialSource> {
  const { settings, url } = destination;
  const inUrl = userInfo(url);
  const fallback = inUrl && basic(inUrl.username, inUrl.password);
  // Like kubectl, keep the configured credentials off a connection that anyone can read.
  if (url.protocol === 'http:') return async () => ({ authorization: fallback });

  const stored = readStored(settings, fallback);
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
