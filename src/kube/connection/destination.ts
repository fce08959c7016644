import { InvalidError } from '../errors.js';
import { ansibleKubeconfig, overrideFromAnsible } from './ansible.js';
import { inCluster, SERVICE_ACCOUNT_FOLDER } from './in-cluster.js';
import { type Entry, type Kubeconfig, type KubeconfigSource, loadKubeconfig } from './kubeconfig.js';
import type { ConnectionOptions } from './options.js';
import {
  clusterSettings,
  flagSettings,
  override,
  rejectContradictions,
  type Settings,
  userSettings,
} from './settings.js';

export interface Destination {
  url: URL;
  /** The URL as messages show it: no password, no trailing slash. */
  server: string;
  namespace: string;
  settings: Settings;
  context: string | undefined;
  /** The kubeconfig files that were read. */
  files: string[];
}

/** Chooses the server, user and namespace that kubectl would. */
export async function chooseDestination(
  options: ConnectionOptions,
  env: NodeJS.ProcessEnv,
  serviceAccountFolder = SERVICE_ACCOUNT_FOLDER,
): Promise<Destination> {
  const ansible = options.ansibleEnv ? env : {};
  const config = await loadKubeconfig(sourceOf(options) ?? ansibleKubeconfig(ansible), env);
  const context = find(config, 'context', options.context || ansible.K8S_AUTH_CONTEXT || config.currentContext);
  const serverIsGiven = options.server || ansible.K8S_AUTH_HOST;
  const clusterName = options.cluster || context?.fields.text('cluster');
  const cluster =
    serverIsGiven && !options.cluster ? config.cluster.get(clusterName ?? '') : find(config, 'cluster', clusterName);
  const user = find(config, 'user', options.user) ?? config.user.get(context?.fields.text('user') ?? '');
  const pod = inCluster(env, serviceAccountFolder);

  const configured = { ...(cluster && clusterSettings(cluster)), ...(user && userSettings(user)) };
  const base = pod && !cluster && !serverIsGiven ? pod.settings : configured;
  const settings = override(overrideFromAnsible(base, ansible), flagSettings(options));
  if (!settings.server) throw cluster?.fields.invalid('server', 'is missing') ?? nothingConfigured(config);
  rejectContradictions(settings);

  const url = parseServer(settings.server);
  return {
    url,
    server: url.origin + url.pathname.replace(/\/+$/, ''),
    // In a pod, kubectl prefers the pod's namespace to "default" even when a kubeconfig names the cluster.
    namespace: options.namespace || context?.fields.text('namespace') || pod?.namespace || 'default',
    settings,
    context: context?.name,
    files: config.files,
  };
}

function sourceOf({ kubeconfig, kubeconfigText }: ConnectionOptions): KubeconfigSource | undefined {
  if (kubeconfigText === undefined) return kubeconfig ? { paths: [kubeconfig] } : undefined;
  if (kubeconfig) throw new InvalidError('kubeconfig and kubeconfigText are both set; keep one');
  return { text: kubeconfigText };
}

function find(config: Kubeconfig, kind: 'cluster' | 'user' | 'context', name: string | undefined): Entry | undefined {
  if (!name) return undefined;
  const entry = config[kind].get(name);
  if (entry) return entry;
  throw new InvalidError(`${kind} ${JSON.stringify(name)} is not in ${config.origin}; ${choices(config, kind)}`);
}

function choices(config: Kubeconfig, kind: 'cluster' | 'user' | 'context'): string {
  const names = [...config[kind].keys()].map((name) => JSON.stringify(name));
  if (names.length === 0) return `no ${kind}s are defined`;
  return `its ${kind}s are ${names.slice(0, 10).join(', ')}${names.length > 10 ? ` and ${names.length - 10} more` : ''}`;
}

function nothingConfigured(config: Kubeconfig): InvalidError {
  return new InvalidError(
    config.context.size > 0
      ? `no cluster is chosen in ${config.origin}: pass --context; ${choices(config, 'context')}`
      : `no cluster is configured (looked in ${config.origin}): set KUBECONFIG, or pass --kubeconfig or --server`,
  );
}

function parseServer(server: string): URL {
  // kubectl takes a bare host:port for plain HTTP.
  const text = server.includes('://') ? server : `http://${server}`;
  if (/^\s*https?:\/\//i.test(text) && URL.canParse(text)) return new URL(text);
  const shown = JSON.stringify(server.replace(/^(\w+:\/\/)?.*@/s, '$1'));
  throw new InvalidError(`the server ${shown} is not a URL such as https://host:6443`);
}
