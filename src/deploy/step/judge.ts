import type { Pod } from 'kubernetes-types/core/v1.js';
import { withEntries } from '../../base/collections.js';
import { enumerate } from '../../base/wording.js';
import { keyOf, nameOf } from '../../kube/identity.js';
import type { Address } from '../../kube/resources.js';
import { KNOWN } from '../../kube/resources.js';
import { restartsOf } from '../../rollout/follow/tracker.js';
import { changeEvent, warning } from '../../rollout/run.js';
import { addressOf } from '../../rollout/workloads.js';
import { identify } from '../../verdict/judge.js';
import { overall } from '../../verdict/outcome.js';
import { warningsIn } from '../../verdict/summary.js';
import type { AnyVerdict, CauseCode } from '../../verdict/types.js';
import { addressesOf } from '../plan/stages.js';
import type { StageOf } from '../plan/types.js';
import { targetsOf } from './judge-targets.js';
import { yieldToInterference } from './last-look.js';
import { finishStage, refusalsOf, withVerdicts } from './progress.js';
import { stop, stopForError } from './stop.js';
import type { Decision, State, TrackedRollout, Write } from './types.js';

/** The faults that pods show when they lack what a hook would have made. */
const MAY_LACK_A_HOOK: readonly CauseCode[] = [
  'CrashLoop',
  'ProbeFailing',
  'ConfigMissing',
  'ProgressDeadlineExceeded',
];

function keyOfTrack({ target }: TrackedRollout): string {
  return keyOf('workload' in target ? addressOf(target.workload) : target.address);
}

/** Names the hooks that have not run, in the causes of the workloads that may have waited for them. */
function blamingHooks(verdict: AnyVerdict, { plan, progress }: State): AnyVerdict {
  if (verdict.outcome === 'complete') return verdict;
  const coming = new Set(
    progress.stages.flatMap((stage) => (stage.type === 'apply' ? addressesOf(stage.objects) : [])),
  );
  const later = addressesOf(
    plan.objects.filter(({ file, phases }) => phases.includes('post') && coming.has(file.address)),
  );
  const said = (hooks: readonly Address[] = [], what: string) =>
    hooks.length > 0 ? ` The pods may lack what the hook ${enumerate(hooks.map(nameOf))} would make. ${what}` : '';
  const hint =
    said(later, 'It runs only once they are ready; make it a pre-hook, or a plain Job.') +
    said(plan.skippedHooks, 'It did not run, since it is only for an install or only for an upgrade.');
  const causes = verdict.causes.map((cause) =>
    MAY_LACK_A_HOOK.includes(cause.code) ? { ...cause, hint: cause.hint + hint } : cause,
  );
  return { ...verdict, causes };
}

/** Deletes the pods that hold a StatefulSet up, after which the stage looks again with what it has learnt. */
export function freeStuckPods(
  stage: StageOf<'judge' | 'judge-restored'>,
  { progress, seen }: State,
): Decision | undefined {
  const { tracks = [] } = seen;
  const writes = tracks.flatMap(({ stuck }) => stuck).map((pod) => deletePod(pod, true));
  if (writes.length === 0 || seen.elapsed >= progress.deadline) return undefined;
  const memory = new Map(tracks.map((track) => [keyOfTrack(track), track.memory ?? {}]));
  return { progress: finishStage(progress, { ...stage, memory }), action: { type: 'write', writes } };
}

/** With `isPinned`, a pod that has changed meanwhile, and so may have become ready, stays. */
export function deletePod(pod: Pod, isPinned: boolean): Write {
  const { namespace, name } = identify(pod);
  const address = { resource: KNOWN.Pod, namespace, name };
  return { type: 'delete', address, live: pod, isPinned, event: changeEvent('deleted', address) };
}

/** Waits for the verdicts, and in a hold for its end too. Anything but `complete` ends the way forward. */
export function nextInJudge(stage: StageOf<'judge'>, state: State): Decision {
  const { progress, seen } = state;
  const { holdUntil } = stage;
  const [refused] = refusalsOf(progress);
  if (refused) return stopForError(state, refused.error);
  if (!seen.tracks)
    return {
      progress,
      action: {
        type: 'judge',
        targets: targetsOf(stage, state),
        options: { failFast: true, holdUntil, isRelease: true },
      },
    };
  const diversion = yieldToInterference(state) ?? freeStuckPods(stage, state);
  if (diversion) return diversion;
  const found = seen.tracks.flatMap(({ report }) => (report ? blamingHooks(report, state) : []));
  const wasCutShort = overall(found) === 'complete' && seen.now < (holdUntil ?? 0);
  const verdicts = wasCutShort
    ? found.map((one): AnyVerdict => ({ ...one, outcome: 'progressing', message: 'still holding at a step' }))
    : found;
  const pods = seen.tracks.flatMap(({ assessment }) => assessment?.podClasses.updated ?? []);
  const restarts = withEntries(
    progress.restarts,
    pods.map((pod) => [pod.metadata?.uid, restartsOf(pod)]),
  );
  const crashes = withEntries(
    progress.crashes,
    seen.tracks.map((track) => [keyOfTrack(track), track.memory?.crashes]),
  );
  const next = withVerdicts({ ...progress, restarts, crashes }, verdicts);
  const events = warningsIn(verdicts).map(warning);
  return overall(verdicts) === 'complete'
    ? { progress: finishStage(next), events }
    : { ...stop({ ...state, progress: next }), events };
}
