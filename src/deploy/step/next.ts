import { nextInHold, nextInShowStep } from '../canary/hold.js';
import {
  nextInCanaryStep,
  nextInReleasePartitions,
  nextInRemoveCanaries,
  nextInRemoveUnusedCopies,
} from '../canary/stages.js';
import {
  nextInAwaitEndpoints,
  nextInAwaitRoute,
  nextInDivideRoute,
  nextInShiftTraffic,
} from '../canary/traffic/stages.js';
import type { Stage } from '../plan/types.js';
import { nextInJudgeRestored } from '../restore/judge.js';
import { nextInKeepServing } from '../restore/keep-serving.js';
import { nextInBeginRestore, nextInPlanRestore } from '../restore/plan.js';
import { nextInRestoreClaimPolicy, nextInRevert } from '../restore/revert.js';
import {
  nextInDeletePods,
  nextInFindStalePods,
  nextInReplaceStalePods,
  nextInReportStalePods,
} from '../restore/stale-pods.js';
import { nextInApply } from './apply.js';
import { nextInCheck } from './check.js';
import { nextInAwaitDeletion, nextInDelete } from './delete.js';
import { nextInExpireHelmRecords, nextInWriteHelmRecord } from './helm-record.js';
import { nextInJudge } from './judge.js';
import { nextInLastLook } from './last-look.js';
import { nextInPatch } from './patch.js';
import { finishStage } from './progress.js';
import { endWith, fail, nextInClose } from './stop.js';
import type { Action, Decision, State } from './types.js';

/**
 * Every decision of a deploy and of a restore: from the plan, the progress and what has just been seen, to the next
 * progress and at most one action. It is pure, so `npm run verify` can try it on every interleaving.
 */
export function next(stage: Stage, state: State): Decision {
  const { progress, seen } = state;
  if (seen.interruption && !progress.result) return fail(state, seen.interruption);
  const once = (isDone: boolean, action: Action): Decision =>
    isDone ? { progress: finishStage(progress) } : { progress, action };
  switch (stage.type) {
    case 'apply':
      return nextInApply(stage, state);
    case 'patch':
      return nextInPatch(stage, state);
    case 'delete':
      return nextInDelete(stage, state);
    case 'await-deletion':
      return nextInAwaitDeletion(stage, state);
    case 'await-scale-down':
      return once(seen.unmet !== undefined, {
        type: 'await',
        condition: { type: 'scaled-down', address: stage.address },
      });
    case 'judge':
      return nextInJudge(stage, state);
    case 'check':
      return nextInCheck(stage, state);
    case 'last-look':
      return nextInLastLook(stage, state);
    case 'succeed':
      return endWith(state, 'complete');

    case 'canary-step':
      return nextInCanaryStep(stage, state);
    case 'hold':
      return nextInHold(stage, state);
    case 'show-step':
      return nextInShowStep(stage, state);
    case 'divide-route':
      return nextInDivideRoute(stage, state);
    case 'shift-traffic':
      return nextInShiftTraffic(stage, state);
    case 'await-endpoints':
      return nextInAwaitEndpoints(stage, state);
    case 'await-route':
      return nextInAwaitRoute(stage, state);
    case 'remove-canaries':
      return nextInRemoveCanaries(stage, state);
    case 'remove-unused-copies':
      return nextInRemoveUnusedCopies(state);
    case 'release-partitions':
      return nextInReleasePartitions(state);

    case 'begin-restore':
      return nextInBeginRestore(state);
    case 'plan-restore':
      return nextInPlanRestore(state);
    case 'revert':
      return nextInRevert(stage, state);
    case 'find-stale-pods':
      return nextInFindStalePods(stage, state);
    case 'replace-stale-pods':
      return nextInReplaceStalePods(stage, state);
    case 'delete-pods':
      return nextInDeletePods(stage, state);
    case 'keep-serving':
      return nextInKeepServing(stage, state);
    case 'judge-restored':
      return nextInJudgeRestored(stage, state);
    case 'report-stale-pods':
      return nextInReportStalePods(state);
    case 'restore-claim-policy':
      return nextInRestoreClaimPolicy(stage, state);

    case 'sleep':
      return { progress: finishStage(progress), action: stage };
    case 'confirm-lease':
      return once(seen.isLeaseHeld === true, { type: 'confirm-lease' });
    case 'write-helm-record':
      return nextInWriteHelmRecord(state);
    case 'expire-helm-records':
      return nextInExpireHelmRecords(state);
    case 'close':
      return nextInClose(state);
    case 'check-namespace': {
      // Its objects go one kind after another, so all may still look well.
      if (seen.isNamespaceDeleted === undefined) return { progress, action: { type: 'check-namespace' } };
      return { progress: finishStage({ ...progress, isNamespaceDeleted: seen.isNamespaceDeleted }) };
    }
  }
}
