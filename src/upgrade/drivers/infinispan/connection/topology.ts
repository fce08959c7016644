import { isUtf8 } from 'node:buffer';
import { reasonOf } from '../../driver.js';
import { isAt } from '../../replicas.js';
import { RemoteCache } from './remote-cache.js';
import { restPath } from './rest.js';
import type { Cluster } from './server.js';

/** Every server has it, and it is clustered wherever the server is. */
const SCHEMA_CACHE = '___protobuf_metadata';

interface KeyDistribution {
  owners: { primary: boolean; node_addresses: string[] }[];
}

export const isLoopback = (host: string) => host === '127.0.0.1' || host === '0:0:0:0:0:0:0:1';

/**
 * Whether it sends its clients to its pods. With `external-host` it can name the Service instead. A server that listens on
 * all addresses names the one on the asker's network, which for us is loopback.
 */
export async function advertisesPods(cluster: Cluster): Promise<boolean> {
  const { topology } = await RemoteCache.open(await cluster[0].hotRod(), SCHEMA_CACHE);
  const hosts = [...new Set(topology?.hosts)];
  const isPod = (host: string) => isLoopback(host) || host.includes(':') || cluster.some(({ pod }) => isAt(host, pod));
  return hosts.length > 1 || hosts.some(isPod);
}

/** The index of the pod that is the primary owner of an entry, or -1 where the server will not say. */
export async function primaryOwnerOf(cluster: Cluster, cache: string, key: Buffer): Promise<number> {
  if (!isUtf8(key)) return -1;
  const path = restPath`/caches/${cache}/${String(key)}?action=distribution`;
  const found = await cluster[0].rest.json<KeyDistribution>(path).catch(reasonOf);
  const addresses = typeof found === 'string' ? [] : found.owners?.find(({ primary }) => primary)?.node_addresses;
  return cluster.findIndex(({ pod }) => addresses?.some((address) => isAt(address.replace(/:\d+$/, ''), pod)));
}
