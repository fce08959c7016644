import { valueAt } from '../base/json.js';
import { compareText, enumerate, reference } from '../base/wording.js';
import type { FileObject } from '../deploy/inputs/files.js';
import { RANK, rankOf } from '../deploy/plan/order.js';
import { InvalidError } from '../kube/errors.js';
import { isWorkloadType, keyOf } from '../kube/identity.js';
import { isMap, type Unstructured } from '../kube/objects.js';
import { podSpecPath } from '../rollout/pod-spec.js';

/** On every object of a release. docs/formats.md describes it. */
export const RELEASE_ANNOTATION = 'rollwright.dev/release';
/** Version 2 adds `sharedWith`, and is written only where there is any. */
const VERSION = 2;
const NAME = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
const LONGEST_NAME = 200;

/** Its journal and Lease are in its namespace; its objects may be anywhere. */
export interface Release {
  namespace: string;
  name: string;
}

export type LiveObjects = ReadonlyMap<string, Unstructured | undefined>;

function isName(name: unknown): name is string {
  return typeof name === 'string' && name.length <= LONGEST_NAME && NAME.test(name);
}

export function checkReleaseName(name: string): string {
  if (isName(name)) return name;
  throw new InvalidError(
    `"${name}" cannot name a release, which takes up to ${LONGEST_NAME} of a-z, 0-9, "-" and "."; give one with --release`,
  );
}

/** The name of both the release's Lease and its journal's index. */
export function leaseNameOf({ namespace, name }: Release): Release {
  return { namespace, name: `rollwright.${name}` };
}

export function noSuchRelease({ name, namespace }: Release): InvalidError {
  return new InvalidError(`release/${name} does not exist in namespace ${namespace}`);
}

export function undoCommand({ namespace, name }: Release): string {
  return `rollwright undo release/${name} -n ${namespace}`;
}

export function writeReleases([first, ...sharedWith]: readonly Release[]): string {
  const { namespace, name } = first ?? {};
  return JSON.stringify(
    sharedWith.length > 0 ? { version: 2, namespace, name, sharedWith } : { version: 1, namespace, name },
  );
}

/** The releases whose files hold an object, in the order in which they came. */
export function releasesOf(object: Unstructured | null | undefined): Release[] {
  let stored: unknown;
  try {
    stored = JSON.parse(object?.metadata.annotations?.[RELEASE_ANNOTATION] ?? '');
  } catch {
    return [];
  }
  if (!object || !isMap(stored)) return [];
  const { version, sharedWith } = stored;
  if (typeof version === 'number' && version > VERSION) {
    throw new InvalidError(
      `${reference(object)} has a ${RELEASE_ANNOTATION} annotation of format ${version}, and this rollwright reads up to ${VERSION}; upgrade it`,
    );
  }
  return [stored, ...(Array.isArray(sharedWith) ? sharedWith : [])].flatMap((one) => {
    const [namespace, name] = [valueAt(one, 'namespace'), valueAt(one, 'name')];
    return isName(namespace) && isName(name) ? [{ namespace, name }] : [];
  });
}

function sameRelease(a: Release | undefined, b: Release): boolean {
  return a?.namespace === b.namespace && a.name === b.name;
}

export function belongsTo(object: Unstructured | null | undefined, release: Release): boolean {
  return releasesOf(object).some((one) => sameRelease(one, release));
}

export function otherReleasesOf(object: Unstructured | undefined, release: Release): Release[] {
  return releasesOf(object).filter((one) => !sameRelease(one, release));
}

/** What runs pods belongs to one release, the last to deploy it. Anything else is shared by all whose files hold it. */
export function releasesAfter(live: Unstructured | undefined, release: Release): Release[] {
  if (!live || podSpecPath(live)) return [release];
  return belongsTo(live, release) ? releasesOf(live) : [...releasesOf(live), release];
}

/** The objects that say which application some files are of. The later kinds are those that applications often share. */
function leadingItems(items: readonly FileObject[]): FileObject[] {
  const tiers: ((item: FileObject) => boolean)[] = [
    ({ object }) => isWorkloadType(object),
    ({ object }) => podSpecPath(object) !== undefined,
    ({ address }) => address.namespace !== undefined && rankOf(address) > RANK.configuration,
    ({ address }) => address.namespace !== undefined,
  ];
  return items.filter(tiers.find((isIn) => items.some(isIn)) ?? (() => true));
}

/** The release that a deploy is of. */
export function chooseRelease(
  items: readonly FileObject[],
  lives: LiveObjects,
  given: string | undefined,
  fallbackNamespace: string,
): Release {
  const sorted = items.toSorted(
    (a, b) => compareText(a.address.name, b.address.name) || compareText(a.address.namespace, b.address.namespace),
  );
  const leaders = leadingItems(sorted);
  const namespace = leaders[0]?.address.namespace ?? fallbackNamespace;
  const namespaces = new Set(sorted.flatMap(({ address }) => address.namespace ?? []));
  const recordsOf = ({ address }: FileObject) =>
    releasesOf(lives.get(keyOf(address)))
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
