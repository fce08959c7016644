import { sep } from 'node:path';
import { UnreachableError } from '../../errors.js';
import { type Fields, isMapping } from '../fields.js';
import { keyPairProblem, readPem } from '../network/certificates.js';
import type { Settings } from '../settings.js';
import type { Credential, CredentialSource } from './credential.js';
import { runPlugin } from './exec-plugin-process.js';
import { bearer } from './headers.js';

const V1 = 'client.authentication.k8s.io/v1';
const V1BETA1 = 'client.authentication.k8s.io/v1beta1';

/** Credentials from the program that a kubeconfig user's `exec` section names. */
export function pluginSource(
  exec: Fields,
  { server, settings }: { server: string; settings: Settings },
  env: NodeJS.ProcessEnv,
  closed: AbortSignal,
): CredentialSource {
  const apiVersion = exec.text('apiVersion');
  if (apiVersion !== V1 && apiVersion !== V1BETA1) throw exec.invalid('apiVersion', `must be ${V1} or ${V1BETA1}`);
  const written = exec.text('command');
  // A bare name is looked up in PATH; anything else is relative to the kubeconfig.
  const command = written?.includes('/') || written?.includes(sep) ? exec.path('command') : written;
  if (!command) throw exec.invalid('command', 'is missing');
  const mode = exec.text('interactiveMode') ?? (apiVersion === V1BETA1 ? 'IfAvailable' : undefined);
  if (mode !== 'Never' && mode !== 'IfAvailable' && mode !== 'Always') {
    throw exec.invalid('interactiveMode', 'must be Never, IfAvailable or Always');
  }
  const variables = exec.children('env').map((variable) => {
    const name = variable.text('name');
    if (!name) throw variable.invalid('name', 'is missing');
    return [name, variable.text('value') ?? ''];
  });
  const program = { command, args: exec.texts('args'), installHint: exec.text('installHint') };
  const cluster = exec.flag('provideClusterInfo') ? clusterInfo(settings) : undefined;

  return async (previous) => {
    const failure = (problem: string, retriable = false) =>
      new UnreachableError(`cannot log in to ${server}: the credential plugin ${command} ${problem}`, retriable);
    const interactive = mode !== 'Never' && Boolean(process.stdin.isTTY);
    if (mode === 'Always' && !interactive) throw failure('needs a terminal, and standard input is not one');
    const info = JSON.stringify({ kind: 'ExecCredential', apiVersion, spec: { cluster, interactive } });
    const pluginEnv = { ...env, ...Object.fromEntries(variables), KUBERNETES_EXEC_INFO: info };
    const result = await runPlugin({ ...program, env: pluginEnv, interactive }, closed);
    // A plugin that has worked is more likely cut off from its own server for a moment than set up wrongly.
    if ('problem' in result) throw failure(result.problem, previous !== undefined);
    return readCredential(await parse(result.output), apiVersion, failure);
  };
}

function clusterInfo(settings: Settings): Record<string, unknown> {
  const authority = settings.authority && readPem('certificate authority', settings.authority);
  return {
    server: settings.server,
    'tls-server-name': settings.tlsServerName,
    'insecure-skip-tls-verify': settings.insecure || undefined,
    'certificate-authority-data': authority && Buffer.from(authority).toString('base64'),
    'proxy-url': settings.proxyUrl,
    'disable-compression': settings.disableCompression || undefined,
    config: settings.pluginConfig ?? null,
  };
}

/** kubectl takes YAML too. A parser's message would quote the token, so none is kept. */
async function parse(output: string): Promise<unknown> {
  try {
    return JSON.parse(output);
  } catch {
    return import('yaml').then((yaml) => yaml.parse(output, { logLevel: 'error' })).catch(() => undefined);
  }
}

function readCredential(reply: unknown, apiVersion: string, failure: (problem: string) => Error): Credential {
  if (!isMapping(reply) || (reply.kind ?? 'ExecCredential') !== 'ExecCredential' || !isMapping(reply.status)) {
    throw failure('did not print an ExecCredential with a status');
  }
  if (reply.apiVersion !== apiVersion) throw failure(`did not answer in ${apiVersion}, as the kubeconfig asks`);
  const { status } = reply;
  const [token, cert, key, expiry] = ['token', 'clientCertificateData', 'clientKeyData', 'expirationTimestamp'].map(
    (name) => {
      const value = status[name] ?? '';
      if (typeof value !== 'string') throw failure(`gave a ${name} that is not a string`);
      return value.trim();
    },
  );
  if (!token && !cert && !key) throw failure('gave neither a token nor a client certificate');
  if (token && /\p{Cc}/u.test(token)) throw failure('gave a token with a control character in it');
  const keyPair = cert || key ? { cert: cert ?? '', key: key ?? '' } : undefined;
  const problem = keyPair && keyPairProblem(keyPair);
  if (problem) throw failure(`gave a client certificate that cannot be used: ${problem}`);
  // Go writes "no time" as the year 1.
  const expiresAt = expiry && !expiry.startsWith('0001-01-01') ? Date.parse(expiry) : undefined;
  if (Number.isNaN(expiresAt)) throw failure('gave an expirationTimestamp that is not a time');
  return { authorization: token ? bearer(token) : undefined, keyPair, expiresAt };
}
