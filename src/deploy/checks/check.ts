import type { Pod } from 'kubernetes-types/core/v1.js';
import { InvalidError } from '../../kube/errors.js';
import type { Release } from '../../release/release.js';
import type { Run } from '../../rollout/run.js';
import type { Cause, Workload } from '../../verdict/types.js';

/**
 * One kind of check is one file in this folder, with a function that makes these from its flag's text. `api/deploy.ts`
 * calls that function, and `api/options.ts`, `api/option-names.ts` and `cli/flags/verbs.ts` declare the flag.
 */
export interface Check {
  /** Says that it has begun. */
  note: string;
  /** What other terminals call it. */
  name: string;
  /** Its text may hold a token, so they do not get its cause. */
  runsCommand?: boolean;
  /** Whether it is repeated throughout a hold, and does not only run at its end. */
  runsInHold?: boolean;
  /** A measurement has noise, so one result past its limit is not yet a failure. */
  isNoisy?: boolean;
  /** Throws `InvalidError` for what would never work, before anything is changed. */
  validate?(run: Run): Promise<void>;
  /** Whether it would ask anything of a workload, given all those of the release. None for a check that needs no workload. */
  appliesTo?(workload: Workload, all: readonly Workload[]): boolean;
  /** What to say where it applies to no workload at all. */
  idleMessage?: string;
  /** Resolves to nothing where it passed. */
  run(run: Run, scope: CheckScope): Promise<CheckFailure | undefined>;
}

export interface UpdatedPod {
  workload: Workload;
  pod: Pod;
}

export interface CheckScope {
  release: Release;
  /** All that the files hold. */
  workloads: readonly Workload[];
  pods: readonly UpdatedPod[];
  /** Those of the same workloads that still run the old version. */
  stablePods: readonly Pod[];
}

export interface CheckFailure {
  cause: Cause;
  /** It has neither passed nor failed. */
  isInconclusive?: boolean;
  /** None where it is about all of them. */
  workload?: Workload;
}

/** One try of a check. */
export interface CheckResult {
  /** Continues a sentence that begins with the check's name. None where it passed. */
  failure?: string;
  output: string;
  exitCode?: number;
}

/** A check that no pod can answer would pass whatever is shipped. */
export function refuseIdleChecks(checks: readonly Check[], workloads: readonly Workload[]): void {
  const idle = checks.find(({ appliesTo }) => appliesTo && !workloads.some((one) => appliesTo(one, workloads)));
  if (idle) throw new InvalidError(idle.idleMessage);
}
