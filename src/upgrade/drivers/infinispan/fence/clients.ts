import { enumerate } from '../../../../base/wording.js';
import type { Side } from '../../driver.js';
import { delay } from '../../timing.js';
import type { Cluster, Server } from '../connection/server.js';

const CLIENTS_FOLLOW = 'rollwright.dev/clients-follow';
/** Milliseconds. A REST connection looks like Hot Rod until its first request, and a client that reconnects has two. */
const RECHECK_DELAY = 1000;

interface Connection {
  principal?: string | null;
  'protocol-version'?: string | null;
  'client-library'?: string | null;
  'remote-address': string;
  'local-address': string;
}

export interface Client {
  /** With its port, so it tells one connection from another. */
  address: string;
  host: string;
  port: number;
  isHotRod: boolean;
  /** Or anything else that cannot have written, since it has not logged in or has sent nothing. */
  isProbe: boolean;
  /** A REST client's User-Agent. */
  library: string | undefined;
}

export const addressesOf = (side: Side | undefined) =>
  side?.pods.flatMap(({ status }) => status?.podIPs?.flatMap(({ ip }) => ip ?? []) ?? []) ?? [];

export const isLoopback = (host: string) => host === '127.0.0.1' || host === '0:0:0:0:0:0:0:1';

export async function connectionsTo({ rest }: Server): Promise<Client[]> {
  const connections = await rest.json<Connection[]>('/server/connections');
  // This very request is among them.
  const needsLogin = connections.some(({ principal }) => principal);
  return connections.map((one) => {
    const library = one['client-library'] ?? undefined;
    const version = one['protocol-version'] ?? '';
    return {
      address: one['remote-address'],
      host: one['remote-address'].replace(/^.*\/\[?|\]?:\d+$/g, ''),
      port: Number(one['local-address'].split(':').at(-1)),
      // Hot Rod shows its version only on a connection that has sent a ping.
      isHotRod: !/^HTTP/.test(version),
      isProbe: needsLogin ? !one.principal : version === '' || /^kube-probe/.test(library ?? ''),
      library,
    };
  });
}

/** The connections to one pod, but for ours and the other side's. */
export async function clientsOf(server: Server, other: Side | undefined): Promise<Client[]> {
  const others = addressesOf(other);
  return (await connectionsTo(server)).filter(({ host }) => !isLoopback(host) && !others.includes(host));
}

function hostsOnAll([first = [], ...others]: readonly Client[][]): string[] {
  const hosts = new Set(first.map(({ host }) => host));
  return [...hosts].filter((host) => others.every((clients) => clients.some((client) => client.host === host)));
}

/**
 * The Java client goes back to its Service only when it cannot connect to any pod that it has learned of, and a fenced
 * pod still accepts a connection before it ends it. Such a client gives itself away by staying connected to every pod.
 */
export async function topologyAwareClientErrors(
  cluster: Cluster,
  blue: Side,
  green: Side | undefined,
): Promise<string[]> {
  if (cluster.length < 2 || blue.statefulSet.metadata?.annotations?.[CLIENTS_FOLLOW] === 'true') return [];
  const listHotRodClients = () =>
    Promise.all(cluster.map(async (server) => (await clientsOf(server, green)).filter(({ isHotRod }) => isHotRod)));
  const before = await listHotRodClients();
  if (hostsOnAll(before).length === 0) return [];
  await delay(cluster[0].clock, RECHECK_DELAY);
  const known = new Set(before.flat().map(({ address }) => address));
  const hosts = hostsOnAll(
    (await listHotRodClients()).map((clients) => clients.filter(({ address }) => known.has(address))),
  );
  if (hosts.length === 0) return [];
  return [
    `the Hot Rod clients at ${enumerate(hosts, 5)} seem to address pods, and would never leave blue; give them client_intelligence=BASIC, or annotate statefulset/${blue.name} with ${CLIENTS_FOLLOW}=true if they have that`,
  ];
}
