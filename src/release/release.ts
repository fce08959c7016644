import { InvalidError } from '../kube/errors.js';

const NAME = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
const LONGEST_NAME = 200;

/** Its journal and Lease are in its namespace; its objects may be anywhere. */
export interface Release {
  namespace: string;
  name: string;
}

export function isReleaseName(name: unknown): name is string {
  return typeof name === 'string' && name.length <= LONGEST_NAME && NAME.test(name);
}

export function checkReleaseName(name: string): string {
  if (isReleaseName(name)) return name;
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

export function sameRelease(a: Release | undefined, b: Release): boolean {
  return a?.namespace === b.namespace && a.name === b.name;
}

export function abortCommand({ namespace, name }: Release): string {
  return `rollwright abort release/${name} -n ${namespace}`;
}
