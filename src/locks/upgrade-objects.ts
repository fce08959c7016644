import type { Resource } from '../kube/resources.js';

// How an upgrade shows in the cluster, to the verbs that must keep out of its way. docs/formats.md describes each.

export const UPGRADES: Resource = {
  apiVersion: 'rollwright.dev/v1alpha1',
  kind: 'Upgrade',
  plural: 'upgrades',
  namespaced: true,
};

/** On green's pods, and on what serves only one side. Its value is that side's name. */
export const SIDE_LABEL = 'rollwright.dev/side';
/** On the objects that we make: `link`, `peers`, `configuration`, `home` or `files`. */
export const PART_LABEL = 'rollwright.dev/part';
export const POD_NAME = 'statefulset.kubernetes.io/pod-name';
/** On the StatefulSets and Services of an open upgrade. Its value is the Upgrade's name. */
export const LOCKED_BY_UPGRADE = 'rollwright.dev/locked-by-upgrade';
/** On a link Service: the names of the user's Services that its Upgrade moves, with commas between. */
export const LOCKED_SERVICES = 'rollwright.dev/locked-services';

export function isFinal(phase: string | undefined): boolean {
  return phase === 'Refused' || phase === 'Committed' || phase === 'RolledBack';
}
