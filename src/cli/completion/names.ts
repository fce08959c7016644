import type { ObjectMeta } from 'kubernetes-types/meta/v1.js';
import { runVerb } from '../../api/call.js';
import { REVISIONED } from '../../api/targets.js';
import type { Client } from '../../kube/client.js';
import { loadKubeconfig } from '../../kube/connection/kubeconfig.js';
import type { ConnectionOptions } from '../../kube/connection/options.js';
import { KNOWN } from '../../kube/resources.js';
import { releasesOf } from '../../release/ownership.js';
import { parseTargets } from '../../rollout/targets/parse.js';
import type { WorkloadKind } from '../../verdict/types.js';

/** The shell is frozen while it waits. */
const PATIENCE_MS = 3000;

const NAMESPACES = { apiVersion: 'v1', kind: 'Namespace', plural: 'namespaces', namespaced: false };

async function metadataOf(client: Client, kind: WorkloadKind | undefined): Promise<ObjectMeta[]> {
  const collection = kind ? { resource: KNOWN[kind], namespace: client.namespace } : { resource: NAMESPACES };
  const { items } = await client.list(collection, ({ metadata }) => ({ metadata }));
  return items.flatMap(({ metadata }) => metadata ?? []);
}

/** From its workloads, as its journal is in Secrets, which few may list. */
function releaseNameOf(metadata: ObjectMeta, namespace: string): string | undefined {
  const [release] = releasesOf({ apiVersion: '', kind: '', metadata: { name: '', ...metadata } });
  return release?.namespace === namespace ? release.name : undefined;
}

export async function lookUpNames(what: string, connection: ConnectionOptions): Promise<string[]> {
  if (what === 'contexts') {
    const source = connection.kubeconfig ? { paths: [connection.kubeconfig] } : {};
    return [...(await loadKubeconfig(source, process.env)).context.keys()];
  }
  const kind = what === 'namespaces' ? undefined : parseTargets([what])[0]?.kind;
  const { names } = await runVerb(
    connection,
    { grace: 0, signal: AbortSignal.timeout(PATIENCE_MS) },
    (): { names: string[] } => ({ names: [] }),
    async ({ client }) => {
      const named = kind === 'Release' ? REVISIONED : [kind];
      const found = await Promise.all(named.map((one) => metadataOf(client, one)));
      const nameOf = (metadata: ObjectMeta) =>
        kind === 'Release' ? releaseNameOf(metadata, client.namespace) : metadata.name;
      return {
        outcome: 'complete',
        message: '',
        names: [...new Set(found.flat().flatMap((one) => nameOf(one) ?? []))],
      };
    },
  );
  return names;
}
