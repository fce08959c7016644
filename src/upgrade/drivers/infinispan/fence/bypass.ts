import type { Service, ServicePort } from 'kubernetes-types/core/v1.js';
import { enumerate } from '../../../../base/wording.js';
import type { Client } from '../../../../kube/client.js';
import { KNOWN } from '../../../../kube/resources.js';
import { servicesOf } from '../../../routing/selectors.js';
import { isText, type Side } from '../../driver.js';
import { delay } from '../../timing.js';
import type { Cluster } from '../connection/server.js';
import { isLoopback } from '../connection/topology.js';
import type { FenceSetup } from '../notes.js';
import { connectionsTo } from './clients.js';
import { containerPortOf, probeSources } from './probes.js';

// The fence goes by address, and has to admit the kubelet's probes and our port-forward. A client with one of those
// addresses can write to a fenced side for as long as it is led there.

/** The connections of a command that has just ended take a moment to close. */
const RECHECK_DELAY = 1000;

/** kube-proxy gives traffic from outside the address of the node that it came in by. */
export function externalExposures(
  side: Pick<Side, 'name' | 'statefulSet'>,
  services: Service[],
  setup: FenceSetup,
): string[] {
  const pod = side.statefulSet.spec?.template.spec;
  const isFenced = (port: number | string) => !setup.unfencedPorts.includes(containerPortOf(side, port));
  const leadsIn = ({ port, targetPort = port }: ServicePort) => isFenced(targetPort);
  const hostPorts = pod?.containers.flatMap(({ ports = [] }) => ports.filter(({ hostPort }) => hostPort)) ?? [];
  return [
    ...services
      .filter(({ spec }) => spec?.ports?.some(leadsIn))
      .flatMap(({ metadata, spec: { type, externalIPs = [] } = {} }) => [
        (type === 'NodePort' || type === 'LoadBalancer') && `service/${metadata?.name} is a ${type} Service`,
        externalIPs.length > 0 && `service/${metadata?.name} has externalIPs`,
      ]),
    pod?.hostNetwork && `statefulset/${side.name} uses its nodes' network`,
    hostPorts.some(({ containerPort }) => isFenced(containerPort)) && `statefulset/${side.name} has a hostPort`,
  ].filter(isText);
}

/** A load balancer, or a client that knows a node, may stay with the old side for longer than the switch waits. */
export async function nodeAddressErrors(client: Client, side: Side, setup: FenceSetup): Promise<string[]> {
  if (probeSources(side, setup).length === 0) return [];
  const namespace = side.statefulSet.metadata?.namespace;
  const { items } = await client.list<Service>({ resource: KNOWN.Service, namespace });
  return externalExposures(side, servicesOf(items, side.pods), setup).map(
    (exposure) =>
      `${exposure}, so REST clients can arrive from a node's address, which the fence admits for the probes, and lose writes; change that until the upgrade has ended, or first point all HTTP probes at the metrics endpoint's port`,
  );
}

/** No other rollwright may be connected. Ours name no library, and one to each pod is Hot Rod. */
export async function loopbackClientErrors(cluster: Cluster, setup: FenceSetup): Promise<string[]> {
  await Promise.all(cluster.map((server) => server.hotRod()));
  const findPods = () =>
    Promise.all(
      cluster.map(async (server) => {
        const local = (await connectionsTo(server)).filter(
          ({ host, port, isProbe }) => isLoopback(host) && !isProbe && !setup.unfencedPorts.includes(port),
        );
        const hotRod = local.filter(({ protocol }) => protocol === 'Hot Rod');
        return local.some(({ library }) => library) || hotRod.length > 1 ? [server.where] : [];
      }),
    );
  if ((await findPods()).flat().length === 0) return [];
  await delay(cluster[0].clock, RECHECK_DELAY);
  const pods = (await findPods()).flat();
  if (pods.length === 0) return [];
  return [
    `a client reaches ${enumerate(pods, 5)} over loopback, through a sidecar or a port-forward, which the fence admits, so its writes would be lost; have it connect through the Service`,
  ];
}
