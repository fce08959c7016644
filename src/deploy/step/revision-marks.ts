import type { Unstructured } from '../../kube/objects.js';
import { changesTemplate } from '../../release/content.js';
import { reads } from '../../rollout/pod-spec.js';
import { REVISIONS_ANNOTATION, readMarks, updateRevisionMarks, writeMarks } from '../../rollout/revision-marks.js';
import { asWorkload, templateOf } from '../../rollout/workloads.js';
import { assess } from '../../verdict/judge.js';
import { isReady } from '../../verdict/pods/pod.js';
import { revisionsOf } from '../../verdict/revisions.js';
import type { Observation, Workload } from '../../verdict/types.js';
import type { State } from './types.js';

/** `forward` is a deploy, `back` an undo, and `failed` the restore of a deploy that failed. */
type Direction = 'forward' | 'back' | 'failed';

function hasFailed({ plan, seen }: State, observation: Observation, direction: Direction): boolean {
  if (direction === 'failed') return true;
  const { verdict, podClasses } = assess(observation, plan.limits, seen.now);
  if (verdict.outcome === 'complete') return false;
  // Moving on from a revision that is only young, or that an autoscaler is growing, says nothing against it.
  return (
    direction === 'back' ||
    verdict.causes.length > 0 ||
    podClasses.outdated.length > 0 ||
    !podClasses.updated.some(isReady)
  );
}

/** The workload, if going from `live` to `next` leaves one of its revisions. */
export function leavingRevision(live: Unstructured | undefined, next: Unstructured): Workload[] {
  const workload = asWorkload(live);
  return workload && workload.kind !== 'ReplicaSet' && changesTemplate(live, next) ? [workload] : [];
}

/** The text of the annotation that marks failed revisions, once `live` has become `next`. */
export function marksFor(
  state: State,
  live: Unstructured,
  next: Unstructured,
  direction: Direction,
): string | undefined {
  const observation = state.seen.revisions.get(live.metadata.uid);
  if (!observation || !changesTemplate(live, next)) return live.metadata.annotations?.[REVISIONS_ANNOTATION];
  const backFrom = direction === 'forward' ? undefined : (revisionsOf(observation).at(-1)?.number ?? 0);
  // A step's copies of configuration are deleted, so a revision that reads them is none to go back to.
  const readsCopy = state.progress.stored.entries.some(({ temporary, address }) => temporary && reads(live, address));
  const failed = readsCopy || hasFailed(state, observation, direction);
  return writeMarks(
    updateRevisionMarks(readMarks(live), { from: templateOf(live), to: templateOf(next), failed, backFrom }),
  );
}
