import type { Job } from 'kubernetes-types/batch/v1.js';
import { sameJson } from '../../base/equality.js';
import { valueAt } from '../../base/json.js';
import { keyOf, nameOf, sameAddress } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import type { JournalEntry } from '../../release/journal/format.js';
import { isUnfinished } from '../../release/journal/journal.js';
import type { ObjectHistory } from '../../release/journal/object-history.js';
import { configurationAddresses } from '../../rollout/pod-spec.js';
import { isJobType } from '../../rollout/workloads.js';
import type { DesiredState, FileObject, PlanInputs } from './types.js';

export function jobResult(live: Unstructured | undefined): 'Complete' | 'Failed' | undefined {
  const conditions = live && isJobType(live) ? (live as Job).status?.conditions : undefined;
  const holds = (type: string) =>
    conditions?.some((condition) => condition.type === type && condition.status === 'True');
  return holds('Complete') ? 'Complete' : holds('Failed') || holds('FailureTarget') ? 'Failed' : undefined;
}

/** What a restore cannot take back of the writes to a Job, as a warning. */
export function jobEffectWarning(
  { address, entries }: ObjectHistory,
  live: Unstructured | undefined,
): string | undefined {
  if (!isJobType(address.resource)) return undefined;
  const hasRun = entries.some(
    ({ before, replaced, confirmed }) =>
      (!before || replaced) && (confirmed || live?.metadata.uid !== before?.metadata.uid),
  );
  if (hasRun) return `${nameOf(address)} has run, and its effects remain`;
  const isPruned = entries.some(({ after }) => !after);
  return isPruned && !live ? `${nameOf(address)} is not made again, since it would run again` : undefined;
}

/** A Job cannot be changed, only deleted and made again, and one that is at work must not be cut short. */
export function replacementRule(
  { rerun, mayReplace }: DesiredState,
  live: Unstructured,
): 'always' | 'for-fixed-field' | 'if-idle' | 'never' {
  if (!isJobType(live)) return mayReplace ? 'for-fixed-field' : 'never';
  const result = jobResult(live);
  if (result === 'Failed' || (result && rerun)) return 'always';
  return result ? 'for-fixed-field' : 'if-idle';
}

/** A Job's configuration is an input like its template. `unfinished` are the writes to it of a deploy that was cut short. */
export function mustRerun(
  job: Unstructured,
  changed: ReadonlySet<string>,
  unfinished: readonly JournalEntry[],
): boolean {
  const last = unfinished.at(-1);
  return (
    Boolean(last?.replaced && !last.confirmed) ||
    configurationAddresses(job).some((address) => changed.has(keyOf(address)))
  );
}

/** Whether it is a Job that has run with these very inputs, and has deleted itself since. */
export function hasExpired(
  { address, object }: FileObject,
  { rerun }: DesiredState,
  { live, previous, lastFiles }: PlanInputs,
): boolean {
  if (!isJobType(object) || valueAt(object, 'spec', 'ttlSecondsAfterFinished') === undefined || rerun || !previous)
    return false;
  const found = live.get(keyOf(address));
  const { point, body } = previous;
  const hasRun = isUnfinished(point)
    ? !body.entries.some((entry) => sameAddress(entry.address, address))
    : point.state === 'complete';
  return (
    hasRun && sameJson(lastFiles.get(keyOf(address)), object) && (!found || Boolean(found.metadata.deletionTimestamp))
  );
}
