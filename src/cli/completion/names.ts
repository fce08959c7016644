import { perform } from '../../api/call.js';
import { loadKubeconfig } from '../../kube/connection/kubeconfig.js';
import type { ConnectionOptions } from '../../kube/connection/options.js';
import { KNOWN } from '../../kube/resources.js';
import { parseTargets } from '../../rollout/target-words.js';

/** The shell is frozen while it waits. */
const PATIENCE_MS = 3000;

const NAMESPACES = { apiVersion: 'v1', kind: 'Namespace', plural: 'namespaces', namespaced: false };

export async function lookUpNames(what: string, connection: ConnectionOptions): Promise<string[]> {
  if (what === 'contexts') {
    const source = connection.kubeconfig ? { paths: [connection.kubeconfig] } : {};
    return [...(await loadKubeconfig(source, process.env)).context.keys()];
  }
  const kind = what === 'namespaces' ? undefined : parseTargets([what])[0]?.kind;
  if (kind === 'Release') return [];
  const { names } = await perform(
    connection,
    { grace: 0, signal: AbortSignal.timeout(PATIENCE_MS) },
    (): { names: string[] } => ({ names: [] }),
    async ({ client }) => {
      const collection = kind ? { resource: KNOWN[kind], namespace: client.namespace } : { resource: NAMESPACES };
      const { items } = await client.list(collection, ({ metadata }) => ({ metadata: { name: metadata?.name } }));
      return { outcome: 'complete', message: '', names: items.flatMap(({ metadata }) => metadata?.name ?? []) };
    },
  );
  return names;
}
