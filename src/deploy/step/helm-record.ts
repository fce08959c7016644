// Helm's record is written only once a deploy has succeeded, so Helm never meets one that is pending or was restored.

import { sameJson } from '../../base/equality.js';
import { keyOf } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import { patchBetween } from '../../release/content.js';
import type { HelmRecord } from '../../release/helm/record.js';
import { decodeRecord, recordAddress, recordSecret } from '../../release/helm/record.js';
import type { HelmRevision } from '../../release/helm/revisions.js';
import type { HelmChange, ObjectPatch } from '../plan/types.js';
import { finishStage } from './progress.js';
import { toRead } from './reads.js';
import { fail } from './stop.js';
import type { Decision, State, Write } from './types.js';

/** `isNews` aside, a deploy that has changed nothing makes no revision. */
function writesRecord({ plan: { helm }, progress }: State): boolean {
  return helm?.secret !== undefined && (helm.isNews || progress.stored.entries.length > 0);
}

function restating({ release, version }: HelmRevision, info: Partial<HelmRecord['info']>): ObjectPatch {
  const edit = (live: Unstructured) => {
    const record = decodeRecord(live);
    if (record.info.status === info.status) return undefined;
    const { metadata, data } = recordSecret({ ...record, info: { ...record.info, ...info } }, live.metadata.labels);
    return patchBetween(live, { ...live, data, metadata: { ...live.metadata, labels: metadata.labels } });
  };
  return { address: recordAddress(release, version), edit };
}

/** What becomes of the records that were there. A kill may have left two that say `deployed`. */
function patchesFor({ earlier, secret, point }: HelmChange, hasWritten: boolean): ObjectPatch[] {
  const [last] = hasWritten ? [] : earlier.slice(-1);
  const stale = earlier.filter((one) => one !== last && ['deployed', 'uninstalled'].includes(one.status));
  const removal = { status: 'uninstalled', description: 'Uninstallation complete', deleted: point.deployedAt };
  return [
    ...stale.map((one) => restating(one, { status: 'superseded' })),
    ...(last && !secret ? [restating(last, removal)] : []),
  ];
}

export function nextInWriteHelmRecord(state: State): Decision {
  const {
    plan: { helm, release },
    progress,
    seen,
  } = state;
  if (!helm) return { progress: finishStage(progress) };
  const done = {
    progress: finishStage(
      progress,
      { type: 'patch', patches: patchesFor(helm, writesRecord(state)) },
      { type: 'expire-helm-records' },
    ),
  };
  if (!helm.secret || !writesRecord(state)) return done;
  const address = recordAddress(release, helm.point.revision);
  const result = progress.attempts.get(keyOf(address))?.result;
  if (!result)
    return { progress, action: { type: 'write', writes: [{ type: 'create', address, object: helm.secret }] } };
  if (result.status === 'refused') return fail(state, { type: 'invalid', message: result.error.message });
  if (result.status === 'done') return done;
  // Either the reply to our write was lost, or Helm ran meanwhile.
  const read = toRead(seen, [address]);
  if (read) return { progress, action: read };
  if (sameJson(seen.objects.get(keyOf(address))?.data, helm.secret.data)) return done;
  const reason = {
    type: 'changed-by-hand',
    changes: [`Helm has made its own revision ${helm.point.revision}`],
  } as const;
  return { progress: finishStage({ ...progress, result: { outcome: 'superseded', reason } }) };
}

/** One that cannot be deleted does no harm. */
export function nextInExpireHelmRecords(state: State): Decision {
  const {
    plan: { helm },
    progress,
  } = state;
  const expired = writesRecord(state) ? (helm?.expired ?? []) : [];
  const writes = expired.map(
    ({ release, version, metadata }): Write => ({
      type: 'delete',
      address: recordAddress(release, version),
      live: { metadata },
      isPinned: false,
    }),
  );
  return { progress: finishStage(progress), ...(writes.length > 0 && { action: { type: 'write', writes } }) };
}
