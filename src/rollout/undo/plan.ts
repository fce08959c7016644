import { enumerate, reference } from '../../base/wording.js';
import { InvalidError } from '../../kube/errors.js';
import { isCrash } from '../../verdict/causes/crash.js';
import { type Assessment, assess } from '../../verdict/judge.js';
import { isReady } from '../../verdict/pods/pod.js';
import { currentRevision, isOnRevision, type Revision, revisionsOf, sameTemplate } from '../../verdict/revisions.js';
import type { Limits, Observation } from '../../verdict/types.js';
import type { AbandonedRevisions } from '../follow/stuck-pods.js';
import { revisionNumbered } from '../history.js';
import { digestOf, isMarkedFailed, type RevisionMarks, readMarks, updateRevisionMarks } from '../revision-marks.js';

export type UndoPlan =
  | {
      type: 'go-back';
      to: Revision;
      from: Revision | undefined;
      marks: RevisionMarks;
      abandoned: AbandonedRevisions;
      warning?: string | undefined;
    }
  | { type: 'stay'; why: string; abandoned: AbandonedRevisions }
  | { type: 'no-history'; why: string }
  /** What was asked for does not exist or cannot be read. */
  | { type: 'invalid'; why: string }
  /** The workload's state stands in the way. */
  | { type: 'refuse'; why: string };

/**
 * What a revision's pods say of it. Only a StatefulSet tells more than `serving`: `proven` is its last revision to have
 * been ready on every pod, and `broken` one whose rollout stopped at a pod that is not serving.
 */
type RevisionHealth = 'serving' | 'proven' | 'broken' | 'unknown';

function healthOfRevision(
  revision: Revision,
  { workload }: Observation,
  { podClasses, causesByPod }: Assessment,
): RevisionHealth {
  const pods = podClasses.active.filter((pod) => isOnRevision(pod, revision));
  const isCrashing = pods.some((pod) => causesByPod.get(pod)?.some(isCrash));
  if (pods.some(isReady) && !isCrashing) return 'serving';
  if (workload.kind !== 'StatefulSet') return 'unknown';
  if (workload.status?.currentRevision === revision.name) return 'proven';
  return pods.length > 0 ? 'broken' : 'unknown';
}

/** A partition keeps the controller from the pods below it, also on the way back. */
function heldBackWarning({ workload }: Observation, { podClasses }: Assessment, left: Revision | undefined) {
  const held = podClasses.active.filter((pod) => left && isOnRevision(pod, left) && podClasses.isHeldBack?.(pod));
  if (held.length === 0) return undefined;
  const names = enumerate(held.map(({ metadata }) => metadata?.name ?? ''));
  return `the partition of ${reference(workload)} keeps ${names} on the revision undone; lower it to take them back`;
}

function decide(observation: Observation, toRevision: number | undefined, limits: Limits, now: number): UndoPlan {
  const { workload } = observation;
  const name = reference(workload);
  const { template } = workload.spec ?? {};
  const revisions = revisionsOf(observation);
  const current = currentRevision(observation, revisions);
  const older = revisions.filter((revision) => revision !== current && !sameTemplate(revision.template, template));
  const marks = readMarks(workload);
  const isMarked = (revision: Revision) => isMarkedFailed(marks, revision.template);
  const assessment = assess(observation, limits, now);
  const stands = (revision: Revision, ...standings: RevisionHealth[]) =>
    standings.includes(healthOfRevision(revision, observation, assessment));
  const suspect = older.filter((revision) => isMarked(revision) || !stands(revision, 'serving', 'proven'));

  const { recovered } = marks;
  if (
    toRevision === undefined &&
    recovered &&
    recovered.template === digestOf(template) &&
    (current?.number ?? 0) <= recovered.revision
  ) {
    const why = 'was already taken back from a failed revision, so nothing was changed; --to-revision goes elsewhere';
    return { type: 'stay', why, abandoned: { undone: older.slice(-1).filter(isMarked), suspect } };
  }
  if (toRevision === undefined && older.length === 0)
    return { type: 'no-history', why: `${name} has no earlier revision` };

  const to =
    toRevision === undefined
      ? (older.findLast((revision) => stands(revision, 'serving')) ??
        older.findLast((revision) => !isMarked(revision) && !stands(revision, 'broken')) ??
        older.findLast((revision) => !isMarked(revision)))
      : revisionNumbered(workload, revisions, toRevision);
  if (!to) {
    const numbers = older.map(({ number }) => number).join(', ');
    const why = `every earlier revision of ${name} is marked failed; choose one of ${numbers} with --to-revision`;
    return { type: 'refuse', why };
  }
  if (!older.includes(to)) {
    return { type: 'stay', why: `is already on revision ${to.number}`, abandoned: { undone: [], suspect } };
  }
  if (workload.kind === 'Deployment' && workload.spec?.paused) {
    const why = `${name} is paused, so it would not go back; first run: rollwright resume ${name} -n ${workload.metadata?.namespace}`;
    return { type: 'refuse', why };
  }
  const failed = assessment.verdict.outcome !== 'complete';
  // A template that has no revision yet may get one before our write lands.
  const newest = (revisions.at(-1)?.number ?? 0) + (current ? 0 : 1);
  // Choosing a revision that has failed before is no recovery, so a plain undo may leave it again.
  const recovery = isMarked(to) && toRevision !== undefined ? {} : { backFrom: newest };
  return {
    type: 'go-back',
    to,
    from: current,
    marks: updateRevisionMarks(marks, { from: template, to: to.template, failed, ...recovery }),
    abandoned: { undone: current ? [current] : [], suspect: suspect.filter((revision) => revision !== to) },
    warning: heldBackWarning(observation, assessment, current),
  };
}

/** Decides where an undo goes. */
export function planUndo(...inputs: Parameters<typeof decide>): UndoPlan {
  try {
    return decide(...inputs);
  } catch (error) {
    if (error instanceof InvalidError) return { type: 'invalid', why: error.message };
    throw error;
  }
}
