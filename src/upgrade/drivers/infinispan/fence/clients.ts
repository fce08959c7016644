import { enumerate } from '../../../../base/wording.js';
import type { Side } from '../../driver.js';
import { delay } from '../../timing.js';
import type { Cluster, Server } from '../connection/server.js';

import { isLoopback } from '../connection/topology.js';
import type { FirewallOptions } from '../firewall/firewall.js';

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
  protocol: 'Hot Rod' | 'REST' | 'RESP' | 'Memcached';
  /** Or anything else that cannot have written, since it has not logged in or has sent nothing. */
  isProbe: boolean;
  /** A REST client's User-Agent. */
  library: string | undefined;
}

export const addressesOf = (side: Side | undefined) =>
  side?.pods.flatMap(({ status }) => status?.podIPs?.flatMap(({ ip }) => ip ?? []) ?? []) ?? [];

/** Hot Rod shows its version only on a connection that has sent a ping. */
function protocolOf(version: string): Client['protocol'] {
  if (version.startsWith('HTTP')) return 'REST';
  if (version.startsWith('RESP')) return 'RESP';
  return version.startsWith('MC') ? 'Memcached' : 'Hot Rod';
}

/** The user's word that no client keeps the addresses of pods. */
export function doClientsFollow({ statefulSet }: Side): boolean {
  return statefulSet.metadata?.annotations?.[CLIENTS_FOLLOW] === 'true';
}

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
      protocol: protocolOf(version),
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

/** What they store has types and flags that Hot Rod cannot carry. */
export async function otherProtocolErrors(cluster: Cluster): Promise<string[]> {
  const clients = (await Promise.all(cluster.map(connectionsTo))).flat();
  return ['RESP', 'Memcached'].flatMap((protocol) => {
    const hosts = new Set(clients.filter((client) => client.protocol === protocol).map(({ host }) => host));
    return hosts.size === 0
      ? []
      : `the clients at ${enumerate([...hosts], 5)} speak ${protocol}, whose entries cannot be copied; change the image in place`;
  });
}

/** For where no firewall works. A Java client with default settings gives itself away by staying connected to every pod. */
export async function topologyAwareClientErrors(
  cluster: Cluster,
  blue: Side,
  green: Side | undefined,
  firewalls: FirewallOptions | undefined,
): Promise<string[]> {
  if (!firewalls || firewalls.kinds.length > 0 || doClientsFollow(blue)) return [];
  const listHotRodClients = () =>
    Promise.all(
      cluster.map(async (server) => (await clientsOf(server, green)).filter(({ protocol }) => protocol === 'Hot Rod')),
    );
  const before = await listHotRodClients();
  if (hostsOnAll(before).length === 0) return [];
  await delay(cluster[0].clock, RECHECK_DELAY);
  const known = new Set(before.flat().map(({ address }) => address));
  const hosts = hostsOnAll(
    (await listHotRodClients()).map((clients) => clients.filter(({ address }) => known.has(address))),
  );
  if (hosts.length === 0) return [];
  return [
    `the Hot Rod clients at ${enumerate(hosts, 5)} may address pods, and then leave blue only if a firewall refuses them, but none can be used (${firewalls.reasons.join('; ')}). Allow one, or set the Hot Rod connector's external-host to the Service. If they have client_intelligence=BASIC, annotate statefulset/${blue.name} with ${CLIENTS_FOLLOW}=true`,
  ];
}
