import type { Side } from '../../driver.js';
import { restPath } from '../connection/rest.js';
import type { Cluster, Server } from '../connection/server.js';
import type { FenceSetup } from '../notes.js';
import { addressesOf, clientsOf } from './clients.js';
import { cidrOf, probeSources } from './probes.js';

// Stopping a connector would also cut green's remote store and the probes, so the fence is an IP filter. The server
// ends the connections that a new filter rejects, and a pod that restarts gets the filter from the others.

interface Rule {
  type: 'ACCEPT' | 'REJECT';
  cidr: string;
}

const LOOPBACK = 0x7f000001;

/** The server refuses a filter with any rule that rejects the caller, even one that is never reached. */
export const ALL_BUT_LOOPBACK: readonly string[] = [
  ...Array.from({ length: 32 }, (_, i) => {
    const network = Buffer.alloc(4);
    network.writeUInt32BE((((LOOPBACK >>> (31 - i)) ^ 1) << (31 - i)) >>> 0);
    return `${network.join('.')}/${i + 1}`;
  }),
  ...['8000::/1', '4000::/2', '2000::/3'],
];

/** It rejects an address that is reserved for documentation, so it keeps no one out. */
const MARK: Rule = { type: 'REJECT', cidr: '192.0.2.255/32' };

const isRest = (connector: string) => connector.startsWith('REST-');
const filterOf = (connector: string) => restPath`/server/connectors/${connector}/ip-filter`;

function admitOnly({ rest }: Server, connector: string, cidrs: readonly string[]): Promise<unknown> {
  const body: Rule[] = [
    ...cidrs.map((cidr): Rule => ({ type: 'ACCEPT', cidr })),
    ...ALL_BUT_LOOPBACK.map((cidr): Rule => ({ type: 'REJECT', cidr })),
  ];
  return rest.send('POST', filterOf(connector), { body });
}

export async function rulesOf({ rest }: Server, connector: string): Promise<Rule[]> {
  const rules = await rest.json<{ type: string; from: string }[]>(filterOf(connector));
  return rules.map(({ type, from }) => ({ type: type === 'reject' ? 'REJECT' : 'ACCEPT', cidr: from }));
}

const isOurs = ({ type, cidr }: Rule) => type === 'REJECT' && (cidr === ALL_BUT_LOOPBACK[0] || cidr === '0.0.0.0/0');

/** `partly` is what a crash in between leaves, or a pod that has not heard of it. */
export async function fenceStateOf(cluster: Cluster, { connectors }: FenceSetup): Promise<'up' | 'down' | 'partly'> {
  const filters = await Promise.all(cluster.flatMap((server) => connectors.map((name) => rulesOf(server, name))));
  const raised = filters.filter((rules) => rules.some(isOurs)).length;
  if (raised > 0) return raised === filters.length ? 'up' : 'partly';
  return filters.flat().some(({ cidr }) => cidr === MARK.cidr) ? 'partly' : 'down';
}

/** Makes the fence count as partly up. */
export async function markFence([{ rest }]: Cluster, { connectors }: FenceSetup): Promise<void> {
  await Promise.all(connectors.filter(isRest).map((name) => rest.send('POST', filterOf(name), { body: [MARK] })));
}

export async function removeMark([{ rest }]: Cluster, { connectors }: FenceSetup): Promise<void> {
  await Promise.all(connectors.filter(isRest).map((name) => rest.send('DELETE', filterOf(name))));
}

/** On a shared port every new connection must pass the filter of REST too, so the other side's pods are in both. */
export async function raiseFence(
  [server]: Cluster,
  side: Side,
  other: Side | undefined,
  setup: FenceSetup,
): Promise<void> {
  const admitted = (connector: string) => [
    ...addressesOf(other).map(cidrOf),
    ...(isRest(connector) ? probeSources(side, setup) : []),
  ];
  await Promise.all(setup.connectors.map((connector) => admitOnly(server, connector, admitted(connector))));
}

/** It first ends all Hot Rod connections, since a former holder of the Lease may still be copying over one. */
export async function lowerFence(
  cluster: Cluster,
  setup: FenceSetup,
  how: 'wholly' | 'but for the mark',
): Promise<void> {
  const [{ rest }] = cluster;
  const body: Rule[] = ['0.0.0.0/0', '::/0'].map((cidr) => ({ type: 'REJECT', cidr }));
  const lower = async (connector: string) => {
    await rest.send('POST', filterOf(connector), { body });
    await rest.send('DELETE', filterOf(connector));
  };
  await Promise.all([
    ...setup.connectors.filter((name) => !isRest(name)).map(lower),
    (how === 'wholly' ? removeMark : markFence)(cluster, setup),
  ]);
}

/**
 * A client that has a node's address passes for a probe. Only a filter can end its connection, so
 * probes are shut out for a moment. Resolves to the number of such clients.
 */
export async function evictNodeClients(
  cluster: Cluster,
  side: Side,
  other: Side | undefined,
  port: number,
  setup: FenceSetup,
): Promise<number> {
  const clients = (await clientsOf(cluster, other)).filter((client) => !client.isProbe && client.port === port);
  if (clients.length === 0) return 0;
  const shutOut = (connector: string) => admitOnly(cluster[0], connector, addressesOf(other).map(cidrOf));
  await Promise.all(setup.connectors.filter(isRest).map(shutOut)).finally(() =>
    raiseFence(cluster, side, other, setup),
  );
  return clients.length;
}
