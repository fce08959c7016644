import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { Service } from 'kubernetes-types/core/v1.js';
import type { LabelSelector } from 'kubernetes-types/meta/v1.js';
import { valueAt } from '../../base/json.js';
import { reference } from '../../base/wording.js';
import type { Client } from '../../kube/client.js';
import { hasCode } from '../../kube/errors.js';
import type { Unstructured } from '../../kube/objects.js';
import { SIDE_LABEL } from '../../locks/upgrade-objects.js';
import { labelOf, matches } from '../../verdict/ownership.js';
import type { Side } from '../drivers/driver.js';
import type { MovedService } from '../resource/schema.js';
import { selectsMember } from '../routing/selectors.js';

/** What may stand in green's way or surprise the user, and cannot be told for sure beforehand. */
export async function preflightWarnings(
  client: Client,
  blue: StatefulSet,
  green: StatefulSet,
  services: readonly Service[],
): Promise<string[]> {
  const { name, namespace } = blue.metadata ?? {};
  const pod = green.spec?.template ?? {};
  const found = async (apiVersion: string, kind: string, plural: string, selectorField?: string) => {
    const { items } = await client
      .list<Unstructured>({ resource: { apiVersion, kind, plural, namespaced: true }, namespace })
      .catch((error: unknown) => (hasCode(error, 403) ? { items: [] } : Promise.reject(error)));
    return items
      .filter(
        (item) => !selectorField || matches(valueAt(item, 'spec', selectorField) as LabelSelector | undefined, pod),
      )
      .map(reference);
  };
  const [policies, quotas, budgets] = await Promise.all([
    found('networking.k8s.io/v1', 'NetworkPolicy', 'networkpolicies', 'podSelector'),
    found('v1', 'ResourceQuota', 'resourcequotas'),
    found('policy/v1', 'PodDisruptionBudget', 'poddisruptionbudgets', 'selector'),
  ]);
  const antiAffinity = pod.spec?.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
  const usesHostPorts =
    pod.spec?.hostNetwork || pod.spec?.containers.some(({ ports }) => ports?.some(({ hostPort }) => hostPort));
  const peers = services.find(
    ({ metadata, spec }) => metadata?.name === blue.spec?.serviceName && spec?.clusterIP === 'None',
  );
  return [
    ...policies.map((policy) => `${policy} applies to these pods; it must let blue and green reach each other`),
    ...quotas.map((quota) => `${quota} must have room for green's pods, volumes and three Services beside blue's`),
    ...budgets.map(
      (budget) => `${budget} will count the pods of both sides, so it may allow the eviction of one that serves`,
    ),
    ...(antiAffinity.some(({ labelSelector }) => matches(labelSelector, blue.spec?.template ?? {}))
      ? ["a required anti-affinity keeps green's pods away from blue's, so green needs nodes of its own"]
      : []),
    ...(usesHostPorts ? ["the pods use their nodes' ports, so green needs nodes of its own"] : []),
    ...(peers
      ? [
          `clients that address a pod by name, as in ${name}-${blue.spec?.ordinals?.start ?? 0}.${peers.metadata?.name}, do not follow the switch`,
        ]
      : []),
  ];
}

/** No label is on all of blue's pods and on none of green's, so a Service of several StatefulSets is pinned to the first. */
function pinWarnings(blue: Side, services: readonly Service[]): string[] {
  if (labelOf(blue.statefulSet.spec?.template ?? {}, SIDE_LABEL) !== undefined) return [];
  return services.flatMap((service) => {
    const [first, ...rest] = [blue, ...blue.followers].filter((member) => selectsMember(service, member));
    const others = rest.map(({ name }) => `statefulset/${name}`).join(', ');
    return first && rest.length > 0
      ? [
          `service/${service.metadata?.name} is pinned to statefulset/${first.name}, so it leaves out the pods of ${others} until the upgrade ends`,
        ]
      : [];
  });
}

export function sharedServiceWarnings(
  blue: Side,
  services: readonly Service[],
  roles: readonly MovedService[],
): string[] {
  const staying = roles
    .filter(({ namesPrimary }) => namesPrimary)
    .map(
      ({ name }) =>
        `service/${name} stays with blue, whose replicas find their primary by it, so no client may write through it`,
    );
  return [...staying, ...pinWarnings(blue, services)];
}
