import type { Pod } from 'kubernetes-types/core/v1.js';
import { groupBy } from '../../base/collections.js';
import { keyOf } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Address, Collection } from '../../kube/resources.js';
import { KNOWN } from '../../kube/resources.js';
import type { ConfigConsumers } from '../../release/journal/format.js';
import { configurationAddresses, isConfiguration } from '../../rollout/pod-spec.js';
import { containersOf, isActive } from '../../verdict/pods/pod.js';

/** Changes whenever one of the pod's containers starts or ends. Times would not do: they have only seconds, on the node's clock. */
export function containerRuns(pod: Pod): string {
  return containersOf(pod)
    .map(({ status }) => `${Object.keys(status.state ?? {})[0]?.[0]}${status.restartCount}`)
    .join('');
}

/** The pods on a node that read a ConfigMap or Secret, by its key. */
export function configConsumersByKey(pods: readonly Pod[]): Map<string, Pod[]> {
  const pairs = pods
    .filter((pod) => pod.spec?.nodeName && isActive(pod))
    .flatMap((pod) => configurationAddresses(pod as Unstructured).map((address) => ({ key: keyOf(address), pod })));
  return new Map([...groupBy(pairs, ({ key }) => key)].map(([key, group]) => [key, group.map(({ pod }) => pod)]));
}

/** How the pods stand before their configuration changes, so that a restore can tell which have started since. */
export function configConsumersOf(pods: readonly Pod[] = []): ConfigConsumers {
  return Object.fromEntries(pods.map((pod) => [pod.metadata?.uid, containerRuns(pod)]));
}

/** Where the readers of some objects are. */
export function podCollections(addresses: readonly Address[]): Collection[] {
  const namespaces = new Set(addresses.filter(isConfiguration).map(({ namespace }) => namespace));
  return [...namespaces].map((namespace) => ({ resource: KNOWN.Pod, namespace }));
}
