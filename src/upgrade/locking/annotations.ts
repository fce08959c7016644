import { allDone } from '../../base/all-done.js';
import type { Client } from '../../kube/client.js';
import { hasCode } from '../../kube/errors.js';
import { isRejection } from '../../kube/http/retry.js';
import type { KubeObject } from '../../kube/objects.js';
import { KNOWN, type Resource } from '../../kube/resources.js';
import { lockingUpgradeOf } from '../../locks/upgrade-lock.js';
import { LOCKED_BY_UPGRADE } from '../../locks/upgrade-objects.js';
import { labelOf } from '../../verdict/ownership.js';
import { REVISION_HASH } from '../../verdict/revisions.js';
import type { ClusterState } from '../cluster-state.js';
import { EngineError } from '../drivers/driver.js';
import { membersOf } from '../resource/record.js';
import { WRITER } from '../resource/upgrade.js';
import { needsTemplateLock } from '../routing/selectors.js';
import { installTemplatePolicy, TEMPLATE_LOCKED } from './template-policy.js';

interface LockedObject {
  resource: Resource;
  object: KubeObject;
  needsTemplateLock: boolean;
}

function lockedObjects(cluster: ClusterState): LockedObject[] {
  const { services = [], blue, green } = cluster.record;
  return [
    ...[blue, green].flatMap((side) =>
      membersOf(side).flatMap((member, i) => {
        const object = cluster.statefulSetOf(member);
        if (!object) return [];
        const follower = i === 0 ? undefined : i - 1;
        return {
          resource: KNOWN.StatefulSet,
          object,
          needsTemplateLock: needsTemplateLock(services, object, follower),
        };
      }),
    ),
    ...services.flatMap(({ name }) => {
      const object = cluster.services.get(name);
      return object ? { resource: KNOWN.Service, object, needsTemplateLock: false } : [];
    }),
  ].filter(({ object }) => !object.metadata?.deletionTimestamp);
}

/** The StatefulSets and Services of the upgrade that do not show it. */
export function withoutLockAnnotation(cluster: ClusterState): LockedObject[] {
  return lockedObjects(cluster).filter(
    ({ object, needsTemplateLock }) =>
      lockingUpgradeOf(object) !== cluster.upgrade.metadata.name ||
      (needsTemplateLock && labelOf(object, TEMPLATE_LOCKED) !== 'true'),
  );
}

function patchMetadata(client: Client, { resource, object }: LockedObject, metadata: object): Promise<unknown> {
  const address = { resource, namespace: object.metadata?.namespace, name: object.metadata?.name ?? '' };
  return client.patch(address, { type: 'merge', body: { metadata } }, WRITER);
}

/** Under a precondition, so that a former holder of the Lease cannot annotate an object again after the end. */
export async function addLockAnnotations(client: Client, cluster: ClusterState): Promise<void> {
  const unannotated = withoutLockAnnotation(cluster);
  if (unannotated.some(({ needsTemplateLock }) => needsTemplateLock)) await installTemplatePolicy(client);
  await allDone(
    unannotated.map((one) =>
      patchMetadata(client, one, {
        resourceVersion: one.object.metadata?.resourceVersion,
        annotations: { [LOCKED_BY_UPGRADE]: cluster.upgrade.metadata.name },
        ...(one.needsTemplateLock && { labels: { [TEMPLATE_LOCKED]: 'true' } }),
      }),
    ),
  ).catch((error: unknown) => {
    throw hasCode(error, 403) ? new EngineError(error.message) : error;
  });
}

/** A deleted Upgrade can leave a Service that takes clients pinned by revision. Then that template stays locked. */
export async function removeLockAnnotations(client: Client, cluster: ClusterState): Promise<void> {
  const revisions = (cluster.record.services ?? [])
    .filter(({ takesClients }) => takesClients)
    .flatMap(({ name }) => cluster.services.get(name)?.spec?.selector?.[REVISION_HASH] ?? []);
  const isPinned = ({ metadata }: KubeObject) =>
    revisions.some((hash) => hash.replace(/-[^-]+$/, '') === metadata?.name);
  const remove = (one: LockedObject) =>
    patchMetadata(client, one, {
      uid: one.object.metadata?.uid,
      annotations: { [LOCKED_BY_UPGRADE]: null },
      ...(!isPinned(one.object) && { labels: { [TEMPLATE_LOCKED]: null } }),
    }).catch((error: unknown) => {
      // The upgrade must be able to end. Whoever meets an annotation that stays is told how to remove it.
      if (!isRejection(error) && !hasCode(error, 403, 404)) throw error;
    });
  const isAnnotated = ({ object }: LockedObject) =>
    lockingUpgradeOf(object) === cluster.upgrade.metadata.name || labelOf(object, TEMPLATE_LOCKED) !== undefined;
  // An upgrade that ends in its preflight has annotated nothing, and the objects may be another's.
  if (cluster.record.stage !== 'Checking') await allDone(lockedObjects(cluster).filter(isAnnotated).map(remove));
}
