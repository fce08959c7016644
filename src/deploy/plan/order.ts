import { groupKind } from '../../kube/identity.js';
import type { Address } from '../../kube/resources.js';

/** What pods need comes before them, and what needs running pods after. Kinds not named here come last. */
const RANKS = [
  ['/Namespace', 'apiextensions.k8s.io/CustomResourceDefinition'],
  [
    '/ResourceQuota',
    '/LimitRange',
    '/ServiceAccount',
    '/PersistentVolume',
    'scheduling.k8s.io/PriorityClass',
    'node.k8s.io/RuntimeClass',
    'storage.k8s.io/StorageClass',
    'networking.k8s.io/IngressClass',
    'rbac.authorization.k8s.io/ClusterRole',
    'rbac.authorization.k8s.io/Role',
  ],
  [
    '/Secret',
    '/ConfigMap',
    '/PersistentVolumeClaim',
    'rbac.authorization.k8s.io/ClusterRoleBinding',
    'rbac.authorization.k8s.io/RoleBinding',
  ],
  ['/Service', 'networking.k8s.io/NetworkPolicy', 'policy/PodDisruptionBudget'],
  ['apps/Deployment', 'apps/StatefulSet', 'apps/DaemonSet', 'apps/ReplicaSet', 'batch/Job', 'batch/CronJob', '/Pod'],
  [
    'admissionregistration.k8s.io/MutatingWebhookConfiguration',
    'admissionregistration.k8s.io/ValidatingWebhookConfiguration',
    'apiregistration.k8s.io/APIService',
  ],
];

export const RANK = { configuration: 2, workloads: 4, webhooks: 5, others: 6 } as const;

export function rankOf({ resource }: Address): number {
  const rank = RANKS.findIndex((kinds) => kinds.includes(groupKind(resource)));
  return rank < 0 ? RANK.others : rank;
}

/** Groups in rising order of a number. Those in one do not depend on each other. */
export function groupByNumber<T>(things: readonly T[], numberOf: (thing: T) => number): T[][] {
  const numbers = [...new Set(things.map(numberOf))].sort((a, b) => a - b);
  return numbers.map((number) => things.filter((thing) => numberOf(thing) === number));
}

export function byRank<T extends { address: Address }>(things: readonly T[]): T[][] {
  return groupByNumber(things, ({ address }) => rankOf(address));
}

export function isCustom(address: Address): boolean {
  return (
    rankOf(address) === RANK.others &&
    /^[^/]+\.[^/]+\//.test(address.resource.apiVersion) &&
    !/\.k8s\.io\//.test(address.resource.apiVersion)
  );
}
