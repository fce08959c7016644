import { isIPv4 } from 'node:net';
import type { Probe } from 'kubernetes-types/core/v1.js';
import type { Side } from '../../driver.js';
import { engineContainer } from '../connection/container.js';
import type { FenceSetup } from '../notes.js';
import { addressesOf } from './clients.js';

type Spec = Pick<Side, 'statefulSet'>;

const LONGEST_PROBE_PAUSE = 10;

export const cidrOf = (ip: string) => `${ip}/${isIPv4(ip) ? 32 : 128}`;

/** The number of a port that may be given by its name. */
export function containerPortOf({ statefulSet }: Spec, port: number | string): number {
  if (typeof port === 'number') return port;
  const ports = statefulSet.spec?.template.spec?.containers.flatMap(({ ports = [] }) => ports);
  return ports?.find(({ name }) => name === port)?.containerPort ?? 0;
}

/** The IP filter ends a connection once it is made, so only a firewall fails a `tcpSocket` probe. */
type Barrier = 'filter' | 'firewall';

/** The probes that must pass it. Only the liveness and readiness probes run all the time. */
export function fencedProbes(
  side: Spec,
  setup: Pick<FenceSetup, 'unfencedPorts'>,
  which: 'all' | 'periodic',
  barrier: Barrier = 'filter',
): Probe[] {
  const { livenessProbe, readinessProbe, startupProbe } = engineContainer(side.statefulSet.spec?.template.spec) ?? {};
  return [livenessProbe, readinessProbe, which === 'all' ? startupProbe : undefined].flatMap((probe) => {
    const action = probe?.httpGet ?? (barrier === 'firewall' ? probe?.tcpSocket : undefined);
    return probe && action && !setup.unfencedPorts.includes(containerPortOf(side, action.port)) ? [probe] : [];
  });
}

/** A probe comes from the node's own address, or from its address in the pods' network, which is usually the first. */
export function probeSources(side: Side, setup: FenceSetup, barrier: Barrier = 'filter'): string[] {
  if (fencedProbes(side, setup, 'all', barrier).length === 0) return [];
  const nodes = side.pods.flatMap(
    ({ status }) => status?.hostIPs?.flatMap(({ ip }) => ip ?? []) ?? status?.hostIP ?? [],
  );
  const gateways = addressesOf(side)
    .filter(isIPv4)
    .map((ip) => ip.replace(/\d+$/, '1'));
  return [...new Set([...nodes, ...gateways].map(cidrOf)), ...setup.probeSources];
}

/** In seconds: for how long the probes can be refused, with one failure to spare before the kubelet acts. */
export function probePauseOf(side: Spec, setup: FenceSetup): number {
  const spans = fencedProbes(side, setup, 'periodic', 'firewall').map(
    ({ periodSeconds = 10, failureThreshold = 3 }) => periodSeconds * (failureThreshold - 2),
  );
  return Math.max(Math.min(LONGEST_PROBE_PAUSE, ...spans), 0);
}
