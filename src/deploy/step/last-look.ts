// People act during a deploy too. `complete` is said only of objects that are still as they were applied.

import { sameJson } from '../../base/equality.js';
import { valueAt } from '../../base/json.js';
import { reference } from '../../base/wording.js';
import { valueAtPath } from '../../kube/field-paths.js';
import { keyOf, nameOf, sameAddress } from '../../kube/identity.js';
import { REPLICAS } from '../../kube/managed-fields.js';
import type { KubeObject } from '../../kube/objects.js';
import type { Difference } from '../../release/drift/differences.js';
import { differences, isByController, isReplicas } from '../../release/drift/differences.js';
import { describeEdits } from '../../release/drift/drift.js';
import { withoutPlaceholders } from '../../release/drift/placeholders.js';
import { isLasting } from '../../release/drift/shipped.js';
import { isConfiguration } from '../../rollout/pod-spec.js';
import { addressOf, isWorkloadType } from '../../rollout/workloads.js';
import { textAt } from '../../verdict/health/conditions.js';
import type { DesiredState, Expected, Plan, StageOf } from '../plan/types.js';
import { finishStage } from './progress.js';
import { toRead } from './reads.js';
import { endWith } from './stop.js';
import type { Decision, State, TrackedRollout } from './types.js';

function replicasOf(object: unknown): number {
  return Number(valueAt(object, 'spec', 'replicas') ?? 1);
}

/** A workload without pods passes any judgement. */
function isScaledAway(applied: KubeObject | undefined, live: KubeObject): boolean {
  return replicasOf(applied) > 0 && replicasOf(live) === 0;
}

/** KEDA scales to zero by itself. A HorizontalPodAutoscaler in the files does not. */
function mayScaleToZero({ objects }: Plan, { address, keptFields }: DesiredState): boolean {
  const steering = objects.filter(
    ({ file: { object } }) => textAt(object, 'spec', 'scaleTargetRef', 'name') === address.name,
  );
  return steering.length > 0
    ? steering.some(({ file }) => file.object.kind === 'ScaledObject')
    : keptFields.includes(REPLICAS);
}

function changesTo(state: State, { address, object, fieldManager, applied, mayScaleToZero }: Expected): string[] {
  const live = state.seen.objects.get(keyOf(address));
  if (!live || live.metadata.deletionTimestamp) return describeEdits([{ address }]);
  if (isWorkloadType(live) && !mayScaleToZero && isScaledAway(applied, live))
    return [`${nameOf(address)} was scaled to zero`];
  const isNew = (one: Difference) => !sameJson(valueAtPath(applied, one.path), one.live);
  // A restore may hold back some of our own fields, such as the size of a claim.
  const edits = differences(withoutPlaceholders(object, object, live, fieldManager), live, fieldManager)
    .filter(
      (one) => !(one.isOurs && state.progress.restore) && !isReplicas(one) && !isByController(one, live) && isNew(one),
    )
    .map((difference) => ({ address, difference }));
  return describeEdits(edits);
}

function expectedOf({ plan, progress }: State): Expected[] {
  return plan.objects
    .filter(({ file }) => isLasting(file.object))
    .map(({ desired }) => ({
      ...{ address: desired.address, object: desired.object, fieldManager: plan.options.fieldManager },
      applied: progress.known.get(keyOf(desired.address)),
      mayScaleToZero: isWorkloadType(desired.object) && mayScaleToZero(plan, desired),
    }));
}

function yielding(state: State, changes: readonly string[]): Decision {
  const reason = { type: 'changed-by-hand', changes } as const;
  const { progress } = state;
  return progress.restore
    ? { progress: finishStage({ ...progress, result: { outcome: 'superseded', reason } }) }
    : endWith(state, 'superseded', reason);
}

export function nextInLastLook(stage: StageOf<'last-look'>, state: State): Decision {
  const { progress, seen } = state;
  const objects = (stage.objects ?? expectedOf(state)).filter(
    ({ address }) => !progress.restore?.notBack.has(keyOf(address)),
  );
  const read = toRead(
    seen,
    objects.map(({ address }) => address),
  );
  if (read) return { progress, action: read };
  const changes = objects.flatMap((one) => changesTo(state, one));
  return changes.length > 0 ? yielding(state, changes) : { progress: finishStage(progress) };
}

function interferenceWith({ target, report, observation }: TrackedRollout, state: State): string[] {
  if (!report || report.kind === 'Job' || report.kind === 'Pod') return [];
  const name = `${'workload' in target && target.standsFor ? 'the canary of ' : ''}${reference(report)}`;
  if (report.outcome === 'failed' && report.causes.some(({ code }) => code === 'Deleted'))
    return [`${name} was deleted`];
  if (!('workload' in target) || !observation || !isScaledAway(target.workload, observation.workload)) return [];
  const planned = state.plan.objects.find(({ file }) => sameAddress(file.address, addressOf(observation.workload)));
  return planned && mayScaleToZero(state.plan, planned.desired) ? [] : [`${name} was scaled to zero`];
}

/** A verdict says nothing of the files where someone has taken away what was being judged, or what its pods need. */
export function yieldToInterference(state: State): Decision | undefined {
  const { progress, seen } = state;
  const { tracks = [] } = seen;
  const lacksConfiguration = tracks.some(
    ({ report }) => report?.outcome === 'failed' && report.causes.some(({ code }) => code === 'ConfigMissing'),
  );
  const configuration = (lacksConfiguration ? expectedOf(state) : [])
    .map(({ address }) => address)
    .filter((address) => isConfiguration(address) && progress.known.get(keyOf(address)));
  const read = toRead(seen, configuration);
  if (read) return { progress, action: read };
  const changes = [
    ...tracks.flatMap((track) => interferenceWith(track, state)),
    ...describeEdits(
      configuration.filter((address) => !seen.objects.get(keyOf(address))).map((address) => ({ address })),
    ),
  ];
  return changes.length > 0 ? yielding(state, changes) : undefined;
}
