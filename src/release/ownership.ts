import { isMap, parseJson, valueAt } from '../base/json.js';
import { reference } from '../base/wording.js';
import { InvalidError } from '../kube/errors.js';
import type { Unstructured } from '../kube/objects.js';
import { podSpecPath } from '../rollout/pod-spec.js';
import { helmReleaseOf } from './helm/marks.js';
import type { Release } from './release.js';
import { isReleaseName, sameRelease } from './release.js';

/** On every object of a release. docs/formats.md describes it. */
export const RELEASE_ANNOTATION = 'rollwright.dev/release';
/** Version 2 adds `sharedWith`, and is written only where there is any. */
const VERSION = 2;

export function writeReleases([first, ...sharedWith]: readonly Release[]): string {
  const { namespace, name } = first ?? {};
  return JSON.stringify(
    sharedWith.length > 0 ? { version: 2, namespace, name, sharedWith } : { version: 1, namespace, name },
  );
}

/** The releases whose files hold an object, in the order in which they came. */
export function releasesOf(object: Unstructured | null | undefined): Release[] {
  const stored = parseJson(object?.metadata.annotations?.[RELEASE_ANNOTATION]);
  if (!object || !isMap(stored)) return [];
  const { version, sharedWith } = stored;
  if (typeof version === 'number' && version > VERSION) {
    throw new InvalidError(
      `${reference(object)} has a ${RELEASE_ANNOTATION} annotation of format ${version}, and this rollwright reads up to ${VERSION}; upgrade it`,
    );
  }
  return [stored, ...(Array.isArray(sharedWith) ? sharedWith : [])].flatMap((one) => {
    const [namespace, name] = [valueAt(one, 'namespace'), valueAt(one, 'name')];
    return isReleaseName(namespace) && isReleaseName(name) ? [{ namespace, name }] : [];
  });
}

export function belongsTo(object: Unstructured | null | undefined, release: Release): boolean {
  // An upgrade by Helm 4 takes our annotation away.
  return [...releasesOf(object), helmReleaseOf(object)].some((one) => sameRelease(one, release));
}

export function otherReleasesOf(object: Unstructured | undefined, release: Release): Release[] {
  return releasesOf(object).filter((one) => !sameRelease(one, release));
}

/** What runs pods belongs to one release, the last to deploy it. Anything else is shared by all whose files hold it. */
export function releasesAfter(live: Unstructured | undefined, release: Release): Release[] {
  if (!live || podSpecPath(live)) return [release];
  const releases = releasesOf(live);
  return releases.some((one) => sameRelease(one, release)) ? releases : [...releases, release];
}
