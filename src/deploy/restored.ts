import { enumerate, reference } from '../base/wording.js';
import { asWorkload, templateOf } from '../kube/identity.js';
import type { Unstructured } from '../kube/objects.js';
import type { JournalEntry } from '../release/journal/format.js';
import { follow } from '../rollout/follow/follow.js';
import { type AbandonedRevisions, unsticking } from '../rollout/follow/stuck-pods.js';
import type { Run } from '../rollout/run.js';
import type { PodClasses } from '../verdict/pods/classify.js';
import { isOnRevision, revisionsOf, sameTemplate } from '../verdict/revisions.js';
import type { Observation, Verdict, Workload } from '../verdict/types.js';

/** The templates that these writes brought to a workload, and that it neither had before nor has now. */
export function templatesLeft(entries: readonly JournalEntry[], workload: Workload): AbandonedRevisions['undone'] {
  const others = [workload.spec?.template, templateOf(entries[0]?.before)];
  return entries
    .flatMap(({ after }) => templateOf(after) ?? [])
    .filter((template) => !others.some((other) => sameTemplate(template, other)))
    .map((template) => ({ template }));
}

/** A StatefulSet that has got its partition back leaves the pods below it as they are, whatever they run. */
function strandedPods(observation: Observation, census: PodClasses, undone: AbandonedRevisions['undone']): string[] {
  const revisions = revisionsOf(observation).filter((revision) =>
    undone.some(({ template }) => sameTemplate(template, revision.template)),
  );
  return census.active
    .filter((pod) => census.isHeldBack?.(pod) && revisions.some((revision) => isOnRevision(pod, revision)))
    .map((pod) => `pod/${pod.metadata?.name}`);
}

/** Follows the workloads whose old specs are back. Without `waits` it only frees the StatefulSets that are stuck. */
export async function judgeRestored(
  run: Run,
  restored: readonly { entries: readonly JournalEntry[]; object: Unstructured }[],
  countFrom: number,
  waits: boolean,
): Promise<{ verdicts: Verdict[]; stranded: string[] }> {
  const stranded = new Map<Workload, string[]>();
  const subjects = restored.flatMap(({ entries, object }) => {
    const workload = asWorkload(object);
    if (!workload || (!waits && workload.kind !== 'StatefulSet')) return [];
    const undone = templatesLeft(entries, workload);
    // Where the restore has rolled the old template, a pod of it may be unready for the configuration that it read.
    const original = templateOf(entries[0]?.before);
    const unstick = unsticking(run, { undone, suspect: original ? [{ template: original }] : [] });
    const react: typeof unstick = (observation, assessment, now) => {
      if (workload.kind === 'StatefulSet') stranded.set(workload, strandedPods(observation, assessment.census, undone));
      return { ...unstick(observation, assessment, now), enough: !waits };
    };
    return [{ workload, react, limits: { ...run.limits, countFrom } }];
  });
  const verdicts = await follow(run, subjects, { quiet: !waits });
  return {
    verdicts: waits ? verdicts : [],
    stranded: [...stranded]
      .filter(([, pods]) => pods.length > 0)
      .map(
        ([workload, pods]) =>
          `the partition of ${reference(workload)} keeps ${enumerate(pods)} on the revision that was undone; lower it`,
      ),
  };
}
