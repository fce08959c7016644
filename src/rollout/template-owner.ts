import type { ManagedFieldsEntry } from 'kubernetes-types/meta/v1.js';
import type { Client, JsonPatch } from '../kube/client.js';
import type { Workload } from '../verdict/types.js';
import {
  annotationPath,
  at,
  fieldsOf,
  isLeaf,
  OWN_MANAGER,
  only,
  size,
  storable,
  union,
  without,
} from './field-sets.js';
import { CHANGE_CAUSE } from './history.js';
import { LAST_APPLIED, RESTARTED_AT } from './last-applied.js';
import { addressOf } from './observer.js';
import { rewrite } from './rewrite.js';

const TEMPLATE = ['f:spec', 'f:template'];

/** Whoever set most of the template: the tool that ships this workload, and not a one-off `kubectl set image`. */
export function templateOwner({ metadata }: Workload): ManagedFieldsEntry | undefined {
  const share = (entry: ManagedFieldsEntry) => size(at(fieldsOf(entry), TEMPLATE));
  return (metadata?.managedFields ?? [])
    .filter((entry) => !entry.subresource && entry.manager !== OWN_MANAGER && share(entry) > 0)
    .sort((a, b) => share(b) - share(a))[0];
}

function handBack(live: Workload): JsonPatch | undefined {
  const entries = live.metadata?.managedFields ?? [];
  const ours = entries.find(({ manager }) => manager === OWN_MANAGER);
  const owner = templateOwner(live);
  const paths = [TEMPLATE, annotationPath(LAST_APPLIED), annotationPath(CHANGE_CAUSE)];
  const restartMark = [...TEMPLATE, ...annotationPath(RESTARTED_AT)];
  const moved = without(only(fieldsOf(ours), ...paths), restartMark, [...TEMPLATE, 'f:metadata', 'f:annotations', '.']);
  if (!ours || !owner || isLeaf(moved)) return undefined;
  const kept = union(without(fieldsOf(ours), ...paths), only(fieldsOf(ours), restartMark));
  const fieldsFor = (entry: ManagedFieldsEntry) =>
    entry === ours ? kept : entry === owner ? union(fieldsOf(owner), moved) : entry.fieldsV1;
  const value = storable(entries.map((entry) => ({ ...entry, fieldsV1: fieldsFor(entry) })));
  return [{ op: 'replace', path: '/metadata/managedFields', value }];
}

/** Gives the template's fields that we wrote to their owner, so that its next apply neither conflicts nor leaves them. */
export async function returnTemplateFields(client: Client, workload: Workload): Promise<void> {
  await rewrite(client, addressOf(workload), workload, handBack, { fieldManager: OWN_MANAGER });
}
