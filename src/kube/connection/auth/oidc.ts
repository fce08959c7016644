import { text } from 'node:stream/consumers';
import { UnreachableError } from '../../errors.js';
import { isMapping } from '../fields.js';
import type { Entry } from '../kubeconfig.js';
import { readAuthority } from '../network/certificates.js';
import { type Exchange, openChannel } from '../network/channel.js';
import { pemField } from '../settings.js';
import type { Credential, CredentialSource } from './credential.js';
import { basic, bearer } from './headers.js';
import { checkWritable, readTokens, saveTokens, type Tokens, tokensOf } from './oidc-store.js';

const CLOCK_SKEW_MS = 10_000;
const ISSUER_LIMIT_MS = 30_000;

interface Reply {
  status: number;
  body: Record<string, unknown>;
}

interface Client {
  issuer: string;
  id: string;
  secret: string | undefined;
  ask(url: string, request: Pick<Exchange, 'method' | 'headers' | 'body'>): Promise<Reply>;
}

/** Credentials from a kubeconfig user's `auth-provider` section. */
export function oidcSource(user: Entry, server: string, env: NodeJS.ProcessEnv, closed: AbortSignal): CredentialSource {
  const client = clientOf(user, env, closed);
  let tokens = tokensOf(user);
  let stored = tokens;

  async function login(previous: Credential | undefined): Promise<Credential> {
    // kubectl, or another run of ours, may have refreshed since we started, which spends our refresh token.
    const latest = previous && (await readTokens(user));
    if (latest && (latest.id !== stored.id || latest.refresh !== stored.refresh)) tokens = stored = latest;
    const held = credentialOf(tokens.id);
    if (held && Date.now() < held.expiresAt) {
      if (held.authorization !== previous?.authorization || !tokens.refresh) return held;
    }
    if (!tokens.refresh) {
      throw new UnreachableError('there is no valid OIDC id-token and no refresh-token; log in again', false);
    }
    checkWritable(user);
    tokens = await refresh(client, tokens.refresh);
    await saveTokens(user, tokens);
    stored = tokens;
    const fresh = credentialOf(tokens.id);
    if (fresh) return fresh;
    throw new UnreachableError(`${client.issuer} gave no valid id_token; log in again with the scope openid`, false);
  }

  return (previous) =>
    login(previous).catch((error: unknown) => {
      if (!(error instanceof UnreachableError)) throw error;
      throw new UnreachableError(`cannot log in to ${server}: ${error.message}`, error.retriable);
    });
}

function clientOf(user: Entry, env: NodeJS.ProcessEnv, closed: AbortSignal): Client {
  const provider = user.fields.child('auth-provider');
  if (provider.text('name') !== 'oidc') {
    throw provider.invalid('name', 'must be oidc; use gke-gcloud-auth-plugin for GKE, and kubelogin for AKS');
  }
  const config = provider.child('config');
  const issuer = config.text('idp-issuer-url');
  const id = config.text('client-id');
  if (!isWebUrl(issuer)) throw config.invalid('idp-issuer-url', 'must be a URL');
  if (!id) throw config.invalid('client-id', 'is missing');
  const pem = pemField(config, 'idp-certificate-authority');
  const authority = pem && readAuthority(pem);

  const ask: Client['ask'] = async (address, request) => {
    const url = new URL(address);
    const name = `the OIDC issuer ${url.origin}`;
    const done = new AbortController();
    const onClose = () => done.abort(closed.reason);
    const timer = setTimeout(() => done.abort(new UnreachableError(`${name} does not answer`, true)), ISSUER_LIMIT_MS);
    closed.addEventListener('abort', onClose);
    try {
      closed.throwIfAborted();
      const channel = await openChannel({ url, name, authority }, env, done.signal);
      const response = await channel.exchange({ ...request, path: url.pathname + url.search, signal: done.signal });
      return { status: response.status, body: parseObject(await text(response.body)) };
    } finally {
      clearTimeout(timer);
      closed.removeEventListener('abort', onClose);
      done.abort();
    }
  };
  return { issuer: issuer.replace(/\/$/, ''), id, secret: config.text('client-secret'), ask };
}

async function refresh({ issuer, id, secret, ask }: Client, refreshToken: string): Promise<Tokens> {
  const discovery = await ask(`${issuer}/.well-known/openid-configuration`, { method: 'GET', headers: {} });
  const endpoint = discovery.body.token_endpoint;
  if (discovery.status !== 200 || !isWebUrl(endpoint)) throw refusal(`${issuer} names no token endpoint`, discovery);

  const post = (headers: Record<string, string>, fields: Record<string, string>) =>
    ask(endpoint, {
      method: 'POST',
      headers: { accept: 'application/json', 'content-type': 'application/x-www-form-urlencoded', ...headers },
      body: new URLSearchParams({ grant_type: 'refresh_token', refresh_token: refreshToken, ...fields }).toString(),
    });
  // Issuers differ in where they want the client's name. Go's OAuth library tries these two, in this order.
  let reply = await post({ authorization: basic(encodeURIComponent(id), encodeURIComponent(secret ?? '')) }, {});
  if (reply.status !== 200) reply = await post({}, { client_id: id, ...(secret && { client_secret: secret }) });
  if (reply.status !== 200) throw refusal(`${issuer} did not accept the refresh-token`, reply);

  const given = (value: unknown) => (typeof value === 'string' && value) || undefined;
  return { id: given(reply.body.id_token), refresh: given(reply.body.refresh_token) ?? refreshToken };
}

/** Only the standard error code is shown: some issuers repeat the token in their description. */
function refusal(problem: string, { status, body }: Reply): UnreachableError {
  const code = typeof body.error === 'string' && /^[a-z_]{1,40}$/.test(body.error) ? `, ${body.error}` : '';
  return new UnreachableError(`${problem} (HTTP ${status}${code})`, status >= 500 || status === 429);
}

function credentialOf(token: string | undefined): { authorization: string; expiresAt: number } | undefined {
  const { exp } = parseObject(Buffer.from(token?.split('.')[1] ?? '', 'base64url').toString());
  if (!token || !Number(exp)) return undefined;
  return { authorization: bearer(token), expiresAt: Number(exp) * 1000 - CLOCK_SKEW_MS };
}

function isWebUrl(value: unknown): value is string {
  return typeof value === 'string' && /^https?:\/\//.test(value) && URL.canParse(value);
}

function parseObject(json: string): Record<string, unknown> {
  try {
    const value: unknown = JSON.parse(json);
    return isMapping(value) ? value : {};
  } catch {
    return {};
  }
}
