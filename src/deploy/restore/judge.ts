import { enumerate, reference } from '../../base/wording.js';
import { keyOf } from '../../kube/identity.js';
import type { Address } from '../../kube/resources.js';
import type { FollowTarget } from '../../rollout/follow/follower.js';
import type { RolloutTarget } from '../../rollout/follow/tracker.js';
import { targetsFor } from '../../rollout/release-targets.js';
import { warning } from '../../rollout/run.js';
import { addressOf, asWorkload, templateOf } from '../../rollout/workloads.js';
import { health } from '../../verdict/health/health.js';
import { treatmentOf } from '../../verdict/resources/kinds.js';
import { warningsIn } from '../../verdict/summary.js';
import type { Workload } from '../../verdict/types.js';
import { podsKeptBy } from '../plan/roll.js';
import type { StageOf } from '../plan/types.js';
import { freeStuckPods } from '../step/judge.js';
import { abandonedTemplates } from '../step/judge-targets.js';
import { finishStage, refusalsOf, withProblems, withRestore } from '../step/progress.js';
import { toRead } from '../step/reads.js';
import { stopForError } from '../step/stop.js';
import type { Decision, Problem, State, TrackedRollout } from '../step/types.js';

/** A StatefulSet that has got its partition back leaves the pods below it as they are, whatever they run. */
function strandedPods({ target, observation, assessment }: TrackedRollout): Problem[] {
  if (!('workload' in target) || target.workload.kind !== 'StatefulSet' || !observation || !assessment) return [];
  const { workload, abandoned } = target;
  const { active, isHeldBack } = assessment.podClasses;
  const heldBack = active.filter((pod) => isHeldBack?.(pod));
  const pods = (abandoned?.undone ?? []).flatMap(({ template }) => podsKeptBy(observation, template, heldBack));
  const names = [...new Set(pods.map(({ metadata }) => `pod/${metadata?.name}`))];
  const message = `the partition of ${reference(workload)} keeps ${enumerate(names)} on the revision that was undone; lower it`;
  return names.length > 0 ? [{ message, isPending: false }] : [];
}

function workloadTarget(
  stage: StageOf<'judge-restored'>,
  { progress }: State,
  key: string,
  workload: Workload,
): RolloutTarget {
  const entries = progress.restore?.histories.get(key)?.entries ?? [];
  // Where the restore has rolled the old template, a pod of it may be unready for the configuration that it read.
  const original = templateOf(entries[0]?.before);
  const abandoned = {
    undone: abandonedTemplates(entries, workload),
    suspect: original ? [{ template: original }] : [],
  };
  return { workload, abandoned, memory: stage.memory?.get(key) };
}

/** The other objects of the release that stay. Those that the restore has left alone get at most a warning. */
function resourceAddresses({ plan, progress: { restore, stored } }: State): Address[] {
  const written = [...(restore?.histories.values() ?? [])].filter(
    ({ entries, address }) => entries[0]?.before && !restore?.notBack.has(keyOf(address)),
  );
  // After a failed deploy the inventory is of the files that failed.
  const others =
    plan.objects.length > 0
      ? []
      : stored.inventory.filter(({ address, dropped }) => !dropped && !restore?.histories.has(keyOf(address)));
  return [...written, ...others].map(({ address }) => address).filter(({ resource }) => treatmentOf(resource));
}

function targetsAfterRestore(stage: StageOf<'judge-restored'>, state: State): FollowTarget[] {
  const { plan, progress, seen } = state;
  const limits = { ...plan.limits, countFrom: progress.changedAt };
  const before = new Map(plan.objects.map(({ file, preview }) => [keyOf(file.address), preview?.live]));
  const keys =
    stage.only?.map(keyOf).filter((key) => progress.restore?.workloads.has(key)) ?? progress.restore?.workloads ?? [];
  const restored = [...keys].flatMap((key) => {
    const object = progress.known.get(key);
    const workload = asWorkload(object);
    if (!object || !workload || (plan.mode !== 'wait' && workload.kind !== 'StatefulSet')) return [];
    return targetsFor(addressOf(workload), object, { role: 'changed' }, () =>
      workloadTarget(stage, state, key, workload),
    );
  });
  const others = (plan.mode === 'wait' && !stage.only ? resourceAddresses(state) : []).flatMap((address) => {
    const [object, was] = [seen.objects.get(keyOf(address)), before.get(keyOf(address))];
    // What was not ready before the failed deploy need not be now, and a Service is only as good as its workload.
    const mustBeReady =
      progress.restore?.histories.has(keyOf(address)) &&
      treatmentOf(address.resource) !== 'service' &&
      (!was || health(was).state === 'ready');
    // The answer to the restore's write still has the status that the failed spec got.
    const failed = progress.restore?.histories.get(keyOf(address))?.entries.at(-1)?.after;
    const status = progress.known.get(keyOf(address))?.status;
    const context = mustBeReady
      ? { role: 'changed' as const, before: failed ? { ...failed, status } : undefined }
      : { role: 'unchanged' as const };
    return object ? targetsFor(address, object, context, (workload) => ({ workload })) : [];
  });
  return [...restored, ...others].map((target) => ({ ...target, limits }));
}

/** Follows the objects whose old specs are back. Where nobody waits, it only frees the StatefulSets that are stuck. */
export function nextInJudgeRestored(stage: StageOf<'judge-restored'>, state: State): Decision {
  const { plan, progress, seen } = state;
  const waits = plan.mode === 'wait';
  const [refused] = refusalsOf(progress);
  if (refused) return stopForError(state, refused.error);
  const read = waits && !stage.only && toRead(seen, resourceAddresses(state));
  if (read) return { progress, action: { ...read, isOptional: true } };
  if (!seen.tracks) {
    const options = { quiet: !waits, untilUnderWay: !waits, isRelease: true, failFast: stage.only !== undefined };
    return { progress, action: { type: 'judge', targets: targetsAfterRestore(stage, state), options } };
  }
  const verdicts = waits ? seen.tracks.flatMap(({ report }) => report ?? []) : [];
  const next = withProblems(
    withRestore(progress, () => ({ verdicts })),
    seen.tracks.flatMap(strandedPods),
  );
  return freeStuckPods(stage, state) ?? { progress: finishStage(next), events: warningsIn(verdicts).map(warning) };
}
