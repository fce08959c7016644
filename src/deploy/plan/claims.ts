import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { PersistentVolumeClaim } from 'kubernetes-types/core/v1.js';
import { allDone } from '../../base/all-done.js';
import { valueAt, withValue } from '../../base/json.js';
import type { Client } from '../../kube/client.js';
import { UPDATE_MANAGER } from '../../kube/managed-fields.js';
import type { KubeObject, Unstructured } from '../../kube/objects.js';
import { patchWithRetry } from '../../kube/patch-with-retry.js';
import { type Address, KNOWN } from '../../kube/resources.js';
import { awaitObject } from '../../kube/watch/await-object.js';
import type { JournalEntry } from '../../release/journal/format.js';
import { withinDeadline } from '../../rollout/deadline.js';
import { snapshot } from '../../rollout/follow/snapshot.js';
import { hasVolumes } from '../../rollout/pod-spec.js';
import type { Run } from '../../rollout/run.js';
import { classifyPods } from '../../verdict/pods/classify.js';
import { hasObservedGeneration } from '../../verdict/revisions.js';
import { withProgressDeadline } from '../deadline.js';

const WRITER = { fieldManager: UPDATE_MANAGER };
export const RETENTION = ['spec', 'persistentVolumeClaimRetentionPolicy'];
const WHEN_SCALED = [...RETENTION, 'whenScaled'];

function isOwnedBy({ metadata }: KubeObject, uids: readonly (string | undefined)[]): boolean {
  return metadata?.ownerReferences?.some(({ uid }) => uids.includes(uid)) ?? false;
}

/** An operator's claims hang from its custom resource, directly or through a StatefulSet. */
export async function ownsClaims(client: Client, { metadata: { namespace, uid } }: Unstructured): Promise<boolean> {
  const slim = ({ metadata }: KubeObject): KubeObject => ({
    metadata: { uid: metadata?.uid, ownerReferences: metadata?.ownerReferences },
  });
  const claims = (await client.list({ resource: KNOWN.PersistentVolumeClaim, namespace }, slim)).items.filter(
    ({ metadata }) => metadata?.ownerReferences,
  );
  if (claims.length === 0) return false;
  const { items: sets } = await client.list({ resource: KNOWN.StatefulSet, namespace }, slim);
  const owners = [uid, ...sets.filter((set) => isOwnedBy(set, [uid])).map(({ metadata }) => metadata?.uid)];
  return claims.some((claim) => isOwnedBy(claim, owners));
}

/** With a policy of Delete the controller makes the StatefulSet, or a pod, the owner of each claim. */
export async function detachClaims(client: Client, address: Address, live: Unstructured): Promise<void> {
  if (!hasVolumes(live)) return;
  const { uid, namespace } = live.metadata;
  if (Object.values(valueAt(live, ...RETENTION) ?? {}).includes('Delete')) {
    const body = {
      metadata: { uid },
      spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Retain', whenScaled: 'Retain' } },
    };
    await client.patch(address, { type: 'merge', body }, WRITER);
  }
  await awaitObject<StatefulSet>(client, address, (workload) =>
    !workload || hasObservedGeneration({ workload }) ? 0 : Number.POSITIVE_INFINITY,
  );
  const isHold = (owner: { uid: string; kind: string; name: string }) =>
    owner.uid === uid || (owner.kind === 'Pod' && owner.name.replace(/-\d+$/, '') === address.name);
  const free = ({ metadata }: PersistentVolumeClaim) =>
    metadata?.ownerReferences?.some(isHold)
      ? [
          {
            op: 'replace' as const,
            path: '/metadata/ownerReferences',
            value: metadata.ownerReferences.filter((owner) => !isHold(owner)),
          },
        ]
      : undefined;
  const { items } = await client.list<PersistentVolumeClaim>({ resource: KNOWN.PersistentVolumeClaim, namespace });
  await allDone(
    items.map((claim) =>
      patchWithRetry(
        client,
        { resource: KNOWN.PersistentVolumeClaim, namespace, name: claim.metadata?.name ?? '' },
        claim,
        free,
        WRITER,
      ),
    ),
  );
}

function ordinalsOf(statefulSet: Unstructured): { first: number; end: number } {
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

/**
 * The policy acts only on pods that the controller sees go, so it can come back once the controller no longer counts
 * them. False where it still does at the timeout or the progress deadline.
 */
export function awaitScaleDown(run: Run, address: Address): Promise<boolean> {
  const isDown = (workload: StatefulSet) =>
    hasObservedGeneration({ workload }) && (workload.status?.replicas ?? 0) <= (workload.spec?.replicas ?? 1);
  return withinDeadline(withProgressDeadline(run), async (client) => {
    await awaitObject<StatefulSet>(client, address, (live) => (!live || isDown(live) ? 0 : Number.POSITIVE_INFINITY));
  });
}

/** Gives a restored StatefulSet its policy back. False where pods that it would act on are still there. */
export async function resumeShedding(run: Run, address: Address, restored: Unstructured): Promise<boolean> {
  const [observation] = await snapshot(run, [restored as StatefulSet], { pods: true });
  if (!observation || !classifyPods(observation).full || !(await awaitScaleDown(run, address))) return false;
  await run.client.patch(address, { type: 'merge', body: withValue({}, WHEN_SCALED, 'Delete') }, WRITER);
  return true;
}
