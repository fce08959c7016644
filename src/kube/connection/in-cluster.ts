import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { readText } from './files.js';
import type { Settings } from './settings.js';

export const SERVICE_ACCOUNT_FOLDER = '/var/run/secrets/kubernetes.io/serviceaccount';

/** What the pod that we run in was given, if we run in one. */
export function inCluster(
  env: NodeJS.ProcessEnv,
  folder: string,
): { settings: Settings; namespace: string | undefined } | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  const mounted = (name: string) => (existsSync(join(folder, name)) ? join(folder, name) : undefined);
  const tokenFile = host && port && mounted('token');
  if (!tokenFile) return undefined;
  const authority = mounted('ca.crt');
  const namespaceFile = mounted('namespace');
  return {
    settings: {
      server: `https://${host.includes(':') ? `[${host}]` : host}:${port}`,
      authority: authority ? { path: authority } : undefined,
      tokenFile,
    },
    namespace: env.POD_NAMESPACE || (namespaceFile && readText("pod's namespace file", namespaceFile).trim()),
  };
}
