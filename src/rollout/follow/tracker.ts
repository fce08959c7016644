import type { Pod, PodSpec } from 'kubernetes-types/core/v1.js';
import { SECOND } from '../../base/duration.js';
import { assessJob } from '../../verdict/job.js';
import type { RolloutMemory } from '../../verdict/judge.js';
import { type Assessment, assess, DELETED } from '../../verdict/judge.js';
import { PROGRESS_DEADLINE } from '../../verdict/limits.js';
import { containersOf, isReady } from '../../verdict/pods/pod.js';
import type { ReleaseState } from '../../verdict/resources/types.js';
import { hasObservedGeneration, sameTemplate } from '../../verdict/revisions.js';
import { JudgementTime } from '../../verdict/time.js';
import type { AnyVerdict, Limits, Observation, Verdict } from '../../verdict/types.js';
import { verdictOn } from '../server-errors.js';
import type { WorkloadOrJob } from '../workloads.js';
import type { Observer } from './observer.js';
import type { AbandonedRevisions } from './stuck-pods.js';
import { stuckPods } from './stuck-pods.js';
import type { Round, Track } from './track.js';
import { hasPodsThatCrashed } from './track.js';

export interface RolloutTarget {
  /** The workload with the UID and template under judgement. */
  workload: WorkloadOrJob;
  /** The revision that the user expects. */
  revision?: number | undefined;
  /** Limits of its own. */
  limits?: Limits | undefined;
  /** The revisions that a StatefulSet is getting away from, whose pods may hold it up. */
  abandoned?: AbandonedRevisions | undefined;
  /** What an earlier judgement of the same template has handed on. */
  memory?: RolloutMemory | undefined;
  /** Makes one crash fatal. By a pod's UID, the restarts that it had beforehand. */
  restartsBefore?: ReadonlyMap<string | undefined, number> | undefined;
  /** For a Job whose file does not suspend it. */
  isMeantToRun?: boolean | undefined;
  /** To report it among the resources, with this API version. */
  apiVersion?: string | undefined;
  /** For a canary: the name of the Deployment that it is reported as. */
  standsFor?: string | undefined;
}

/** A template that is only written differently, as 1073741824 for 1Gi, leaves the generation as it was. */
function isReplaced(followed: WorkloadOrJob, live: WorkloadOrJob): boolean {
  const isSameSpec = live.metadata?.generation === followed.metadata?.generation;
  return !isSameSpec && !sameTemplate(live.spec?.template, followed.spec?.template);
}

/** As the stable time, it keeps a crash among the causes though the pod is ready again. */
const NEVER_FORGIVEN = 24 * 3600 * SECOND;

export function restartsOf(pod: Pod): number {
  return containersOf(pod).reduce((sum, { status }) => sum + status.restartCount, 0);
}

/** One workload on its way to a verdict. */
export class RolloutTracker implements Track {
  verdict: Verdict;
  assessment: Assessment | undefined;
  observation: Observation | undefined;
  stuck: Pod[] = [];
  isUnderWay = false;
  isFinal = false;
  readonly #restarts: Map<string | undefined, number> | undefined;
  #keys = new Set<string>();
  #dueAt = Number.NEGATIVE_INFINITY;
  /** A Job may run for ever, and may itself be waiting for those that wait for it. So they wait for one deadline. */
  #awaitedUntil: number | undefined;
  #isAwaited = true;

  constructor(readonly target: RolloutTarget) {
    this.verdict = verdictOn(target.workload, 'progressing', 'not judged yet');
    this.#restarts = target.restartsBefore && new Map(target.restartsBefore);
  }

  get report(): AnyVerdict {
    const { verdict, target } = this;
    if (target.apiVersion) return { ...verdict, apiVersion: target.apiVersion };
    if (target.standsFor === undefined) return verdict;
    return { ...verdict, name: target.standsFor, revision: null, message: `canary: ${verdict.message}` };
  }

  get dueAt(): number {
    return this.isFinal ? Number.POSITIVE_INFINITY : this.#dueAt;
  }

  get keys(): ReadonlySet<string> {
    return this.#keys;
  }

  get memory(): RolloutMemory | undefined {
    return this.assessment?.memory;
  }

  get needs(): Track['needs'] {
    return this.assessment?.needs;
  }

  get pods(): readonly Pod[] {
    return this.assessment?.podClasses.pods ?? [];
  }

  get podSpec(): PodSpec | undefined {
    return this.target.workload.spec?.template?.spec;
  }

  /** One whose own pods crash is getting nowhere, or two of them would excuse each other for ever. */
  get share(): ReleaseState {
    const isBusy = this.verdict.outcome === 'progressing';
    const { active = [] } = this.assessment?.podClasses ?? {};
    if (this.target.workload.kind === 'Job')
      return { isBusy: isBusy && this.#isAwaited, isStarting: isBusy && this.#isAwaited };
    if (!isBusy || hasPodsThatCrashed(this.pods)) return { isBusy, isStarting: false };
    return { isBusy, isStarting: this.verdict.pods.desired > 0 && !active.some(isReady) };
  }

  judge(observer: Observer, { limits: shared, now, others }: Round): void {
    const { abandoned, isMeantToRun } = this.target;
    const limits = { ...(this.target.limits ?? shared), awaitsOthers: others.isStarting };
    const memory = this.assessment?.memory ?? this.target.memory;
    this.#keys = new Set();
    this.stuck = [];
    this.#dueAt = Number.POSITIVE_INFINITY;
    const workload = observer.current(this.target.workload, this.#keys);
    if (!workload) {
      this.#onDeleted();
    } else if (workload.kind === 'Job') {
      this.#accept(assessJob({ ...observer.observe(workload, this.#keys), isMeantToRun }, limits, now, memory));
      this.#awaitedUntil ??= now + (limits.progressDeadline ?? PROGRESS_DEADLINE);
      this.#isAwaited = now < this.#awaitedUntil;
      if (this.#isAwaited) this.#dueAt = Math.min(this.#dueAt, this.#awaitedUntil);
    } else if (isReplaced(this.target.workload, workload)) {
      this.verdict = {
        ...this.verdict,
        outcome: 'superseded',
        message: 'someone else changed the pod template',
        causes: [],
      };
    } else {
      const observation = observer.observe(workload as Observation['workload'], this.#keys);
      const assessment = assess(observation, limits, now, memory);
      this.observation = observation;
      this.#accept(assessment);
      if (!hasObservedGeneration(observation)) return;
      this.#expectRevision();
      this.#failOnCrash(observation, assessment, limits, now);
      const moment = new JudgementTime(now);
      if (abandoned) this.stuck = stuckPods(observation, assessment, abandoned, shared, moment);
      this.isUnderWay = !Number.isFinite(moment.nextChange);
      this.#dueAt = Math.min(this.#dueAt, moment.nextChange);
    }
  }

  #accept(assessment: Assessment): void {
    this.assessment = assessment;
    this.verdict = assessment.verdict;
    this.#dueAt = assessment.nextChange;
  }

  /** `--max-restarts` is for pods that are starting. One that crashes less often than a hold lasts would never reach it. */
  #failOnCrash(observation: Observation, { podClasses }: Assessment, limits: Limits, now: number): void {
    const before = this.#restarts;
    if (!before) return;
    for (const pod of podClasses.updated)
      if (!before.has(pod.metadata?.uid)) before.set(pod.metadata?.uid, restartsOf(pod));
    const restarted = podClasses.updated.filter((pod) => restartsOf(pod) > (before.get(pod.metadata?.uid) ?? 0));
    if (restarted.length === 0) return;
    const { causesByPod } = assess(observation, { ...limits, stableFor: NEVER_FORGIVEN }, now);
    const crash = restarted.flatMap((pod) => causesByPod.get(pod) ?? []).find(({ exitCode }) => exitCode !== undefined);
    const message = 'a pod crashed while the step was held';
    if (crash) this.verdict = { ...this.verdict, outcome: 'failed', message, causes: [{ ...crash, fatal: true }] };
  }

  #onDeleted(): void {
    // A Job may be set to delete itself once it has finished.
    if (this.target.workload.kind === 'Job' && this.verdict.outcome !== 'progressing') return;
    this.verdict = { ...this.verdict, outcome: 'failed', message: DELETED.message, causes: [DELETED] };
  }

  #expectRevision(): void {
    const wanted = this.target.revision;
    const found = this.verdict.revision;
    if (wanted === undefined || found === null || wanted === found) return;
    this.verdict =
      wanted < found
        ? {
            ...this.verdict,
            outcome: 'superseded',
            message: `revision ${wanted} has been replaced by ${found}`,
            causes: [],
          }
        : {
            ...this.verdict,
            outcome: 'invalid',
            message: `there is no revision ${wanted}; the newest is ${found}`,
            causes: [],
          };
  }
}
