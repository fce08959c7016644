import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { ConfigMap, Pod, Service } from 'kubernetes-types/core/v1.js';
import type { Unstructured } from '../../kube/objects.js';
import { configurationOf } from '../../rollout/pod-spec.js';
import { isControlledBy } from '../../verdict/ownership.js';
import type { Driver } from '../drivers/driver.js';
import { selects } from '../routing/selectors.js';

/** A headless Service by which blue's pods find each other. Green's settings must name its own, or the sides would join. */
export interface PeerService {
  service: Service;
  mention: RegExp;
}

const names = (texts: readonly (string | undefined)[], { mention }: PeerService) =>
  texts.some((text = '') => text.search(mention) >= 0);

const textsIn = ({ data }: ConfigMap) => Object.values(data ?? {});

/** `used` are the ConfigMaps that `wanted` reads, and `pods` are blue's. */
export function discoveryOf(
  wanted: StatefulSet,
  used: readonly ConfigMap[],
  services: readonly Service[],
  pods: readonly Pod[],
  driver: Pick<Driver, 'discoveryBy'>,
): PeerService[] {
  const { containers = [], initContainers = [] } = wanted.spec?.template.spec ?? {};
  const texts = [...containers, ...initContainers]
    .flatMap(({ command = [], args = [], env = [] }) => [...command, ...args, ...env.map(({ value }) => value)])
    .concat(used.flatMap(textsIn));
  return services
    .filter((service) => service.spec?.clusterIP === 'None' && pods.some((pod) => selects(service, pod)))
    .flatMap((service) => {
      const mention = driver.discoveryBy?.(service.metadata?.name ?? '', service.metadata?.namespace ?? '');
      return mention && names(texts, { service, mention }) ? [{ service, mention }] : [];
    });
}

/** For an engine that forms clusters. `services` are the user's that select blue. */
export function discoveryErrors(discovery: readonly PeerService[], services: readonly Service[]): string[] {
  if (discovery.length === 0) {
    return [
      "its pods do not find each other by a headless Service that an argument, a variable or a ConfigMap names, so green's could join blue's; use DNS discovery",
    ];
  }
  return services.length > 0 && services.every((service) => discovery.some((one) => one.service === service))
    ? ['its only Service is the one for discovery, which cannot move; create another, and point the clients at it']
    : [];
}

export function discoveryWarnings(discovery: readonly PeerService[], port: number | undefined): string[] {
  return discovery
    .filter(({ service }) => service.spec?.ports?.some((one) => one.port === port))
    .map(
      ({ service }) =>
        `service/${service.metadata?.name} is for discovery, so clients that use it do not follow the switch`,
    );
}

/** The ConfigMaps that are of no use once blue and its discovery Service are gone. */
export function configMapsOnlyOf(
  blue: StatefulSet,
  discovery: readonly PeerService[],
  used: readonly ConfigMap[],
  allPods: readonly Pod[],
): string[] | undefined {
  const readByOthers = allPods
    .filter((pod) => !isControlledBy(pod, blue))
    .flatMap((pod) => configurationOf({ ...pod, apiVersion: 'v1', kind: 'Pod' } as Unstructured, 'ConfigMap'));
  const spent = used
    .filter((configMap) => discovery.some((one) => names(textsIn(configMap), one)))
    .map(({ metadata }) => metadata?.name ?? '')
    .filter((name) => !readByOthers.includes(name));
  return spent.length > 0 ? spent : undefined;
}
