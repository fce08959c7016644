import { compareText, enumerate } from '../../base/wording.js';
import { InvalidError } from '../../kube/errors.js';
import { keyOf } from '../../kube/identity.js';
import type { LiveObjects } from '../../kube/read-objects.js';
import { releasesOf } from '../../release/ownership.js';
import type { Release } from '../../release/release.js';
import { checkReleaseName, sameRelease } from '../../release/release.js';
import { podSpecPath } from '../../rollout/pod-spec.js';
import { isWorkloadType } from '../../rollout/workloads.js';
import { RANK, rankOf } from './order.js';
import type { FileObject } from './types.js';

/** The objects that say which application some files are of. The later kinds are those that applications often share. */
function leadingObjects(files: readonly FileObject[]): FileObject[] {
  const tiers: ((file: FileObject) => boolean)[] = [
    ({ object }) => isWorkloadType(object),
    ({ object }) => podSpecPath(object) !== undefined,
    ({ address }) => address.namespace !== undefined && rankOf(address) > RANK.configuration,
    ({ address }) => address.namespace !== undefined,
  ];
  return files.filter(tiers.find((isIn) => files.some(isIn)) ?? (() => true));
}

/** The release that a deploy is of. */
export function chooseRelease(
  files: readonly FileObject[],
  live: LiveObjects,
  given: string | undefined,
  fallbackNamespace: string,
): Release {
  const sorted = files.toSorted(
    (a, b) => compareText(a.address.name, b.address.name) || compareText(a.address.namespace, b.address.namespace),
  );
  const leaders = leadingObjects(sorted);
  const namespace = leaders[0]?.address.namespace ?? fallbackNamespace;
  const namespaces = new Set(sorted.flatMap(({ address }) => address.namespace ?? []));
  const recordsOf = ({ address }: FileObject) =>
    releasesOf(live.get(keyOf(address)))
      // An object that was copied from another namespace still names the release there.
      .filter((release) => namespaces.size === 0 || namespaces.has(release.namespace));
  if (given !== undefined) {
    const recorded = [...leaders, ...sorted].flatMap(recordsOf).find(({ name }) => name === given);
    return recorded ?? { namespace, name: checkReleaseName(given) };
  }
  const records = leaders.map(recordsOf).filter((releases) => releases.length > 0);
  if (records.length === 0) return { namespace, name: checkReleaseName(leaders[0]?.address.name ?? '') };
  const [only, ...more] = (records[0] ?? []).filter((release) =>
    records.every((releases) => releases.some((other) => sameRelease(other, release))),
  );
  if (only && more.length === 0) return only;
  const names = [...new Set(records.flat().map(({ name }) => name))];
  throw new InvalidError(
    `these objects belong to several releases (${enumerate(names)}); say which they are to be with --release`,
  );
}
