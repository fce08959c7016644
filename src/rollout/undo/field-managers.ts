import type { ManagedFieldsEntry } from 'kubernetes-types/meta/v1.js';
import type { Client, JsonPatch } from '../../kube/client.js';
import {
  annotationPath,
  countFields,
  type FieldSet,
  fieldSetAt,
  fieldsOf,
  fieldsUnder,
  isLeaf,
  sameManager,
  storable,
  UPDATE_MANAGER,
  union,
  withoutFields,
} from '../../kube/managed-fields.js';
import { patchWithRetry } from '../../kube/patch-with-retry.js';
import type { Workload } from '../../verdict/types.js';
import { CHANGE_CAUSE } from '../history.js';
import { LAST_APPLIED, RESTARTED_AT } from '../last-applied.js';
import { addressOf } from '../workloads.js';

const TEMPLATE = ['f:spec', 'f:template'];

const SELECTOR = ['f:spec', 'f:selector'];

function entriesOf({ metadata }: Workload): ManagedFieldsEntry[] {
  return (metadata?.managedFields ?? []).filter(
    ({ subresource, manager }) => !subresource && manager !== UPDATE_MANAGER,
  );
}

const isApply = ({ operation }: ManagedFieldsEntry) => operation === 'Apply';
const share = (entry: ManagedFieldsEntry) => countFields(fieldSetAt(fieldsOf(entry), TEMPLATE));

/**
 * The tool that ships this workload, and not a one-off `kubectl set image`. One that applies whole manifests, which
 * have a selector, comes first: only an apply can conflict, and whoever created the object also owns its defaults.
 */
function templateOwner(workload: Workload): ManagedFieldsEntry | undefined {
  const ships = (entry: ManagedFieldsEntry) =>
    Number(isApply(entry) && fieldSetAt(fieldsOf(entry), SELECTOR) !== undefined);
  return entriesOf(workload)
    .filter((entry) => share(entry) > 0)
    .sort((a, b) => ships(b) - ships(a) || share(b) - share(a))[0];
}

/** An owner that updates can be written as. Where any applies, the fields are handed back in a second write. */
export function templateWriter(workload: Workload): string {
  const isApplied = entriesOf(workload).some((entry) => isApply(entry) && share(entry) > 0);
  return (!isApplied && templateOwner(workload)?.manager) || UPDATE_MANAGER;
}

/** The members of a set that another one has too or, with `shared` false, that it lacks. */
function sift(set: FieldSet, other: FieldSet | undefined, shared: boolean): FieldSet {
  const kept = Object.entries(set).flatMap(([step, child = {}]) => {
    if (isLeaf(child)) return (other?.[step] !== undefined) === shared ? [[step, child]] : [];
    const below = sift(child, other?.[step], shared);
    return isLeaf(below) ? [] : [[step, below]];
  });
  return Object.fromEntries(kept);
}

function handBack(live: Workload, before: Workload): JsonPatch | undefined {
  const entries = live.metadata?.managedFields ?? [];
  const ours = entries.find(({ manager }) => manager === UPDATE_MANAGER);
  const owner = templateOwner(before);
  const paths = [TEMPLATE, annotationPath(LAST_APPLIED), annotationPath(CHANGE_CAUSE)];
  const restartMark = [...TEMPLATE, ...annotationPath(RESTARTED_AT)];
  const moved = withoutFields(fieldsUnder(fieldsOf(ours), ...paths), restartMark, [
    ...TEMPLATE,
    'f:metadata',
    'f:annotations',
    '.',
  ]);
  if (!ours || !owner || isLeaf(moved)) return undefined;

  // A field goes back to those who had applied it, and any other to the owner.
  const appliers = entriesOf(before).filter(isApply);
  const unclaimed = appliers.reduce((rest, applier) => sift(rest, fieldsOf(applier), false), moved);
  const gifts = [
    ...appliers.map((heir) => ({ heir, fields: sift(moved, fieldsOf(heir), true) })),
    { heir: owner, fields: unclaimed },
  ].filter(({ fields }) => !isLeaf(fields));
  const kept = union(withoutFields(fieldsOf(ours), ...paths), fieldsUnder(fieldsOf(ours), restartMark));
  const handed = gifts.reduce(
    (all: ManagedFieldsEntry[], { heir, fields }) => {
      const present = all.find((entry) => sameManager(entry, heir));
      // The verdict reads from these times when the spec last changed.
      const entry = { ...heir, time: ours.time, fieldsV1: union(fieldsOf(present), fields) };
      return [...all.filter((other) => other !== present), entry];
    },
    entries.map((entry) => (entry === ours ? { ...ours, fieldsV1: kept } : entry)),
  );
  return [{ op: 'replace', path: '/metadata/managedFields', value: storable(handed) }];
}

/**
 * Gives away the template's fields that we wrote, so that their owner's next apply neither conflicts nor leaves them.
 * `before` is the workload before our write, where that is known.
 */
export async function returnTemplateFields(client: Client, workload: Workload, before = workload): Promise<void> {
  const edit = (live: Workload) => (live.metadata?.uid === workload.metadata?.uid ? handBack(live, before) : undefined);
  await patchWithRetry(client, addressOf(workload), workload, edit, { fieldManager: UPDATE_MANAGER });
}
