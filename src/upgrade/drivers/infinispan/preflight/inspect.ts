import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import { enumerate } from '../../../../base/wording.js';
import type { Client } from '../../../../kube/client.js';
import { type EngineError, findings, type Inspection, isText, reasonOf, type Side } from '../../driver.js';
import { engineContainer, portOf } from '../connection/container.js';
import { restPath } from '../connection/rest.js';
import type { Cluster, Server, Servers } from '../connection/server.js';
import { loopbackClientErrors, nodeAddressErrors } from '../fence/bypass.js';
import { doClientsFollow, hotRodClientErrors, otherProtocolErrors } from '../fence/clients.js';
import { rulesOf } from '../fence/ip-filter.js';
import { fencedProbes } from '../fence/probes.js';
import type { Firewalls } from '../firewall/choice.js';
import type { FirewallKind } from '../firewall/firewall.js';
import { countersOn } from '../migration/definitions.js';
import { chooseReadThrough, type ReadThroughContext, readThroughErrors } from '../migration/read-through.js';
import { type FenceSetup, firewallNote } from '../notes.js';
import { clusterViewOf } from '../status.js';
import { checkCaches, multimapErrors } from './caches.js';

const PROBE_SOURCES = 'rollwright.dev/probe-sources';
const CIDR = /^[\da-f.:]+\/\d{1,3}$/i;
const OLDEST = 15;
const FIREWALL_WARNINGS: Readonly<Record<FirewallKind, string>> = {
  'ephemeral-container': 'to move Hot Rod clients, each pod gets an ephemeral container with NET_ADMIN',
  'network-policy': 'to move Hot Rod clients, a NetworkPolicy closes the side that does not serve',
};

/** An endpoint's filter would apply to all its connectors alike. The Helm chart's second one only serves metrics. */
async function connectorsOn({ rest }: Server): Promise<Pick<FenceSetup, 'connectors' | 'unfencedPorts'>> {
  const names = await rest.json<string[]>('/server/connectors');
  const isUnfenced = (endpoint: string) => names.includes(endpoint.replace(/^endpoint-/, 'REST-rest-'));
  const portOfEndpoint = async (name: string) =>
    (await rest.json<{ port: number }>(restPath`/server/connectors/${name}`)).port;
  return {
    connectors: names.filter((name) => !/^endpoint-|^REST-.*metrics$/.test(name)),
    unfencedPorts: await Promise.all(
      names.filter((name) => /^endpoint-.*metrics$/.test(name) && isUnfenced(name)).map(portOfEndpoint),
    ),
  };
}

function specErrors(blue: Side, green: StatefulSet, setup: FenceSetup): string[] {
  const probes = fencedProbes(blue, setup, 'periodic');
  return [
    probes.length > 0 &&
      fencedProbes({ statefulSet: green }, setup, 'periodic').length === 0 &&
      "the patch takes green's HTTP probes away, and they are what shows that blue's would pass the fence; keep one",
    !setup.probeSources.every((cidr) => CIDR.test(cidr)) &&
      `the annotation ${PROBE_SOURCES} must list CIDRs, such as 10.0.1.7/32`,
  ].filter(isText);
}

async function inspectCluster(
  client: Client,
  cluster: Cluster,
  firewalls: Firewalls,
  context: ReadThroughContext,
): Promise<Omit<Inspection, 'port' | 'leader'>> {
  const { blue, setup, maxPause } = context;
  const [server] = cluster;
  const [{ version }, view, caches, counters, filters, hotRod] = await Promise.all([
    server.rest.json<{ version: string }>('/container'),
    clusterViewOf(cluster),
    checkCaches(cluster),
    countersOn(server),
    Promise.all(setup.connectors.map((name) => rulesOf(server, name))),
    server.hotRod().then(
      () => undefined,
      (error: EngineError) => `Hot Rod is needed for the copy, but ${error.message}`,
    ),
  ]);
  const allowed = doClientsFollow(blue) || hotRod ? undefined : await firewalls.allowedFor(blue);
  const [firewall] = allowed?.kinds ?? [];
  const multimaps = hotRod ? [] : await multimapErrors(cluster);
  const canRead = !hotRod && multimaps.length === 0;
  const readThrough = canRead ? await chooseReadThrough(server, caches.linkableCaches, maxPause) : [];
  const errors = [
    Number.parseInt(version, 10) < OLDEST &&
      `${server.where} runs Infinispan ${version}, and this driver needs ${OLDEST} or later`,
    !view.isFormed &&
      `its ${cluster.length} pods do not form one cluster of their own; they see ${view.members.join(', ')}`,
    filters.flat().length > 0 && 'a connector has an IP filter, which the fence would replace; move it to the endpoint',
    hotRod,
    ...caches.errors,
    ...multimaps,
    ...(await readThroughErrors(cluster, readThrough, context)),
    ...(await hotRodClientErrors(cluster, blue, undefined, allowed)),
    ...(await otherProtocolErrors(cluster)),
    ...(await nodeAddressErrors(client, blue, setup)),
    ...(hotRod ? [] : await loopbackClientErrors(cluster, setup)),
  ];
  const quoted = (name: string) => `"${name}"`;
  const linked = readThrough.map(quoted);
  const uncounted = caches.uncountedCaches.filter((cache) => !readThrough.includes(cache)).map(quoted);
  const warnings = [
    firewall && FIREWALL_WARNINGS[firewall],
    linked.length > 0 &&
      `from the switch to the commit, writes to ${enumerate(linked, 5)} go through to blue, and fail while that is down`,
    uncounted.length > 0 &&
      `without statistics, all entries of ${enumerate(uncounted, 5)} are read while writes are paused`,
    counters.length > 0 &&
      `counters are copied while writes are paused, so each of its ${counters.length} lengthens that`,
  ];
  return {
    errors: errors.filter(isText),
    warnings: warnings.filter(isText),
    notes: allowed ? firewallNote('allowed', allowed) : {},
    isClustered: view.members.length > 0,
    // An older one would open a side and leave its firewall up.
    needsVersion2: allowed !== undefined,
  };
}

export async function inspect(
  client: Client,
  servers: Servers,
  firewalls: Firewalls,
  blue: Side,
  green: StatefulSet,
  maxPause: number,
): Promise<Inspection> {
  const { spec, metadata } = blue.statefulSet;
  const container = engineContainer(spec?.template.spec);
  const place = { port: container ? portOf(container) : 0, leader: spec?.ordinals?.start ?? 0, needsCleanup: true };
  const probeSources = metadata?.annotations?.[PROBE_SOURCES]?.split(/[\s,]+/).filter(Boolean) ?? [];
  let setup: FenceSetup = { connectors: [], unfencedPorts: [], probeSources };
  try {
    const cluster = await servers.of(blue, place.port);
    setup = { ...setup, ...(await connectorsOn(cluster[0])) };
    const context = { blue, green: undefined, greenPods: green.spec?.replicas ?? 1, setup, maxPause };
    const found = await inspectCluster(client, cluster, firewalls, context);
    const errors = specErrors(blue, green, setup);
    return {
      ...place,
      ...found,
      ...findings({ errors }, found, { notes: { setup: JSON.stringify(setup) } }),
    };
  } catch (error) {
    return { ...place, ...findings({ errors: [...specErrors(blue, green, setup), reasonOf(error)] }) };
  }
}
