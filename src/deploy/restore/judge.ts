import { enumerate, reference } from '../../base/wording.js';
import type { RolloutTarget } from '../../rollout/follow/tracker.js';
import { asWorkload, templateOf } from '../../rollout/workloads.js';
import { podsKeptBy } from '../plan/roll.js';
import type { StageOf } from '../plan/types.js';
import { abandonedTemplates, freeStuckPods } from '../step/judge.js';
import { finishStage, refusalsOf, withProblems, withRestore } from '../step/progress.js';
import { stopForError } from '../step/stop.js';
import type { Decision, Problem, State, TrackedRollout } from '../step/types.js';

/** A StatefulSet that has got its partition back leaves the pods below it as they are, whatever they run. */
function strandedPods({ target: { workload, abandoned }, observation, assessment }: TrackedRollout): Problem[] {
  if (workload.kind !== 'StatefulSet' || !observation || !assessment) return [];
  const { active, isHeldBack } = assessment.podClasses;
  const heldBack = active.filter((pod) => isHeldBack?.(pod));
  const pods = (abandoned?.undone ?? []).flatMap(({ template }) => podsKeptBy(observation, template, heldBack));
  const names = [...new Set(pods.map(({ metadata }) => `pod/${metadata?.name}`))];
  const message = `the partition of ${reference(workload)} keeps ${enumerate(names)} on the revision that was undone; lower it`;
  return names.length > 0 ? [{ message, isPending: false }] : [];
}

/** Follows the workloads whose old specs are back. Where nobody waits, it only frees the StatefulSets that are stuck. */
export function nextInJudgeRestored(stage: StageOf<'judge-restored'>, state: State): Decision {
  const { plan, progress, seen } = state;
  const waits = plan.mode === 'wait';
  const [refused] = refusalsOf(progress);
  if (refused) return stopForError(state, refused.error);
  if (!seen.tracks) {
    const targets = [...(progress.restore?.workloads ?? [])].flatMap((key): RolloutTarget[] => {
      const workload = asWorkload(progress.known.get(key));
      if (!workload) return [];
      const entries = progress.restore?.histories.get(key)?.entries ?? [];
      // Where the restore has rolled the old template, a pod of it may be unready for the configuration that it read.
      const original = templateOf(entries[0]?.before);
      const abandoned = {
        undone: abandonedTemplates(entries, workload),
        suspect: original ? [{ template: original }] : [],
      };
      const limits = { ...plan.limits, countFrom: progress.changedAt };
      return waits || workload.kind === 'StatefulSet'
        ? [{ workload, abandoned, limits, memory: stage.memory?.get(key) }]
        : [];
    });
    return { progress, action: { type: 'judge', targets, options: { quiet: !waits, untilUnderWay: !waits } } };
  }
  const verdicts = waits ? seen.tracks.map(({ report }) => report) : [];
  const next = withProblems(
    withRestore(progress, () => ({ verdicts })),
    seen.tracks.flatMap(strandedPods),
  );
  return freeStuckPods(stage, state) ?? { progress: finishStage(next) };
}
