import type { KeyPair } from '../network/certificates.js';

export interface Credential {
  authorization?: string | undefined;
  keyPair?: KeyPair | undefined;
  /** Milliseconds since the epoch. Without it, the credential is used until the server refuses it. */
  expiresAt?: number | undefined;
}

/** Obtains a credential. `previous` has expired or been refused. */
export type CredentialSource = (previous: Credential | undefined) => Promise<Credential>;

/** Holds the current credential. However many requests need a new one, the source is asked once. */
export class CredentialCache {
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
