import { sameJson } from '../../base/equality.js';
import type { Client } from '../../kube/client.js';
import { hasCode, InvalidError, messageOf } from '../../kube/errors.js';
import { isRejection } from '../../kube/http/retry.js';
import { UPDATE_MANAGER } from '../../kube/managed-fields.js';
import type { Unstructured } from '../../kube/objects.js';
import { KNOWN } from '../../kube/resources.js';
import type { HelmRecord } from '../../release/helm/record.js';
import { chartOf, isHelmPending, recordSecret } from '../../release/helm/record.js';
import type { HelmRevision } from '../../release/helm/revisions.js';
import type { StoredRelease } from '../../release/stored.js';
import { currentPoint } from '../../release/stored.js';
import type { HelmChange } from '../plan/types.js';

/** Helm itself would refuse, and what is in the cluster may be half of its work. */
export function refuseIfHelmPending({ latest, release: { name, namespace } }: StoredRelease): void {
  if (!latest || !isHelmPending(latest.info.status)) return;
  const cure = latest.version > 1 && latest.info.status !== 'uninstalling' ? 'rollback' : 'uninstall';
  throw new InvalidError(
    `revision ${latest.version} of release/${name} is ${latest.info.status} in Helm, so nothing was changed; wait for Helm to end or, if it was killed, run: helm ${cure} ${name} -n ${namespace}`,
  );
}

/** As in Helm: 10 are kept unless the variable says otherwise, 0 is for all, and the last that worked always stays. */
function expiredOf(earlier: readonly HelmRevision[]): HelmRevision[] {
  const most = Number(process.env.HELM_MAX_HISTORY || 10);
  const spared = earlier.findLast(({ status }) => status === 'deployed');
  return most > 0 ? earlier.filter((one) => one !== spared).slice(0, Math.max(earlier.length + 1 - most, 0)) : [];
}

/** The change that stores this record as the next revision. */
export async function helmChangeFor(
  client: Client,
  stored: StoredRelease,
  given: HelmRecord,
  description: string,
  rollbackTo?: number,
): Promise<HelmChange> {
  const { latest, helm: earlier } = stored;
  const [version, deployedAt] = [(latest?.version ?? 0) + 1, new Date(client.now()).toISOString()];
  const { deleted: _, ...kept } = given.info;
  const info = {
    ...kept,
    status: 'deployed',
    description,
    last_deployed: deployedAt,
    ...(rollbackTo && { rollback_revision: rollbackTo }),
  };
  const labels = { ...earlier.at(-1)?.metadata.labels, modifiedAt: String(Math.floor(client.now() / 1000)) };
  const secret = recordSecret({ ...given, version, info }, labels);
  await refuseUnstorable(client, secret);
  const said = (record: HelmRecord | undefined) => [
    record?.manifest,
    record?.config ?? {},
    record?.chart.metadata,
    record?.hooks?.map(({ manifest }) => manifest),
  ];
  const isNews =
    rollbackTo !== undefined || currentPoint(stored)?.state !== 'complete' || !sameJson(said(latest), said(given));
  return {
    point: { revision: version, chart: chartOf(given), deployedAt, rollbackTo },
    secret,
    isNews,
    earlier,
    expired: expiredOf(earlier),
  };
}

/** A record may be too large for a Secret. That must not show only once the pods have rolled. */
async function refuseUnstorable(client: Client, secret: Unstructured): Promise<void> {
  const collection = { resource: KNOWN.Secret, namespace: secret.metadata.namespace };
  await client.create(collection, secret, { fieldManager: UPDATE_MANAGER, dryRun: true }).catch((error: unknown) => {
    // The namespace may be yet to come.
    if (hasCode(error, 404)) return;
    throw isRejection(error)
      ? new InvalidError(`Helm's record of this revision cannot be stored: ${messageOf(error)}`)
      : error;
  });
}

export function helmRemoval(client: Client, { helm: earlier }: StoredRelease, latest: HelmRecord): HelmChange {
  const point = { revision: latest.version + 1, chart: chartOf(latest), deployedAt: client.timestamp() };
  return { point, isNews: true, earlier, expired: [] };
}
