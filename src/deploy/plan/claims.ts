import type { Json } from '../../base/json.js';
import { valueAt, withValue } from '../../base/json.js';
import { groupKind } from '../../kube/identity.js';
import type { KubeObject, Unstructured } from '../../kube/objects.js';
import type { JournalEntry } from '../../release/journal/format.js';
import { hasVolumes } from '../../rollout/pod-spec.js';

export const RETENTION = ['spec', 'persistentVolumeClaimRetentionPolicy'];
export const WHEN_SCALED = [...RETENTION, 'whenScaled'];

function isOwnedBy({ metadata }: KubeObject, uids: readonly (string | undefined)[]): boolean {
  return metadata?.ownerReferences?.some(({ uid }) => uids.includes(uid)) ?? false;
}

/** An operator's claims hang from its custom resource, directly or through a StatefulSet. */
export function ownsClaims(
  { metadata: { uid } }: Unstructured,
  claims: readonly KubeObject[],
  statefulSets: readonly KubeObject[],
): boolean {
  const owners = [uid, ...statefulSets.filter((set) => isOwnedBy(set, [uid])).map(({ metadata }) => metadata?.uid)];
  return claims.some((claim) => isOwnedBy(claim, owners));
}

export function ordinalsOf(statefulSet: Unstructured): { first: number; end: number } {
  const first = Number(valueAt(statefulSet, 'spec', 'ordinals', 'start') ?? 0);
  return { first, end: first + Number(valueAt(statefulSet, 'spec', 'replicas')) };
}

/** Whether a change takes pods from a StatefulSet under a policy that deletes their claims. */
export function deletesClaimsOnScaleDown(
  from: Unstructured | null | undefined,
  to: Unstructured | null | undefined,
): boolean {
  if (!from || !to || !hasVolumes(to) || valueAt(to, ...WHEN_SCALED) !== 'Delete') return false;
  const [had, keeps] = [ordinalsOf(from), ordinalsOf(to)];
  return had.end > had.first && (had.end > keeps.end || had.first < keeps.first);
}

/** Whether going back does. */
export function restoreDeletesClaims(entries: readonly JournalEntry[]): boolean {
  return entries.some(({ after }) => deletesClaimsOnScaleDown(after, entries[0]?.before));
}

export function retainingClaims(statefulSet: Unstructured): Unstructured {
  return withValue(statefulSet, WHEN_SCALED, 'Retain');
}

export const CLAIM_SIZE = ['spec', 'resources', 'requests', 'storage'];

function bytesIn(quantity: Json | undefined): number {
  const [, number, prefix = '', binary] = /^(.*?)([kKMGTPE])?(i)?$/.exec(String(quantity)) ?? [];
  return Number(number) * (binary ? 1024 : 1000) ** (prefix ? 'KMGTPE'.indexOf(prefix.toUpperCase()) + 1 : 0);
}

export function isLarger(quantity: Json | undefined, than: Json | undefined): boolean {
  return bytesIn(quantity) > bytesIn(than);
}

const HOLDS_DATA = [
  '/PersistentVolumeClaim',
  '/PersistentVolume',
  '/Namespace',
  'apiextensions.k8s.io/CustomResourceDefinition',
];

export function holdsData(object: Unstructured): boolean {
  return HOLDS_DATA.includes(groupKind(object));
}
