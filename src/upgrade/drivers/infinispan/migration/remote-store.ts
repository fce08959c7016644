import { type DriverFindings, type DriverState, EngineError, findings, type Side } from '../../driver.js';
import { findKeystore } from '../connection/keystores.js';
import { restPath } from '../connection/rest.js';
import type { Cluster, Server } from '../connection/server.js';
import { advertisesPods } from '../connection/topology.js';
import { sideNotesOf, updatedSideNotes } from '../notes.js';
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

type ClientSettings = Record<string, string | undefined>;

/** The link trusts blue's certificate through a file that green has mounted. */
async function tlsSettings({ endpoint: { certificate }, where }: Server, to: Server): Promise<ClientSettings> {
  if (!certificate) return {};
  const keystore = await findKeystore(
    to.config(),
    (known) => known.fingerprint256 === certificate.fingerprint256 || certificate.verify(known.publicKey),
  );
  if (!keystore)
    throw new EngineError(`${to.where} mounts neither the TLS certificate of ${where} nor its issuer's; mount one`);
  const [, name] =
    /\bDNS:([^,]+)/.exec(certificate.subjectAltName ?? '') ?? /^CN=(.+)/m.exec(certificate.subject) ?? [];
  const host = name?.replace('*', 'blue');
  return {
    use_ssl: 'true',
    trust_store_file_name: keystore.path,
    trust_store_type: keystore.type,
    trust_store_password: keystore.password,
    // A certificate may name no host at all.
    ...(host && /^[\w.-]+$/.test(host) ? { sni_host_name: host } : { ssl_hostname_validation: 'false' }),
  };
}

async function connect(blue: Cluster, [to]: Cluster, cache: string, host: string, port: number): Promise<void> {
  const [from] = blue;
  const { mechanism } = await from.hotRod();
  const { version } = await to.rest.json<{ version: string }>('/container');
  const isNew = Number.parseInt(version, 10) >= 16;
  const settings: ClientSettings = {
    ...(mechanism && {
      sasl_mechanism: mechanism,
      auth_username: from.login?.user,
      auth_password: from.login?.password,
    }),
    ...(await tlsSettings(from, to)),
    // It would learn the clients' Service, which leads to green itself after the switch.
    ...(!(await advertisesPods(blue)) && { client_intelligence: 'BASIC' }),
  };
  const properties = {
    ...(isNew && { migration: 'true' }),
    ...Object.fromEntries(Object.entries(settings).map(([name, value]) => [`infinispan.client.hotrod.${name}`, value])),
  };
  const store = { cache, shared: true, segmented: false, ...(!isNew && { 'raw-values': true }), properties };
  await to.rest.send('POST', sourceConnectionPath(cache), {
    body: { 'remote-store': { ...store, 'remote-server': [{ host, port }] } },
    tolerate: [304],
    secrets: [settings.auth_password ?? '', settings.trust_store_password ?? ''],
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
  await connect(blue, green, cache, host, port);
  const [dead] = await podsWithBrokenRemoteStore(blue, green, cache);
  if (dead)
    throw new EngineError(`${dead.where} does not read the cache "${cache}" from blue through its remote store`);
}

/** For a green that serves with untested remote stores. It is too late to repair one, so its copy starts over. */
export async function findBrokenRemoteStores(
  blue: Cluster,
  green: Cluster,
  side: Side,
  state: DriverState,
): Promise<DriverFindings> {
  const present = await cachesOn(blue[0]);
  const deadLinks: string[] = [];
  for (const [cache, pods] of await remoteStoresOf(green, sideNotesOf(side, state).linked?.caches ?? [])) {
    const isReportedByAll = present.includes(cache) && pods.length === green.length;
    if (isReportedByAll && (await podsWithBrokenRemoteStore(blue, green, cache)).length > 0) deadLinks.push(cache);
  }
  return findings({
    warnings: deadLinks.map(
      (cache) =>
        `the remote store of the cache "${cache}" has never worked, so green lacks its entries, and blue the writes since the switch`,
    ),
    notes: updatedSideNotes(side, state, { deadLinks, ...(deadLinks.length > 0 && { copy: undefined }) }),
  });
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
