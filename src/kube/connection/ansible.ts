import { delimiter, join } from 'node:path';
import { InvalidError } from '../errors.js';
import type { KubeconfigSource } from './kubeconfig.js';
import { override, pemFile, type Settings } from './settings.js';

export function ansibleKubeconfig(env: NodeJS.ProcessEnv): KubeconfigSource {
  const value = env.K8S_AUTH_KUBECONFIG?.trim();
  if (!value) return {};
  if (value.startsWith('{') || value.includes('\n')) return { text: value };
  const paths = value.split(delimiter).filter(Boolean);
  return { paths: paths.map((path) => expandHome(path, env)) };
}

export function overrideFromAnsible(base: Settings, env: NodeJS.ProcessEnv): Settings {
  const file = (path: string | undefined) => pemFile(path && expandHome(path, env));
  const verify = verifySsl(env.K8S_AUTH_VERIFY_SSL);
  const over: Settings = {
    server: env.K8S_AUTH_HOST,
    token: env.K8S_AUTH_API_KEY,
    username: env.K8S_AUTH_USERNAME,
    password: env.K8S_AUTH_PASSWORD,
    insecure: verify === undefined ? undefined : !verify,
    // Ansible accepts an authority beside VERIFY_SSL=false, and ignores it.
    authority: verify === false ? undefined : file(env.K8S_AUTH_SSL_CA_CERT),
    certificate: file(env.K8S_AUTH_CERT_FILE),
    key: file(env.K8S_AUTH_KEY_FILE),
    proxyUrl: env.K8S_AUTH_PROXY,
    noProxy: env.K8S_AUTH_NO_PROXY,
    as: env.K8S_AUTH_IMPERSONATE_USER,
    asGroups: env.K8S_AUTH_IMPERSONATE_GROUPS?.match(/[^,\s](?:[^,]*[^,\s])?/g) ?? undefined,
  };
  // The server prefers a client certificate to a token, so the kubeconfig's would win if it were sent along.
  const logsIn = over.token || over.username || over.certificate;
  const anonymous = { ...base, certificate: undefined, key: undefined, token: undefined, tokenFile: undefined };
  return override(logsIn ? anonymous : base, over);
}

function verifySsl(value: string | undefined): boolean | undefined {
  if (!value) return undefined;
  if (/^(1|t|true|y|yes|on)$/i.test(value.trim())) return true;
  if (/^(0|f|false|n|no|off)$/i.test(value.trim())) return false;
  throw new InvalidError(`K8S_AUTH_VERIFY_SSL must be true or false, not ${JSON.stringify(value)}`);
}

/** A playbook's `environment:` passes through no shell that would do this. */
function expandHome(path: string, env: NodeJS.ProcessEnv): string {
  return path.startsWith('~/') && env.HOME ? join(env.HOME, path.slice(2)) : path;
}
