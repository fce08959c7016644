import type { Job } from 'kubernetes-types/batch/v1.js';
import type { Pod } from 'kubernetes-types/core/v1.js';
import type { Client } from '../../kube/client.js';
import { isJobType, nameOf } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import { KNOWN } from '../../kube/resources.js';
import { coveringSelector } from '../../kube/selectors.js';
import type { ObjectHistory } from '../../release/journal/object-history.js';
import { isControlledBy } from '../../verdict/ownership.js';
import { containersOf } from '../../verdict/pods/pod.js';

export function jobResult(live: Unstructured | undefined): 'Complete' | 'Failed' | undefined {
  const conditions = live && isJobType(live) ? (live as Job).status?.conditions : undefined;
  const holds = (type: string) =>
    conditions?.some((condition) => condition.type === type && condition.status === 'True');
  return holds('Complete') ? 'Complete' : holds('Failed') || holds('FailureTarget') ? 'Failed' : undefined;
}

/** A Job whose pods cannot start never finishes, and no work is cut short by replacing it. */
export async function isIdle(client: Client, job: Unstructured): Promise<boolean> {
  const { items } = await client.list<Pod>({
    resource: KNOWN.Pod,
    namespace: job.metadata.namespace,
    labelSelector: coveringSelector([(job as Job).spec?.selector]),
  });
  const containers = items.filter((pod) => isControlledBy(pod, job as Job)).flatMap(containersOf);
  return !containers.some(({ status }) => status.state?.running);
}

/** What a restore cannot take back of the writes to a Job, as a warning. */
export function lastingEffectOf(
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
