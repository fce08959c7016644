import type { Pod, PodSpec } from 'kubernetes-types/core/v1.js';
import type { ApiError } from '../../kube/errors.js';
import { hasCode } from '../../kube/errors.js';
import type { Address, Collection } from '../../kube/resources.js';
import { groupOf } from '../../kube/resources.js';
import { DELETED } from '../../verdict/judge.js';
import { assessResource } from '../../verdict/resources/assess.js';
import { wasReady } from '../../verdict/resources/by-health.js';
import type { Treatment } from '../../verdict/resources/kinds.js';
import { treatmentOf } from '../../verdict/resources/kinds.js';
import type { ReleaseState, ResourceAssessment, ResourceMemory } from '../../verdict/resources/types.js';
import { warnsAs } from '../../verdict/resources/types.js';
import { JudgementTime } from '../../verdict/time.js';
import type { AnyVerdict, Cause } from '../../verdict/types.js';
import { verdictOn } from '../server-errors.js';
import type { Observer } from './observer.js';
import type { ResourceTarget } from './resource-target.js';
import type { Round, Track } from './track.js';
import { hasPodsThatCrashed } from './track.js';

const DELETED_OBJECT: Cause = { ...DELETED, message: 'the object was deleted' };

export function deletedResource({ resource, ...metadata }: Address): AnyVerdict {
  return {
    ...verdictOn({ kind: resource.kind, metadata }, 'failed', DELETED_OBJECT.message, [DELETED_OBJECT]),
    apiVersion: resource.apiVersion,
  };
}

/** The permission by the name that a Role has for it. */
export function unreadable({ resource, namespace }: Collection, error: ApiError, verbs = 'list and watch'): string {
  const name = [resource.plural, groupOf(resource.apiVersion)].filter(Boolean).join('.');
  const where = namespace ? ` in namespace ${namespace}` : '';
  return hasCode(error, 403)
    ? `not judged, since this user may not ${verbs} ${name}${where}`
    : `not judged, since the cluster does not serve ${name}`;
}

/** An object that is not a workload, on its way to a verdict. */
export class ResourceTracker implements Track {
  verdict: AnyVerdict;
  isFinal = false;
  stuck: Pod[] = [];
  readonly isUnderWay = true;
  keys = new Set<string>();
  pods: Pod[] = [];
  /** False where its CRD has no status. */
  hasStatus = true;
  memory: ResourceMemory;
  #assessment: ResourceAssessment | undefined;
  #dueAt = Number.NEGATIVE_INFINITY;

  constructor(readonly target: ResourceTarget) {
    this.verdict = {
      ...verdictOn(target.object, 'progressing', 'not judged yet'),
      apiVersion: target.address.resource.apiVersion,
    };
    this.memory = target.memory ?? {};
  }

  get report(): AnyVerdict | undefined {
    const isQuiet = this.#assessment?.isQuiet && !this.verdict.warnsAs && this.target.context.role !== 'named';
    return isQuiet && this.verdict.outcome === 'complete' ? undefined : this.verdict;
  }

  get dueAt(): number {
    return this.isFinal ? Number.POSITIVE_INFINITY : this.#dueAt;
  }

  get needs(): Track['needs'] {
    return this.#assessment?.needs;
  }

  get podSpec(): PodSpec | undefined {
    return this.#treatment === 'pod' ? (this.target.object as Pod).spec : undefined;
  }

  /** A Service or a claim only waits for the others. A custom resource may be a database that they wait for. */
  get share(): ReleaseState {
    const { outcome, causes } = this.verdict;
    const isBusy = outcome === 'progressing' && this.#treatment !== 'service' && this.#treatment !== 'claim';
    const isWell = causes.every(({ code }) => code === 'ProbeFailing') && !hasPodsThatCrashed(this.pods);
    return { isBusy, isStarting: isBusy && isWell && !wasReady(this.target.context) };
  }

  get #treatment(): Treatment | undefined {
    return treatmentOf(this.target.address.resource);
  }

  judge(observer: Observer, { limits: shared, now, others, isOutOfTime }: Round): void {
    const { context, limits = shared } = this.target;
    this.keys = new Set();
    const { object, refusal, ...around } = observer.observeResource(this.target, this.keys);
    const moment = new JudgementTime(now);
    const known = context.skipReason ? this.target.object : object;
    if (refusal && !context.skipReason)
      this.#assessment = warnsAs('unknown', unreadable(refusal.collection, refusal.error));
    else if (!known) this.#assessment = this.#whenDeleted();
    else {
      const { hasStatus, memory } = this;
      const input = { ...around, object: known, context, hasStatus, release: others, moment, isOutOfTime, memory };
      this.#assessment = assessResource({ ...input, limits: { ...limits, awaitsOthers: others.isStarting } });
    }
    const { outcome, message, causes, warnsAs: shownAs, memory = {} } = this.#assessment;
    this.verdict = { ...this.verdict, outcome, message, causes, warnsAs: shownAs };
    this.memory = memory;
    this.pods = object && this.#treatment === 'pod' ? [object as Pod] : [];
    this.#dueAt = moment.nextChange;
  }

  /** Much that runs to an end deletes itself afterwards. */
  #whenDeleted(): ResourceAssessment {
    const { role, wasComplete } = this.target.context;
    if (this.#assessment?.outcome === 'complete' || wasComplete || role === 'unchanged')
      return warnsAs('unknown', 'it was deleted meanwhile');
    return { outcome: 'failed', message: DELETED_OBJECT.message, causes: [DELETED_OBJECT] };
  }
}
