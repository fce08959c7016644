// A chart goes back as in `helm rollback`: one of Helm's records is deployed again, as a new revision.

import type { Client } from '../../kube/client.js';
import { InvalidError } from '../../kube/errors.js';
import { withFieldOf } from '../../kube/field-paths.js';
import { keyOf } from '../../kube/identity.js';
import { REPLICAS } from '../../kube/managed-fields.js';
import { isReplicas } from '../../release/drift/differences.js';
import { handEditsOf } from '../../release/drift/drift.js';
import { readCurrent } from '../../release/drift/shipped.js';
import { hooksOf, manifestsOf } from '../../release/helm/objects.js';
import { isHelmPending, isRollback } from '../../release/helm/record.js';
import type { HelmRevision } from '../../release/helm/revisions.js';
import { readHelmRecord } from '../../release/helm/revisions.js';
import { isUnfinished } from '../../release/journal/journal.js';
import type { StoredRelease } from '../../release/stored.js';
import { unrecordedPoint } from '../../release/stored.js';
import { warning } from '../../rollout/run.js';
import { isWorkloadType } from '../../rollout/workloads.js';
import { resolveManifests } from '../inputs/files.js';
import { readLive } from '../inputs/read.js';
import type { FileObject } from '../plan/types.js';
import type { Source } from '../ship.js';
import { helmChangeFor, refuseIfHelmPending } from '../sources/helm-change.js';
import { resolveKept, usedByKept } from './inputs.js';
import { keptReplicasWarning, OVERWRITES, refuseOverwriting, secretWarning } from './objections.js';
import type { UndoRequest } from './request.js';

/** The revision to go to, or the reason why there is none. Undefined where the release has had only one. */
export function rollbackTarget(
  stored: StoredRelease,
  toRevision: number | undefined,
): HelmRevision | string | undefined {
  const { helm, latest, release } = stored;
  const attempt = unrecordedPoint(stored);
  const isUnderWay = attempt !== undefined && isUnfinished(attempt);
  const wanted = toRevision ?? (isUnderWay ? attempt.helm?.rollbackTo : undefined);
  const good = helm.filter(({ status }) => status !== 'failed' && !isHelmPending(status));
  if (wanted !== undefined) {
    const found = good.find(({ version }) => version === wanted);
    if (found) return found;
    throw new InvalidError(
      `release/${release.name} cannot go back to revision ${wanted}; it can go to ${good.map(({ version }) => version).join(', ') || 'none'}`,
    );
  }
  const isLeftChanged = attempt !== undefined && attempt.state !== 'restored';
  // Helm calls a failed revision `superseded` too, once a rollback from it has failed.
  if (isLeftChanged || latest?.info.status !== 'deployed')
    return good.findLast(({ status }) => status !== 'superseded') ?? good.at(-1);
  // A retried undo must not go back a second time, nor must one that follows a deploy which has gone back by itself.
  const isBack = attempt ? attempt.helm?.rollbackTo === undefined : isRollback(latest);
  return isBack ? 'was already taken back, so nothing was changed; --to-revision goes further' : good.at(-2);
}

/** A count that someone has set since the current revision stays. */
async function withCountsKept(
  client: Client,
  stored: StoredRelease,
  files: readonly FileObject[],
): Promise<FileObject[]> {
  const [current, live] = await Promise.all([
    readCurrent(client, stored),
    readLive(
      client,
      files.filter(({ object }) => isWorkloadType(object)),
    ),
  ]);
  return files.map((file) => {
    const [last, found] = [current.get(keyOf(file.address)), live.get(keyOf(file.address))];
    const scaled =
      last &&
      found &&
      handEditsOf(last, found, stored.release).find(({ difference }) => difference && isReplicas(difference));
    if (!scaled) return file;
    const warnings = [...file.warnings, keptReplicasWarning(file.address, found)];
    return { ...file, object: withFieldOf(file.object, found, REPLICAS), warnings };
  });
}

export function rollbackSource(
  target: HelmRevision,
  { keep: words = [], force }: Pick<UndoRequest, 'keep' | 'force'>,
): Source {
  return {
    readsHelm: true,
    async load(client, stored) {
      refuseIfHelmPending(stored);
      const record = await readHelmRecord(client, target);
      const all = await resolveManifests(client, [...manifestsOf(record), ...hooksOf(record)], 'rollback');
      const addresses = [...all, ...(await readCurrent(client, stored)).values()].map(({ address }) => address);
      const asked = [
        ...(await resolveKept(client, words, addresses, stored.release)),
        ...(unrecordedPoint(stored)?.undo?.keep ?? []),
      ];
      const held = new Set(all.map(({ address }) => keyOf(address)));
      const doomed = addresses.filter((address) => !held.has(keyOf(address)));
      const keep = [
        ...asked,
        ...(await usedByKept(
          client,
          addresses.filter((address) => asked.includes(keyOf(address))),
          doomed,
        )),
      ];
      const files = await withCountsKept(
        client,
        stored,
        all.filter(({ address }) => !keep.includes(keyOf(address))),
      );
      const helm = await helmChangeFor(client, stored, record, `Rollback to ${target.version}`, target.version);
      return { files, keep, operation: 'upgrade', helm };
    },
    review({ emit }, _, { drift, objects }) {
      if (!force) refuseOverwriting(OVERWRITES, [], drift);
      for (const { desired, preview } of objects) {
        const message = secretWarning({ address: desired.address, live: preview?.live, content: preview?.after });
        if (message) emit(warning(message));
      }
    },
  };
}
