import { InvalidError } from '../errors.js';
import type { Fields } from './fields.js';
import type { Entry } from './kubeconfig.js';
import type { ConnectionOptions } from './options.js';

export type Pem = { path: string } | { text: string };

/** What one source (in-cluster files, kubeconfig, Ansible's variables, flags) says about the connection. */
export interface Settings {
  server?: string | undefined;
  authority?: Pem | undefined;
  insecure?: boolean | undefined;
  tlsServerName?: string | undefined;
  proxyUrl?: string | undefined;
  noProxy?: string | undefined;
  disableCompression?: boolean | undefined;
  /** The cluster's extension for credential plugins. */
  pluginConfig?: unknown;
  token?: string | undefined;
  tokenFile?: string | undefined;
  username?: string | undefined;
  password?: string | undefined;
  certificate?: Pem | undefined;
  key?: Pem | undefined;
  /** A kubeconfig user with an `exec` or `auth-provider` section. */
  login?: Entry | undefined;
  as?: string | undefined;
  asUid?: string | undefined;
  asGroups?: readonly string[] | undefined;
  asExtra?: [string, string[]][] | undefined;
}

export function pemFile(path: string | undefined): Pem | undefined {
  return path ? { path } : undefined;
}

export function pemField(fields: Fields, key: string): Pem | undefined {
  const text = fields.base64(`${key}-data`);
  const path = fields.path(key);
  if (text && path) throw fields.invalid(key, `and ${key}-data are both set; keep one`);
  return text ? { text } : pemFile(path);
}

export function clusterSettings({ fields }: Entry): Settings {
  return {
    server: fields.text('server'),
    authority: pemField(fields, 'certificate-authority'),
    insecure: fields.flag('insecure-skip-tls-verify'),
    tlsServerName: fields.text('tls-server-name'),
    proxyUrl: fields.text('proxy-url'),
    disableCompression: fields.flag('disable-compression'),
    pluginConfig: fields
      .children('extensions')
      .find((extension) => extension.text('name') === 'client.authentication.k8s.io/exec')
      ?.raw('extension'),
  };
}

export function userSettings(user: Entry): Settings {
  const { fields } = user;
  const extra = fields.child('as-user-extra');
  if (fields.raw('exec') && fields.raw('auth-provider')) {
    throw fields.invalid('exec', 'and auth-provider are both set; keep one');
  }
  return {
    token: fields.text('token'),
    tokenFile: fields.path('tokenFile'),
    username: fields.text('username'),
    password: fields.text('password'),
    certificate: pemField(fields, 'client-certificate'),
    key: pemField(fields, 'client-key'),
    login: fields.raw('exec') || fields.raw('auth-provider') ? user : undefined,
    as: fields.text('as'),
    asUid: fields.text('as-uid'),
    asGroups: fields.texts('as-groups'),
    asExtra: extra.keys().map((key) => [key, extra.texts(key)]),
  };
}

export function flagSettings(options: ConnectionOptions): Settings {
  return {
    server: options.server,
    authority: pemFile(options.certificateAuthority),
    insecure: options.insecureSkipTlsVerify || undefined,
    tlsServerName: options.tlsServerName,
    disableCompression: options.disableCompression || undefined,
    token: options.token,
    username: options.username,
    password: options.password,
    certificate: pemFile(options.clientCertificate),
    key: pemFile(options.clientKey),
    as: options.as,
    asUid: options.asUid,
    asGroups: options.asGroup?.length ? options.asGroup : undefined,
  };
}

/** Lays `over` on `base`. A setting also displaces those below that it would contradict. */
export function override(base: Settings, over: Settings): Settings {
  const kept = { ...base };
  if (over.server) kept.tlsServerName = undefined;
  if (over.insecure) kept.authority = undefined;
  if (over.authority) kept.insecure = undefined;
  if (over.token) kept.tokenFile = kept.username = kept.password = undefined;
  if (over.username || over.password) kept.token = kept.tokenFile = undefined;
  const given = Object.entries(over).filter(([, value]) => value !== undefined && value !== '');
  return { ...kept, ...Object.fromEntries(given) };
}

export function rejectContradictions(settings: Settings): void {
  if (settings.insecure && settings.authority) {
    throw new InvalidError('a certificate authority and insecure-skip-tls-verify are both set; keep one');
  }
  if ((settings.token || settings.tokenFile) && (settings.username || settings.password)) {
    throw new InvalidError('a token and a username or password are both set; keep one');
  }
  if (settings.password && !settings.username) throw new InvalidError('a password is set without a username');
  if (settings.certificate && !settings.key) throw new InvalidError('a client certificate is set without its key');
  if (!settings.as && (settings.asUid || settings.asGroups?.length || settings.asExtra?.length)) {
    throw new InvalidError('impersonating a group, UID or extra field needs a user to impersonate: add --as');
  }
}
