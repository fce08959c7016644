import { InvalidError } from '../kube/errors.js';
import { isMap, type Unstructured } from '../kube/objects.js';
import { compareText, enumerate, reference } from '../verdict/wording.js';
import { isWorkloadType, keyOf } from './identity.js';
import type { Item } from './items.js';

/** On every object of a release. docs/formats.md describes it. */
export const RELEASE_ANNOTATION = 'rollwright.dev/release';
const VERSION = 1;
const NAME = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
const LONGEST_NAME = 200;

/** Its journal and Lease are in its namespace; its objects may be anywhere. */
export interface Release {
  namespace: string;
  name: string;
}

export type Lives = ReadonlyMap<string, Unstructured | undefined>;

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
export function recordName({ namespace, name }: Release): Release {
  return { namespace, name: `rollwright.${name}` };
}

export function noSuchRelease({ name, namespace }: Release): InvalidError {
  return new InvalidError(`release/${name} does not exist in namespace ${namespace}`);
}

export function undoCommand({ namespace, name }: Release): string {
  return `rollwright undo release/${name} -n ${namespace}`;
}

export function writeRelease({ namespace, name }: Release): string {
  return JSON.stringify({ version: VERSION, namespace, name });
}

export function readRelease(object: Unstructured | undefined): Release | undefined {
  let stored: unknown;
  try {
    stored = JSON.parse(object?.metadata.annotations?.[RELEASE_ANNOTATION] ?? '');
  } catch {
    return undefined;
  }
  if (!object || !isMap(stored)) return undefined;
  const { version, namespace, name } = stored;
  if (typeof version === 'number' && version > VERSION) {
    throw new InvalidError(
      `${reference(object)} has a ${RELEASE_ANNOTATION} annotation of format ${version}, and this rollwright reads up to ${VERSION}; upgrade it`,
    );
  }
  return isName(namespace) && isName(name) ? { namespace, name } : undefined;
}

export function sameRelease(a: Release | undefined, b: Release): boolean {
  return a?.namespace === b.namespace && a.name === b.name;
}

/** The release that a deploy is of. Workloads speak first, and a Namespace last, since several releases may share it. */
export function chooseRelease(
  items: readonly Item[],
  lives: Lives,
  given: string | undefined,
  fallbackNamespace: string,
): Release {
  const sorted = items.toSorted(
    (a, b) => compareText(a.address.name, b.address.name) || compareText(a.address.namespace, b.address.namespace),
  );
  const workloads = sorted.filter(({ object }) => isWorkloadType(object));
  const namespaced = sorted.filter(({ address }) => address.namespace !== undefined);
  const namespace = (workloads[0] ?? namespaced[0])?.address.namespace ?? fallbackNamespace;
  const namespaces = new Set([namespace, ...namespaced.map(({ address }) => address.namespace)]);

  for (const group of [workloads, namespaced.length > 0 ? namespaced : sorted]) {
    const recorded = group
      .flatMap(({ address }) => readRelease(lives.get(keyOf(address))) ?? [])
      // An object that was copied from another namespace still names the release there.
      .filter((release) => namespaced.length === 0 || namespaces.has(release.namespace))
      .filter(({ name }) => given === undefined || name === given);
    const [first] = recorded;
    if (!first) continue;
    if (given !== undefined || recorded.every((release) => sameRelease(release, first))) return first;
    const names = [...new Set(recorded.map(({ name }) => name))];
    throw new InvalidError(
      `these objects belong to several releases (${enumerate(names)}); say which they are to be with --release`,
    );
  }
  return { namespace, name: checkReleaseName(given ?? (workloads[0] ?? sorted[0])?.address.name ?? '') };
}
