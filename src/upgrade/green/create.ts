import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { ConfigMap, Secret, Service } from 'kubernetes-types/core/v1.js';
import { withValue } from '../../base/json.js';
import { reference } from '../../base/wording.js';
import type { Client } from '../../kube/client.js';
import { hasCode, InvalidError } from '../../kube/errors.js';
import type { KubeObject } from '../../kube/objects.js';
import { KNOWN } from '../../kube/resources.js';
import { PART_LABEL, SIDE_LABEL } from '../../locks/upgrade-objects.js';
import type { ClusterState } from '../cluster-state.js';
import { isLink, linkName, MADE_BY_ANNOTATION } from '../names.js';
import { WRITER } from '../resource/upgrade.js';

type Creatable = StatefulSet | Service | ConfigMap | Secret;

/** Creates an object, or finds that an earlier try did. One of that name that is not ours is never taken over. */
export async function createOnce<T extends Creatable>(client: Client, cluster: ClusterState, object: T): Promise<T> {
  const { name = '' } = object.metadata ?? {};
  const collection = { resource: KNOWN[object.kind ?? 'ConfigMap'], namespace: cluster.namespace };
  const marked = withValue(object, ['metadata', 'annotations', MADE_BY_ANNOTATION], cluster.upgrade.metadata.uid);
  try {
    return await client.create(collection, withValue(marked, ['metadata', 'namespace'], cluster.namespace), WRITER);
  } catch (error) {
    const live = hasCode(error, 409) ? await client.get<T>({ ...collection, name }) : undefined;
    if (!live) throw error;
    if (cluster.isOurs(live)) return live;
    if (!isLink(live) || live.metadata?.deletionTimestamp)
      throw new InvalidError(`someone else has made a ${reference(object)}`);
    await client.delete({ ...collection, name }, { uid: live.metadata?.uid });
    return createOnce(client, cluster, object);
  }
}

/** For what holds no data and serves only the upgrade, and so may go with the Upgrade. */
export function ownedByUpgrade(
  { upgrade: { apiVersion, kind, metadata } }: ClusterState,
  side: string,
  part: string,
): KubeObject['metadata'] {
  const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid ?? '' }];
  return { name: linkName(side), labels: { [SIDE_LABEL]: side, [PART_LABEL]: part }, ownerReferences };
}
