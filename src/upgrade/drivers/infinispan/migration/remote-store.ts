import { EngineError } from '../../driver.js';
import { restPath } from '../connection/rest.js';
import type { Cluster, Server } from '../connection/server.js';
import { cachesOn } from './definitions.js';
import { podsWithBrokenRemoteStore } from './remote-store-check.js';

// A remote store on each of green's pods links a cache to blue: it reads what green lacks, and writes to both. One that
// is declared in a cache's configuration can never be taken out again, so ours is added at run time.

/** For each of green's caches, the pods on which it is linked. */
export type RemoteStores = ReadonlyMap<string, readonly Server[]>;

const sourceConnectionPath = (cache: string) => restPath`/caches/${cache}/rolling-upgrade/source-connection`;

/** HEAD would speak for the whole cluster, and says no when only some pods are linked. */
export async function remoteStoresOf(cluster: Cluster, caches: readonly string[]): Promise<RemoteStores> {
  const linked = async (cache: string) => {
    const replies = await Promise.all(
      cluster.map(({ rest }) => rest.send('GET', sourceConnectionPath(cache), { tolerate: [404] })),
    );
    return [cache, cluster.filter((_, i) => replies[i]?.status === 200)] as const;
  };
  return new Map(await Promise.all(caches.map(linked)));
}

async function connect(from: Server, to: Server, cache: string, host: string, port: number): Promise<void> {
  const { login } = from;
  const { mechanism } = await from.hotRod();
  const client = (name: string) => `infinispan.client.hotrod.${name}`;
  const { version } = await to.rest.json<{ version: string }>('/container');
  const isNew = Number.parseInt(version, 10) >= 16;
  const properties = {
    ...(isNew && { migration: 'true' }),
    ...(login &&
      mechanism && {
        [client('sasl_mechanism')]: mechanism,
        [client('auth_username')]: login.user,
        [client('auth_password')]: login.password,
      }),
  };
  const store = { cache, shared: true, segmented: false, ...(!isNew && { 'raw-values': true }), properties };
  await to.rest.send('POST', sourceConnectionPath(cache), {
    body: { 'remote-store': { ...store, 'remote-server': [{ host, port }] } },
    tolerate: [304],
  });
}

/** It does nothing where only some pods have the remote store. */
async function removeRemoteStore([{ rest }]: Cluster, cache: string): Promise<void> {
  await rest.send('DELETE', sourceConnectionPath(cache), { tolerate: [304] });
}

/** Resolves once each of green's pods has read from blue. A store can be added again only while green's cache is empty. */
export async function ensureRemoteStore(
  blue: Cluster,
  green: Cluster,
  cache: string,
  host: string,
  port: number,
): Promise<void> {
  const isLinked = (await remoteStoresOf(green, [cache])).get(cache)?.length === green.length;
  if (isLinked && (await podsWithBrokenRemoteStore(blue, green, cache)).length === 0) return;
  await removeRemoteStore(green, cache);
  await connect(blue[0], green[0], cache, host, port);
  const [dead] = await podsWithBrokenRemoteStore(blue, green, cache);
  if (dead)
    throw new EngineError(`${dead.where} does not read the cache "${cache}" from blue through its remote store`);
}

/** Why the remote stores cannot be removed: the server does that only where every pod has one. */
export function disconnectBlocker(cluster: Cluster, remoteStores: RemoteStores): string | undefined {
  const partial = [...remoteStores.values()].filter((pods) => pods.length < cluster.length);
  const pods = [...new Set(partial.flat())].map(({ where }) => where);
  if (pods.length === 0) return undefined;
  return `a pod has restarted and lost its remote store, and Infinispan cannot disconnect only the others. Delete ${pods.join(', ')}, one at a time and each once the cluster is HEALTHY; every cache needs two owners or a file store for that`;
}

/** Removes the remote stores that can be, and throws if any stays. */
export async function disconnectSource(cluster: Cluster): Promise<void> {
  const [server] = cluster;
  const caches = await cachesOn(server);
  await Promise.all(caches.map((cache) => removeRemoteStore(cluster, cache)));
  const remoteStores = await remoteStoresOf(cluster, caches);
  if ([...remoteStores.values()].some((pods) => pods.length > 0))
    throw new EngineError(disconnectBlocker(cluster, remoteStores) ?? `${server.where} keeps its remote store`);
}
