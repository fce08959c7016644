import type { Pod } from 'kubernetes-types/core/v1.js';
import { type Assessment, assess } from '../../verdict/judge.js';
import { isReady, readinessChanged } from '../../verdict/pods/pod.js';
import { isOnRevision, type Revision, revisionsOf, sameTemplate } from '../../verdict/revisions.js';
import type { JudgementTime } from '../../verdict/time.js';
import type { Limits, Observation } from '../../verdict/types.js';

type Template = Pick<Revision, 'template'>;

/** The revisions that a workload is getting away from. */
export interface AbandonedRevisions {
  /** Their unready pods are stuck. */
  undone: readonly Template[];
  /** Revisions not known to be good. Their unready pods are stuck once they have had the grace to start. */
  suspect: readonly Template[];
}

/** A StatefulSet replaces no pod while one is unready, not even that one, so a broken pod holds it up for ever. */
export function stuckPods(
  observation: Observation,
  assessment: Assessment,
  abandoned: AbandonedRevisions,
  limits: Limits,
  moment: JudgementTime,
): Pod[] {
  const unready = assessment.podClasses.outdated.filter((pod) => !isReady(pod));
  if (observation.workload.kind !== 'StatefulSet' || unready.length === 0) return [];
  const revisions = revisionsOf(observation);
  // The verdict counts only what happened since the change. An old pod's earlier faults still show that it is stuck.
  const whole = assess(observation, { ...limits, countFrom: 0 }, moment.now);
  const isDoomed = (pod: Pod) =>
    [assessment, whole].some((one) => one.causesByPod.get(pod)?.some(({ fatal }) => fatal));
  return unready.filter((pod) => {
    const revision = revisions.find((one) => isOnRevision(pod, one));
    const isOn = (list: readonly Template[]) =>
      revision && list.some(({ template }) => sameTemplate(template, revision.template));
    if (isOn(abandoned.undone) || isDoomed(pod)) return true;
    return isOn(abandoned.suspect) && moment.reached(readinessChanged(pod) + limits.grace);
  });
}
