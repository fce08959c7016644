import type { Service } from 'kubernetes-types/core/v1.js';
import { sameJson } from '../../base/equality.js';
import { valueAt } from '../../base/json.js';
import { groupKind, identityOf, keyOf, sameAddress } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Address } from '../../kube/resources.js';
import { KNOWN } from '../../kube/resources.js';
import { ownerOfCanary } from '../../release/canary.js';
import { userContentOf } from '../../release/content.js';
import type { JournalEntry } from '../../release/journal/format.js';
import type { FollowTarget } from '../../rollout/follow/follower.js';
import type { AbandonedRevisions } from '../../rollout/follow/stuck-pods.js';
import { secretsMadeBy } from '../../rollout/pod-spec.js';
import { targetsFor } from '../../rollout/release-targets.js';
import type { WorkloadOrJob } from '../../rollout/workloads.js';
import { asWorkload, isJobType, templateOf } from '../../rollout/workloads.js';
import { textAt } from '../../verdict/health/conditions.js';
import { workloadsBehind } from '../../verdict/resources/service.js';
import { sameTemplate } from '../../verdict/revisions.js';
import type { Workload } from '../../verdict/types.js';
import { isCustom } from '../plan/order.js';
import { workloadsOf } from '../plan/stages.js';
import type { StageOf } from '../plan/types.js';
import { verdictKey } from './progress.js';
import type { State } from './types.js';

/** The templates that these writes brought to a workload, and that it neither had before nor has now. */
export function abandonedTemplates(entries: readonly JournalEntry[], workload: Workload): AbandonedRevisions['undone'] {
  const others = [workload.spec?.template, templateOf(entries[0]?.before)];
  return entries
    .flatMap(({ after }) => templateOf(after) ?? [])
    .filter((template) => !others.some((other) => sameTemplate(template, other)))
    .map((template) => ({ template }));
}

/** A StatefulSet's pod that never got ready on an earlier try would hold up the release that mends it. */
function abandonedBy(
  { plan, progress }: State,
  address: Address,
  workload: WorkloadOrJob,
): AbandonedRevisions | undefined {
  if (workload.kind !== 'StatefulSet') return undefined;
  const entries = progress.stored.entries.filter((entry) => sameAddress(entry.address, address));
  const found = asWorkload(plan.objects.find(({ file }) => sameAddress(file.address, address))?.preview?.live);
  const wasRolling = found?.kind === 'StatefulSet' && found.status?.currentRevision !== found.status?.updateRevision;
  const template = wasRolling ? found.spec?.template : undefined;
  return { undone: abandonedTemplates(entries, workload), suspect: template ? [{ template }] : [] };
}

/** A release with its controllers scaled to zero is shipped like that on purpose. */
function reasonToSkip(object: Unstructured, { plan }: State, workloads: readonly Workload[]): string | undefined {
  if (groupKind(object) !== 'apiregistration.k8s.io/APIService') return undefined;
  const [namespace, name] = ['namespace', 'name'].map((field) => textAt(object, 'spec', 'service', field));
  const service = plan.objects.find(({ file }) =>
    sameAddress(file.address, { resource: KNOWN.Service, namespace, name: name ?? '' }),
  );
  const behind = service ? workloadsBehind(service.file.object as Service, workloads) : [];
  return behind.length > 0 && behind.every((one) => valueAt(one, 'spec', 'replicas') === 0)
    ? 'its server has no replicas'
    : undefined;
}

/** What to follow in a stage, with all that this deploy knows of each object. */
export function targetsOf(
  { addresses, holdUntil, memory, withResources }: StageOf<'judge'>,
  state: State,
): FollowTarget[] {
  const { plan, progress } = state;
  const customResources = plan.objects.filter(({ file }) => isCustom(file.address)).map(({ file }) => file.object);
  const planned = new Map(plan.objects.map((one) => [keyOf(one.file.address), one]));
  const changed = new Set(
    progress.stored.entries
      .filter(({ before, after }) => !before || !after || !sameJson(userContentOf(before), userContentOf(after)))
      .map(({ address }) => keyOf(address)),
  );
  const workloads = workloadsOf(plan.objects);
  const pruned = plan.options.prune ? plan.dropped.flatMap(({ live }) => asWorkload(live) ?? []) : [];
  const limits = {
    ...plan.limits,
    countFrom: progress.changedAt,
    openedAt: Date.parse(progress.stored.created) || undefined,
  };
  const wasComplete = (address: Address, apiVersion?: string) =>
    progress.verdicts.get(verdictKey({ ...identityOf(address), apiVersion }))?.outcome === 'complete';
  // A Job that has succeeded may have deleted itself since. A hook may be running for the second time.
  const isDone = (address: Address) =>
    isJobType(address.resource) && wasComplete(address) && planned.get(keyOf(address))?.phases.includes('main');
  return addresses.flatMap((address) => {
    const key = keyOf(address);
    const object = progress.known.get(key);
    if (!object || isDone(address)) return [];
    const { preview, endpointsBefore, file } = planned.get(key) ?? {};
    const role = changed.has(key) ? 'changed' : 'unchanged';
    const context = {
      role,
      before: preview?.live,
      wasComplete: wasComplete(address, address.resource.apiVersion),
      endpointsBefore,
      workloads,
      pruned,
      skipReason: reasonToSkip(object, state, workloads),
    } as const;
    const targets = targetsFor(address, object, context, (workload) => ({
      workload,
      limits: { ...limits, awaitedSecrets: secretsMadeBy(customResources, object) },
      abandoned: abandonedBy(state, address, workload),
      restartsBefore: holdUntil === undefined ? undefined : progress.restarts,
      standsFor: ownerOfCanary(object),
      isMeantToRun: valueAt(file?.object, 'spec', 'suspend') !== true,
    }));
    const remembered = memory?.get(key) ?? { crashes: progress.crashes.get(key) };
    return targets
      .filter((target) => withResources || 'workload' in target || target.context.skipReason)
      .map((target) => ({ limits, ...target, memory: remembered }));
  });
}
