import { assessJob } from '../../verdict/job.js';
import { type Assessment, assess, DELETED } from '../../verdict/judge.js';
import { hasObservedGeneration, sameTemplate } from '../../verdict/revisions.js';
import type { Limits, Observation, Verdict } from '../../verdict/types.js';
import { verdictOn } from '../server-errors.js';
import type { Followable, Observer } from './observer.js';

export interface Reaction {
  /** Work to do before the verdict may stand. */
  act?: (() => Promise<void>) | undefined;
  /** When to be asked again, though nothing has changed. */
  askAgainAt?: number;
  /** The wait is over, whatever the verdict. */
  enough?: boolean;
}

export interface Subject {
  /** The workload with the UID and template under judgement. */
  workload: Followable;
  /** The revision that the user expects. */
  revision?: number | undefined;
  /** Limits of its own. */
  limits?: Limits | undefined;
  /** Asked at each judgement, once the controller has seen the template. */
  react?: ((observation: Observation, assessment: Assessment, now: number) => Reaction) | undefined;
}

/** A template that is only written differently, as 1073741824 for 1Gi, leaves the generation as it was. */
function isReplaced(followed: Followable, live: Followable): boolean {
  const isSameSpec = live.metadata?.generation === followed.metadata?.generation;
  return !isSameSpec && !sameTemplate(live.spec?.template, followed.spec?.template);
}

/** One workload on its way to a verdict. */
export class Track {
  verdict: Verdict;
  assessment: Assessment | undefined;
  reaction: Reaction = {};
  /** A verdict that later changes cannot take back, confirmed by a fresh read. */
  isFinal = false;
  #keys = new Set<string>();
  #dueAt = Number.NEGATIVE_INFINITY;

  constructor(readonly subject: Subject) {
    this.verdict = verdictOn(subject.workload, 'progressing', 'not judged yet');
  }

  get dueAt(): number {
    return this.isFinal ? Number.POSITIVE_INFINITY : this.#dueAt;
  }

  /** The cache keys that its verdict depends on. */
  get keys(): ReadonlySet<string> {
    return this.#keys;
  }

  get hasEnded(): boolean {
    return ['failed', 'superseded', 'invalid'].includes(this.verdict.outcome);
  }

  get isSettled(): boolean {
    return this.verdict.outcome !== 'progressing' || this.reaction.enough === true;
  }

  judge(observer: Observer, shared: Limits, now: number): void {
    const { limits = shared, react } = this.subject;
    this.#keys = new Set();
    this.reaction = {};
    this.#dueAt = Number.POSITIVE_INFINITY;
    const workload = observer.current(this.subject.workload, this.#keys);
    if (!workload) {
      this.#vanish();
    } else if (workload.kind === 'Job') {
      this.#accept(assessJob(observer.observe(workload, this.#keys), limits, now, this.assessment?.memory));
    } else if (isReplaced(this.subject.workload, workload)) {
      this.verdict = {
        ...this.verdict,
        outcome: 'superseded',
        message: 'someone else changed the pod template',
        causes: [],
      };
    } else {
      const observation = observer.observe(workload as Observation['workload'], this.#keys);
      const assessment = assess(observation, limits, now, this.assessment?.memory);
      this.#accept(assessment);
      if (!hasObservedGeneration(observation)) return;
      this.#expectRevision();
      this.reaction = react?.(observation, assessment, now) ?? {};
      this.#dueAt = Math.min(this.#dueAt, this.reaction.askAgainAt ?? this.#dueAt);
    }
  }

  #accept(assessment: Assessment): void {
    this.assessment = assessment;
    this.verdict = assessment.verdict;
    this.#dueAt = assessment.nextChange;
  }

  #vanish(): void {
    // A Job may be set to delete itself once it has finished.
    if (this.subject.workload.kind === 'Job' && this.verdict.outcome !== 'progressing') return;
    this.verdict = { ...this.verdict, outcome: 'failed', message: DELETED.message, causes: [DELETED] };
  }

  #expectRevision(): void {
    const wanted = this.subject.revision;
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
