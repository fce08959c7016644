import { resolve, sep } from 'node:path';
import type { Destination } from './destination.js';
import type { Entry } from './kubeconfig.js';
import type { Pem } from './settings.js';

const NAME = 'rollwright-connection';

function pem(field: string, value: Pem | undefined): Record<string, string> {
  if (!value) return {};
  return 'path' in value
    ? { [field]: resolve(value.path) }
    : { [`${field}-data`]: Buffer.from(value.text).toString('base64') };
}

function loginOf({ fields }: Entry): object {
  if (!fields.raw('exec')) return { 'auth-provider': fields.raw('auth-provider') };
  const exec = fields.child('exec');
  const command = exec.text('command') ?? '';
  const isPath = command.includes('/') || command.includes(sep);
  return { exec: { ...(fields.raw('exec') as object), command: isPath ? exec.path('command') : command } };
}

/**
 * A kubeconfig whose current context leads kubectl and Helm where this connection leads, whichever flags chose it. It is
 * to stand in `KUBECONFIG` before the destination's own files, whose other contexts stay in reach.
 */
export function exportKubeconfig({ settings, namespace, context = NAME }: Destination): string {
  const { login, pluginConfig } = settings;
  const cluster = {
    server: settings.server,
    ...pem('certificate-authority', settings.authority),
    'insecure-skip-tls-verify': settings.insecure,
    'tls-server-name': settings.tlsServerName,
    'proxy-url': settings.proxyUrl,
    extensions: pluginConfig ? [{ name: 'client.authentication.k8s.io/exec', extension: pluginConfig }] : undefined,
  };
  const logsIn = login && !(settings.token || settings.tokenFile || settings.username);
  const user = {
    token: settings.token,
    tokenFile: settings.tokenFile,
    username: settings.username,
    password: settings.password,
    ...pem('client-certificate', settings.certificate),
    ...pem('client-key', settings.key),
    ...(logsIn && loginOf(login)),
    as: settings.as,
    'as-uid': settings.asUid,
    'as-groups': settings.asGroups,
    'as-user-extra': settings.asExtra && Object.fromEntries(settings.asExtra),
  };
  // kubectl saves a renewed OIDC token where it found the old one, which the issuer may have withdrawn by then.
  const staysHome = logsIn && login.file && login.fields.raw('auth-provider') && !settings.as;
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': context,
    contexts: [{ name: context, context: { cluster: NAME, user: staysHome ? login.name : NAME, namespace } }],
    clusters: [{ name: NAME, cluster }],
    users: staysHome ? [] : [{ name: NAME, user }],
  });
}
