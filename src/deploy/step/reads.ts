// Each gives the action that finds something out, or nothing where the answer is there already.

import { uniqueBy } from '../../base/collections.js';
import { ApiError } from '../../kube/errors.js';
import { keyOf } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Address, Collection } from '../../kube/resources.js';
import type { Workload } from '../../verdict/types.js';
import type { Action, ReadResults, State } from './types.js';

export const NO_ANSWERS: ReadResults = {
  objects: new Map(),
  lists: new Map(),
  revisions: new Map(),
  previews: new Map(),
};

export function listKey({ resource, namespace }: Collection): string {
  return `${resource.kind}/${namespace}`;
}

export function toRead(
  seen: ReadResults,
  addresses: readonly Address[],
): Extract<Action, { type: 'read' }> | undefined {
  const unread = addresses.filter((address) => !seen.objects.has(keyOf(address)));
  return unread.length > 0 ? { type: 'read', addresses: unread } : undefined;
}

/** What we know serves for a first try, since the write holds only for that version. */
export function toReadUnknown({ progress, seen }: State, addresses: readonly Address[]): Action | undefined {
  return toRead(
    seen,
    addresses.filter((address) => !progress.known.get(keyOf(address)) || progress.attempts.has(keyOf(address))),
  );
}

export function latestOf({ progress, seen }: State, address: Address): Unstructured | undefined {
  return (seen.objects.has(keyOf(address)) ? seen.objects : progress.known).get(keyOf(address));
}

export function toList(seen: ReadResults, collections: readonly Collection[]): Action | undefined {
  const unlisted = uniqueBy(collections, listKey).filter((collection) => !seen.lists.has(listKey(collection)));
  return unlisted.length > 0 ? { type: 'list', collections: unlisted } : undefined;
}

/** The objects of some collections together, or the refusal of one. */
export function listed(
  { lists }: Pick<ReadResults, 'lists'>,
  collections: readonly Collection[],
): Unstructured[] | ApiError {
  const found = collections.map((collection) => lists.get(listKey(collection)) ?? []);
  return (
    found.find((list) => list instanceof ApiError) ?? found.flatMap((list) => (list instanceof ApiError ? [] : list))
  );
}

export function toReadRevisions(seen: ReadResults, workloads: readonly Workload[], pods: boolean): Action | undefined {
  const unread = workloads.filter(({ metadata }) => !seen.revisions.has(metadata?.uid));
  return unread.length > 0 ? { type: 'read-revisions', workloads: unread, pods } : undefined;
}
