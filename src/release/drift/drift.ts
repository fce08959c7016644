import { groupBy } from '../../base/collections.js';
import { sameJson } from '../../base/equality.js';
import { enumerate } from '../../base/wording.js';
import { pathText, valueAtPath } from '../../kube/field-paths.js';
import { groupKind, identityOf, keyOf, nameOf } from '../../kube/identity.js';
import { UPDATE_MANAGER } from '../../kube/managed-fields.js';
import type { Unstructured } from '../../kube/objects.js';
import { readObjects } from '../../kube/read-objects.js';
import type { Address } from '../../kube/resources.js';
import type { Drift, ProgressEvent, Run } from '../../rollout/run.js';
import { warning } from '../../rollout/run.js';
import { otherReleasesOf } from '../ownership.js';
import type { Release } from '../release.js';
import { encodedValuesOf } from '../secrets.js';
import type { StoredRelease } from '../stored.js';
import { liveRevision } from '../stored.js';
import type { Difference } from './differences.js';
import { differences, isByController, isReplicas } from './differences.js';
import { withoutPlaceholders } from './placeholders.js';
import type { Shipped } from './shipped.js';
import { readCurrent } from './shipped.js';

/** One change that a person has made to an object of a release. Without `difference`, it was deleted. */
export interface HandEdit {
  address: Address;
  difference?: Difference;
}

/** The fields that its files set, and that a person has since changed or removed. */
export function handEditsOf(shipped: Shipped, live: Unstructured | undefined, release: Release): HandEdit[] {
  const { address, object, fieldManager, applied, isAutoscaled, isInFlux } = shipped;
  if (!live || live.metadata.deletionTimestamp) return isInFlux ? [] : [{ address }];
  // The last deploy of any of its releases sets the content.
  if (otherReleasesOf(live, release).length > 0) return [];
  const isByHand = (one: Difference) => {
    if ((isAutoscaled && isReplicas(one)) || isByController(one, live)) return false;
    if (isInFlux) return !one.isOurs && one.owners.some(({ manager }) => manager !== UPDATE_MANAGER);
    // Our own `undo` of a workload hands the fields back to us. A value that the server once took as it is gives that away.
    return !one.isOurs || (typeof one.given !== 'object' && valueAtPath(applied, one.path) === one.given);
  };
  return differences(withoutPlaceholders(object, object, live, fieldManager), live, fieldManager)
    .filter(isByHand)
    .map((difference) => ({ address, difference }));
}

/** Whether an object that becomes `next` loses the edit. */
export function isLostIn({ difference }: HandEdit, next: Unstructured | undefined): boolean {
  return difference ? !sameJson(valueAtPath(next, difference.path), difference.live) : next !== undefined;
}

const LONGEST_VALUE = 200;

function driftOf({ address, difference }: HandEdit): Drift {
  const { path, given, live = null, owners = [] } = difference ?? {};
  const isShort = (value: unknown) =>
    value === null ||
    (typeof value !== 'object' && /^.*$/.test(String(value)) && String(value).length <= LONGEST_VALUE);
  const showsValues = path && groupKind(address.resource) !== '/Secret' && [given, live].every(isShort);
  return {
    ...identityOf(address),
    field: path ? pathText(path) : null,
    manager: owners.at(-1)?.manager ?? null,
    time: owners.at(-1)?.time ?? null,
    ...(showsValues && { expected: given, actual: live }),
  };
}

function describeField(edit: HandEdit): string {
  const { field, manager, time, expected, actual } = driftOf(edit);
  const what =
    edit.difference?.live === undefined
      ? 'removed'
      : expected === undefined
        ? 'changed'
        : `changed from ${JSON.stringify(expected)} to ${JSON.stringify(actual)}`;
  return `${field} was ${what}${manager ? ` by ${manager}` : ''}${time ? ` at ${time}` : ''}`;
}

/** One phrase for each object. */
export function describeEdits(edits: readonly HandEdit[]): string[] {
  return [...groupBy(edits, ({ address }) => keyOf(address)).values()].flatMap((group) =>
    group
      .slice(0, 1)
      .map(({ address, difference }) =>
        difference
          ? `${nameOf(address)}: ${enumerate(group.map(describeField), 10)}`
          : `${nameOf(address)} was deleted`,
      ),
  );
}

export function driftEvent(edits: readonly HandEdit[]): ProgressEvent {
  return { type: 'drift', drift: edits.map(driftOf) };
}

/** Reports how the objects that this user may read differ from the current revision. */
export async function reportDrift({ client, emit }: Run, stored: StoredRelease): Promise<void> {
  const shipped = [...(await readCurrent(client, stored)).values()];
  const live = await readObjects(
    client,
    shipped.map(({ address }) => address),
    true,
  );
  client.redactor.add(encodedValuesOf([...live.values()]));
  const edits = shipped
    .filter(({ address }) => live.has(keyOf(address)))
    .flatMap((one) => handEditsOf(one, live.get(keyOf(one.address)), stored.release));
  emit(driftEvent(edits));
  for (const phrase of describeEdits(edits)) emit(warning(`drift from revision ${liveRevision(stored)}: ${phrase}`));
}
