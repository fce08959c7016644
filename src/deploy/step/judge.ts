import type { Pod } from 'kubernetes-types/core/v1.js';
import { withEntries } from '../../base/collections.js';
import { identityOf, keyOf, sameAddress } from '../../kube/identity.js';
import type { Address } from '../../kube/resources.js';
import { KNOWN } from '../../kube/resources.js';
import type { JournalEntry } from '../../release/journal/format.js';
import type { AbandonedRevisions } from '../../rollout/follow/stuck-pods.js';
import type { RolloutTarget } from '../../rollout/follow/tracker.js';
import { restartsOf } from '../../rollout/follow/tracker.js';
import { secretsMadeBy } from '../../rollout/pod-spec.js';
import { changeEvent } from '../../rollout/run.js';
import type { WorkloadOrJob } from '../../rollout/workloads.js';
import { addressOf, asWorkload, asWorkloadOrJob, isJobType, templateOf } from '../../rollout/workloads.js';
import { identify } from '../../verdict/judge.js';
import { overall } from '../../verdict/outcome.js';
import { sameTemplate } from '../../verdict/revisions.js';
import type { Verdict, Workload } from '../../verdict/types.js';
import { ownerOfCanary } from '../canary/steps.js';
import { isCustom } from '../plan/order.js';
import type { StageOf } from '../plan/types.js';
import { finishStage, refusalsOf, verdictKey, withVerdicts } from './progress.js';
import { stop, stopForError } from './stop.js';
import type { Decision, State, Write } from './types.js';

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

function targetsOf({ addresses, holdUntil, memory }: StageOf<'judge'>, state: State): RolloutTarget[] {
  const { plan, progress } = state;
  const customResources = plan.objects.filter(({ file }) => isCustom(file.address)).map(({ file }) => file.object);
  // A Job that has succeeded may have deleted itself since.
  const isDone = (address: Address) =>
    isJobType(address.resource) &&
    addresses.length > 1 &&
    progress.verdicts.get(verdictKey(identityOf(address)))?.outcome === 'complete';
  return addresses.flatMap((address) => {
    const object = progress.known.get(keyOf(address));
    const workload = asWorkloadOrJob(object);
    if (!object || !workload || isDone(address)) return [];
    return {
      workload,
      limits: { ...plan.limits, countFrom: progress.changedAt, awaitedSecrets: secretsMadeBy(customResources, object) },
      abandoned: abandonedBy(state, address, workload),
      memory: memory?.get(keyOf(address)),
      restartsBefore: holdUntil === undefined ? undefined : progress.restarts,
      standsFor: ownerOfCanary(object),
    };
  });
}

/** Deletes the pods that hold a StatefulSet up, after which the stage looks again with what it has learnt. */
export function freeStuckPods(
  stage: StageOf<'judge' | 'judge-restored'>,
  { progress, seen }: State,
): Decision | undefined {
  const { tracks = [] } = seen;
  const writes = tracks.flatMap(({ stuck }) => stuck).map((pod) => deletePod(pod, true));
  if (writes.length === 0 || seen.elapsed >= progress.deadline) return undefined;
  const memory = new Map(
    tracks.map(({ target, assessment }) => [keyOf(addressOf(target.workload)), assessment?.memory ?? {}]),
  );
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
      action: { type: 'judge', targets: targetsOf(stage, state), options: { failFast: true, holdUntil } },
    };
  const freeing = freeStuckPods(stage, state);
  if (freeing) return freeing;
  const found = seen.tracks.map(({ report }) => report);
  const wasCutShort = overall(found) === 'complete' && seen.now < (holdUntil ?? 0);
  const verdicts = wasCutShort
    ? found.map((one): Verdict => ({ ...one, outcome: 'progressing', message: 'still holding at a step' }))
    : found;
  const pods = seen.tracks.flatMap(({ assessment }) => assessment?.podClasses.updated ?? []);
  const restarts = withEntries(
    progress.restarts,
    pods.map((pod) => [pod.metadata?.uid, restartsOf(pod)]),
  );
  const next = withVerdicts({ ...progress, restarts }, verdicts);
  return overall(verdicts) === 'complete' ? { progress: finishStage(next) } : stop({ ...state, progress: next });
}
