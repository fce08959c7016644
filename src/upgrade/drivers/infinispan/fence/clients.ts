import { enumerate } from '../../../../base/wording.js';
import type { Side } from '../../driver.js';
import { delay } from '../../timing.js';
import type { Cluster, Server } from '../connection/server.js';
import { isLoopback } from '../connection/topology.js';
import type { FirewallOptions } from '../firewall/firewall.js';

const CLIENTS_FOLLOW = 'rollwright.dev/clients-follow';
/** Milliseconds. A new REST connection looks like Hot Rod, and a new Hot Rod client knows only one pod. */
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

/** The user's word that no client needs a firewall. */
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

/** The connections to all of a side's pods, but for ours and the other side's. */
export async function clientsOf(cluster: Cluster, other: Side | undefined): Promise<Client[]> {
  const others = addressesOf(other);
  const connections = (await Promise.all(cluster.map(connectionsTo))).flat();
  return connections.filter(({ host }) => !isLoopback(host) && !others.includes(host));
}

/** The hosts of Hot Rod clients that do not go to a key's owner. One that does connects to each pod as soon as it hears of it. */
export async function hostsThatSkipPods(cluster: Cluster, other: Side | undefined): Promise<string[]> {
  const look = async () => {
    const byPod = await Promise.all(cluster.map((server) => clientsOf([server], other)));
    const hotRodByPod = byPod.map((clients) => clients.filter(({ protocol }) => protocol === 'Hot Rod'));
    const hostsByPod = hotRodByPod.map((clients) => new Set(clients.map(({ host }) => host)));
    const skipping = hotRodByPod
      .flat()
      .filter(({ host, isProbe }) => !isProbe && !hostsByPod.every((hosts) => hosts.has(host)));
    return new Set(skipping.map(({ host }) => host));
  };
  const suspects = await look();
  if (suspects.size === 0) return [];
  await delay(cluster[0].clock, RECHECK_DELAY);
  return [...(await look())].filter((host) => suspects.has(host));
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

/** For where no firewall works. Even a Java client that knows no pod may hang for good when the filter alone turns it away. */
export async function hotRodClientErrors(
  cluster: Cluster,
  blue: Side,
  green: Side | undefined,
  firewalls: FirewallOptions | undefined,
): Promise<string[]> {
  if (!firewalls || firewalls.kinds.length > 0 || doClientsFollow(blue)) return [];
  const listHotRodClients = async () =>
    (await clientsOf(cluster, green)).filter(({ protocol }) => protocol === 'Hot Rod');
  const known = new Set((await listHotRodClients()).map(({ address }) => address));
  if (known.size === 0) return [];
  await delay(cluster[0].clock, RECHECK_DELAY);
  const hosts = new Set(
    (await listHotRodClients()).filter(({ address }) => known.has(address)).map(({ host }) => host),
  );
  if (hosts.size === 0) return [];
  return [
    `the Hot Rod clients at ${enumerate([...hosts], 5)} are sure to leave blue only if a firewall refuses them, but none can be used (${firewalls.reasons.join('; ')}). Allow one. Or, if they know only the Service and start anew when a call hangs, annotate statefulset/${blue.name} with ${CLIENTS_FOLLOW}=true`,
  ];
}
