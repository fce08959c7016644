import type { Event, Node, Pod } from 'kubernetes-types/core/v1.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Assessment, RolloutMemory } from '../judge.js';
import { specChanged } from '../revisions.js';
import type { JudgementTime } from '../time.js';
import type { AnyVerdict, Cause, Limits, Outcome, Workload } from '../types.js';

/** One of the annotations in the grammar of `kubectl wait --for`. */
export interface WaitRule {
  text: string;
  holdsFor(object: Unstructured): boolean;
}

export interface WaitRules {
  readyWhen?: WaitRule | undefined;
  failedWhen?: WaitRule | undefined;
}

/** What a Service had before the deploy. */
export interface FormerEndpoints {
  targetPorts: readonly string[];
  /** They were pods of the release, so that it is the deploy's doing if they go. */
  areOwn: boolean;
}

/** What the command that judges an object knows of it. */
export interface ResourceContext extends WaitRules {
  /**
   * `changed` and `unchanged` are by this deploy. `listed` is a part of a release whose status is asked for, and `named` is
   * asked for itself.
   */
  role: 'changed' | 'unchanged' | 'listed' | 'named';
  /** As it was before the deploy. */
  before?: Unstructured | undefined;
  endpointsBefore?: FormerEndpoints | undefined;
  /** The release's workloads, and those that are about to be pruned. */
  workloads?: readonly Workload[] | undefined;
  pruned?: readonly Workload[] | undefined;
  /** This command has found it complete already. */
  wasComplete?: boolean;
  /** Why there is no use in waiting for it. */
  skipReason?: string | undefined;
}

/** How the rest of the release stands. */
export interface ReleaseState {
  /** Something may yet bring pods. */
  isBusy: boolean;
  /** Something is on its way to its first readiness. */
  isStarting: boolean;
}

export interface ResourceMemory extends RolloutMemory {
  /** Since when it has been in its present trouble. */
  troubleSince?: number | undefined;
  /** The rest of the release was still starting when it was last judged. */
  wasExcused?: boolean;
  /** The phases and true conditions that it has shown, and when it last showed a new one. */
  milestones?: { seen: ReadonlySet<string>; at: number };
}

export interface ResourceInput {
  object: Unstructured;
  context: ResourceContext;
  /** Those that a Service selects. */
  pods: readonly Pod[];
  events: readonly Event[];
  nodes: readonly Node[];
  /** False where its CRD has no status, so that none will come. */
  hasStatus: boolean;
  release: ReleaseState;
  limits: Limits;
  moment: JudgementTime;
  /** The command's time is up, so a wait that could end only in a warning ends now. */
  isOutOfTime: boolean;
  memory: ResourceMemory;
}

export interface ResourceAssessment extends Pick<AnyVerdict, 'outcome' | 'message' | 'causes' | 'warnsAs'> {
  memory?: ResourceMemory;
  needs?: Assessment['needs'];
  /** It is of a kind that is not waited for, and all is well. */
  isQuiet?: boolean;
}

export function warnsAs(outcome: Outcome, message: string, causes: Cause[] = []): ResourceAssessment {
  return {
    outcome: 'complete',
    warnsAs: outcome,
    message,
    causes: causes.map((cause) => ({ ...cause, fatal: false })),
  };
}

/** When the object last got a new spec. */
export function changedAt({ object, limits }: ResourceInput): number {
  return Math.max(specChanged(object), limits.countFrom ?? 0);
}
