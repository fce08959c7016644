import { enumerate } from '../../base/wording.js';
import { InvalidError } from '../../kube/errors.js';
import { nameOf } from '../../kube/identity.js';
import { hooksOf } from '../../release/helm/objects.js';
import { isUnfinished } from '../../release/journal/journal.js';
import { otherReleasesOf } from '../../release/ownership.js';
import type { Release } from '../../release/release.js';
import { noSuchRelease } from '../../release/release.js';
import { currentPoint, exists, isChart, openExisting } from '../../release/stored.js';
import { podSpecPath } from '../../rollout/pod-spec.js';
import type { Run } from '../../rollout/run.js';
import { warning } from '../../rollout/run.js';
import { deployRelease } from '../deploy.js';
import { resolveManifests } from '../inputs/files.js';
import { UnmetPrecondition } from '../preconditions.js';
import type { DeployRequest, DeployResult, Source } from '../ship.js';
import { helmRemoval, refuseIfHelmPending } from './helm-change.js';

/** A deploy of nothing, which prunes all. A chart's delete hooks run around that. */
export const REMOVAL: Source = {
  readsHelm: true,
  async load(client, stored) {
    const { latest, release } = stored;
    if (!exists(stored)) throw noSuchRelease(release);
    const point = currentPoint(stored);
    const isRemoved = point
      ? point.operation === 'remove' && !isUnfinished(point)
      : latest?.info.status === 'uninstalled';
    if (isRemoved) throw new UnmetPrecondition('complete', `release/${release.name} is already removed`);
    if (!latest || !isChart(stored)) return { files: [], operation: 'remove' };
    refuseIfHelmPending(stored);
    const files = await resolveManifests(client, hooksOf(latest), 'delete');
    return { files, operation: 'remove', helm: helmRemoval(client, stored, latest) };
  },
  review({ emit }, { dropped, release }) {
    for (const { address, live } of dropped) {
      const [other] = otherReleasesOf(live, release);
      if (other && podSpecPath(live))
        throw new InvalidError(
          `${nameOf(address)} has since been deployed as part of release/${other.name}; remove that release first`,
        );
      if (other) emit(warning(`${nameOf(address)} is kept: release/${other.name} holds it too`));
    }
  },
};

export async function removeRelease(run: Run, release: Release, request: DeployRequest): Promise<DeployResult> {
  // Without its namespace there would be no Lease to take.
  await openExisting(run, release);
  const result = await deployRelease({ run, release, request, source: REMOVAL });
  if (result.outcome !== 'complete' || result.dropped.length === 0) return result;
  const kept = result.dropped.map(nameOf);
  return { ...result, message: `${result.message}. Still there: ${enumerate(kept, 10)}` };
}
