import type { Pod } from 'kubernetes-types/core/v1.js';
import type { DriverState, Side } from './driver.js';

export function ordinalOf(pod: Pod): number {
  return Number(pod.metadata?.name?.match(/\d+$/)?.[0]);
}

export function primaryPod(side: Side, { leader }: Pick<DriverState, 'leader'>): Pod | undefined {
  return side.pods.find((pod) => ordinalOf(pod) === leader);
}

export function podsOf({ pods, followers }: Side): Pod[] {
  return [...pods, ...followers.flatMap((follower) => follower.pods)];
}

export function replicaPods(side: Side, state: Pick<DriverState, 'leader'>): Pod[] {
  const primary = primaryPod(side, state);
  return podsOf(side).filter((pod) => pod !== primary);
}

/** How many replicas the side is meant to have. */
export function replicaCount(side: Side): number {
  return [side, ...side.followers].reduce((sum, { statefulSet }) => sum + (statefulSet.spec?.replicas ?? 1), -1);
}

/** The same for a pod and for the one on the other side whose place it takes. */
export function placeOf(side: Side, pod: Pod): string {
  const member = side.followers.findIndex(({ pods }) =>
    pods.some(({ metadata }) => metadata?.uid === pod.metadata?.uid),
  );
  return `${member}/${ordinalOf(pod)}`;
}

/** Whether a server that reports a peer at this address or host name means this pod. */
export function isAt(address: string, { status, metadata }: Pod): boolean {
  return (
    (status?.podIPs ?? [{ ip: status?.podIP }]).some(({ ip }) => ip === address) ||
    address.split('.')[0] === metadata?.name
  );
}
