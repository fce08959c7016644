// People act during a deploy too. `complete` is said only of objects that are still as they were applied.

import { sameJson } from '../../base/equality.js';
import { valueAt } from '../../base/json.js';
import { reference } from '../../base/wording.js';
import { valueAtPath } from '../../kube/field-paths.js';
import { groupKind, keyOf, nameOf } from '../../kube/identity.js';
import type { KubeObject } from '../../kube/objects.js';
import type { Difference } from '../../release/drift/differences.js';
import { differences, isByController, isReplicas } from '../../release/drift/differences.js';
import { describeEdits } from '../../release/drift/drift.js';
import { isLasting } from '../../release/drift/shipped.js';
import { isConfiguration } from '../../rollout/pod-spec.js';
import { isWorkloadType } from '../../rollout/workloads.js';
import { textAt } from '../../verdict/health/conditions.js';
import type { Expected, PlannedObject, StageOf } from '../plan/types.js';
import { finishStage } from './progress.js';
import { toRead } from './reads.js';
import { endWith } from './stop.js';
import type { Decision, State, TrackedRollout } from './types.js';

function replicasOf(object: unknown): number {
  return Number(valueAt(object, 'spec', 'replicas') ?? 1);
}

/** A workload without pods passes any judgement. KEDA alone scales to zero by itself. */
function isScaledAway({ plan }: State, applied: KubeObject | undefined, live: KubeObject): boolean {
  const scalesIt = ({ file: { object } }: PlannedObject) =>
    groupKind(object) === 'keda.sh/ScaledObject' &&
    textAt(object, 'spec', 'scaleTargetRef', 'name') === live.metadata?.name;
  return replicasOf(applied) > 0 && replicasOf(live) === 0 && !plan.objects.some(scalesIt);
}

function changesTo(state: State, { address, object, fieldManager, applied }: Expected): string[] {
  const live = state.seen.objects.get(keyOf(address));
  if (!live || live.metadata.deletionTimestamp) return describeEdits([{ address }]);
  if (isWorkloadType(live) && isScaledAway(state, applied, live)) return [`${nameOf(address)} was scaled to zero`];
  const isNew = (one: Difference) => !sameJson(valueAtPath(applied, one.path), one.live);
  const edits = differences(object, live, fieldManager)
    .filter((one) => !one.isOurs && !isReplicas(one) && !isByController(one, live) && isNew(one))
    .map((difference) => ({ address, difference }));
  return describeEdits(edits);
}

function expectedOf({ plan: { options, objects }, progress }: State): Expected[] {
  return objects
    .filter(({ file }) => isLasting(file.object))
    .map(({ desired: { address, object } }) => ({
      address,
      object,
      fieldManager: options.fieldManager,
      applied: progress.known.get(keyOf(address)),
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
  return 'workload' in target && observation && isScaledAway(state, target.workload, observation.workload)
    ? [`${name} was scaled to zero`]
    : [];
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
