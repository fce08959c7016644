import { InvalidError } from '../kube/errors.js';
import { type Assessment, assess } from '../verdict/judge.js';
import { isReady } from '../verdict/pod.js';
import { currentRevision, isOnRevision, type Revision, revisionsOf, sameTemplate } from '../verdict/revisions.js';
import type { Limits, Observation } from '../verdict/types.js';
import { reference } from '../verdict/wording.js';
import { revisionNumbered } from './history.js';
import { digestOf, type Marks, marksAfter, readMarks } from './marks.js';
import type { Abandoned } from './unstick.js';

export type UndoPlan =
  | { type: 'go-back'; to: Revision; from: Revision | undefined; marks: Marks; abandoned: Abandoned }
  | { type: 'stay'; why: string; abandoned: Abandoned }
  | { type: 'no-history'; why: string }
  | { type: 'refuse'; why: string };

const CRASHES = ['CrashLoop', 'OutOfMemory', 'StartFailed'];

function isServing(revision: Revision, { census, causesByPod }: Assessment): boolean {
  const pods = census.active.filter((pod) => isOnRevision(pod, revision));
  const isCrashing = pods.some((pod) => causesByPod.get(pod)?.some(({ code }) => CRASHES.includes(code)));
  return pods.some(isReady) && !isCrashing;
}

function decide(observation: Observation, toRevision: number | undefined, limits: Limits, now: number): UndoPlan {
  const { workload } = observation;
  const name = reference(workload);
  const { template } = workload.spec ?? {};
  const revisions = revisionsOf(observation);
  const current = currentRevision(observation, revisions);
  const older = revisions.filter((revision) => revision !== current && !sameTemplate(revision.template, template));
  const marks = readMarks(workload);
  const isMarked = (revision: Revision) => marks.failed.includes(digestOf(revision.template));
  const marked = older.filter(isMarked);

  const { recovered } = marks;
  if (
    toRevision === undefined &&
    recovered?.template === digestOf(template) &&
    (current?.number ?? 0) <= recovered.revision
  ) {
    const why = 'was already taken back from a failed revision, so nothing was changed; --to-revision goes elsewhere';
    return { type: 'stay', why, abandoned: { undone: older.slice(-1).filter(isMarked), suspect: marked } };
  }
  if (toRevision === undefined && older.length === 0)
    return { type: 'no-history', why: `${name} has no earlier revision` };

  const assessment = assess(observation, limits, now);
  const to =
    toRevision === undefined
      ? (older.findLast((revision) => isServing(revision, assessment)) ??
        older.findLast((revision) => !isMarked(revision)))
      : revisionNumbered(workload, revisions, toRevision);
  if (!to) {
    const numbers = older.map(({ number }) => number).join(', ');
    throw new InvalidError(
      `every earlier revision of ${name} is marked failed; choose one of ${numbers} with --to-revision`,
    );
  }
  if (!older.includes(to)) {
    return { type: 'stay', why: `is already on revision ${to.number}`, abandoned: { undone: [], suspect: marked } };
  }
  if (workload.kind === 'Deployment' && workload.spec?.paused) {
    throw new InvalidError(
      `${name} is paused, so it would not go back; first run: rollwright resume ${name} -n ${workload.metadata?.namespace}`,
    );
  }
  const failed = assessment.verdict.outcome !== 'complete';
  const backFrom = revisions.at(-1)?.number ?? 0;
  return {
    type: 'go-back',
    to,
    from: current,
    marks: marksAfter(marks, { from: template, to: to.template, failed, backFrom }),
    abandoned: {
      undone: current ? [current] : [],
      suspect: older.filter((revision) => revision !== to && (revision.number > to.number || isMarked(revision))),
    },
  };
}

/** Decides where an undo goes. */
export function planUndo(...situation: Parameters<typeof decide>): UndoPlan {
  try {
    return decide(...situation);
  } catch (error) {
    if (error instanceof InvalidError) return { type: 'refuse', why: error.message };
    throw error;
  }
}
