import { templateOf } from '../kube/identity.js';
import type { Unstructured } from '../kube/objects.js';
import { snapshot } from '../rollout/follow/snapshot.js';
import { marksAfter, REVISIONS_ANNOTATION, readMarks, writeMarks } from '../rollout/revision-marks.js';
import type { Run } from '../rollout/run.js';
import { assess } from '../verdict/judge.js';
import { isReady } from '../verdict/pods/pod.js';
import { revisionsOf, sameTemplate } from '../verdict/revisions.js';
import type { Observation, Workload } from '../verdict/types.js';

/** `forward` is a deploy, `back` an undo, and `failed` the restore of a deploy that failed. */
type Direction = 'forward' | 'back' | 'failed';

/** How some workloads stood just before their templates change, for the marks on the revisions that they leave. */
export class Departures {
  private constructor(
    private readonly run: Run,
    private readonly observations: ReadonlyMap<string | undefined, Observation>,
    private readonly direction: Direction,
  ) {}

  static async of(run: Run, workloads: readonly Workload[], direction: Direction): Promise<Departures> {
    const revisioned = workloads.filter(({ kind }) => kind !== 'ReplicaSet');
    const observations = await snapshot(run, revisioned, { pods: direction !== 'failed' });
    return new Departures(run, new Map(observations.map((one) => [one.workload.metadata?.uid, one])), direction);
  }

  /** The text of the marks annotation once `live` has become `next`. */
  marksFor(live: Unstructured, next: Unstructured): string | undefined {
    const observation = this.observations.get(live.metadata.uid);
    const [from, to] = [live, next].map(templateOf);
    if (!observation || sameTemplate(from, to)) return live.metadata.annotations?.[REVISIONS_ANNOTATION];
    const backFrom = this.direction === 'forward' ? undefined : (revisionsOf(observation).at(-1)?.number ?? 0);
    return writeMarks(marksAfter(readMarks(live), { from, to, failed: this.#hasFailed(observation), backFrom }));
  }

  #hasFailed(observation: Observation): boolean {
    if (this.direction === 'failed') return true;
    const { limits, client } = this.run;
    const { verdict, census } = assess(observation, limits, client.now());
    if (verdict.outcome === 'complete') return false;
    // Moving on from a revision that is only young, or that an autoscaler is growing, says nothing against it.
    return (
      this.direction === 'back' ||
      verdict.causes.length > 0 ||
      census.outdated.length > 0 ||
      !census.updated.some(isReady)
    );
  }
}
