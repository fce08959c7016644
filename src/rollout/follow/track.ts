import type { Pod, PodSpec } from 'kubernetes-types/core/v1.js';
import type { Assessment } from '../../verdict/judge.js';
import { containersOf } from '../../verdict/pods/pod.js';
import { lastCrashOf } from '../../verdict/pods/restarts.js';
import type { ReleaseState } from '../../verdict/resources/types.js';
import type { AnyVerdict, Limits } from '../../verdict/types.js';
import type { Observer } from './observer.js';

/** One object on its way to a verdict. */
export interface Track {
  verdict: AnyVerdict;
  /** The verdict as the user is to see it. None where there is nothing to say. */
  readonly report: AnyVerdict | undefined;
  /** A verdict that later changes cannot take back, confirmed by a fresh read. */
  isFinal: boolean;
  /** The cache keys that its verdict depends on, and when time alone can change it. */
  readonly keys: ReadonlySet<string>;
  readonly dueAt: number;
  readonly needs: Assessment['needs'] | undefined;
  /** The pods that its causes are about, and what they are made from. */
  readonly pods: readonly Pod[];
  readonly podSpec: PodSpec | undefined;
  /** Pods that must be deleted before the verdict can mean anything. */
  stuck: Pod[];
  /** The controller has seen the spec, and no pod may yet prove stuck. */
  readonly isUnderWay: boolean;
  /** What it means to the rest of its release. */
  readonly share: ReleaseState;
  judge(observer: Observer, round: Round): void;
}

export interface Round {
  limits: Limits;
  now: number;
  /** Without the track that is judged. */
  others: ReleaseState;
  isOutOfTime: boolean;
}

export function hasEnded({ verdict }: Track): boolean {
  return ['failed', 'superseded', 'invalid'].includes(verdict.outcome);
}

export function hasPodsThatCrashed(pods: readonly Pod[]): boolean {
  return pods.some((pod) => containersOf(pod).some((container) => lastCrashOf(pod, container)));
}
