import type { SwitchedRecord } from '../resource/record.js';
import {
  awaitView,
  backfill,
  cleanUp,
  degraded,
  halt,
  idle,
  isOverdue,
  isReady,
  keepRouted,
  lastingError,
  nameOf,
  refuse,
  save,
  wait,
} from './actions.js';
import {
  commitBlocker,
  greenRestarted,
  lossOf,
  mayRefill,
  permanentRollbackBlocker,
  rollbackBlocker,
} from './blockers.js';
import { beginSwitchover } from './switchover.js';
import type { Action, Observed } from './types.js';

/** Keeps blue sealed, and behind green for as long as that is safe. */
function keepBlueFollowing(observed: Observed<SwitchedRecord>): Action | undefined {
  const { blue, green } = observed;
  const loss = lossOf(observed);
  if (blue.view?.acceptsWrites)
    return { type: 'seal', side: 'blue', warning: `${nameOf(observed, 'blue')} restarted, and was sealed again` };
  // A full copy would replace blue's data with what a restarted green has left, or with a format that it cannot read.
  const isAtRisk = greenRestarted(observed) || (green.view && blue.view?.stream === 'copying' && !blue.view.canFollow);
  if (isAtRisk && blue.view?.isAttached) return { type: 'seal', side: 'blue' };
  if (loss)
    return observed.record.loss
      ? undefined
      : save({ ...observed.record, loss }, `a rollback would now lose writes: ${loss}`);
  if (!observed.hasLinks && blue.presence === 'present' && green.presence === 'present') return { type: 'provision' };
  const isDetached = blue.view?.stream === 'none' || blue.view?.needsReplicate;
  return isDetached && green.view?.acceptsWrites && blue.view?.canFollow
    ? { type: 'replicate', to: 'blue' }
    : undefined;
}

/** `--force` gives up the latest writes. It does not give up all the data. */
function forceRollback(observed: Observed<SwitchedRecord>): Action {
  const { blue, green, lastError } = observed;
  if (blue.view?.isWiped && green.presence === 'present' && !green.view?.isEmpty) {
    return refuse(
      `there is nothing to go back to: ${nameOf(observed, 'blue')} has lost its data. Keep ${nameOf(observed, 'green')} with upgrade commit`,
    );
  }
  const begin = beginSwitchover(observed, true);
  return begin.type === 'record' && green.view && !lastError
    ? { type: 'copyConfiguration', to: 'blue', next: begin.record }
    : begin;
}

function rollBack(observed: Observed<SwitchedRecord>): Action {
  const { blue, green, desired, stalledFor, limits } = observed;
  const isStuck = blue.view?.stream !== 'close' && stalledFor > Math.min(limits.grace, 15_000);
  const why = blue.view?.streamError ? `: ${blue.view.streamError}` : '';
  const blocker =
    (isStuck ? rollbackBlocker(observed) : permanentRollbackBlocker(observed)) ??
    (isStuck ? `${nameOf(observed, 'blue')} does not catch up with ${nameOf(observed, 'green')}${why}` : undefined);
  if (!blue.view) return refuse(`there is nothing to go back to: ${blocker}`);
  if (blocker && !desired.force) return refuse(`a rollback would lose writes: ${blocker}`);
  // A green that leans on blue takes a while to answer again once blue is back, and it may have the only copy.
  if (blocker && blue.view.refill && !green.view && isReady(green) && !isOverdue(observed))
    return awaitView(observed, 'green');
  if (blocker && !mayRefill(observed)) return forceRollback(observed);
  if (lastingError(observed))
    return desired.force ? forceRollback(observed) : refuse(`the rollback cannot begin: ${observed.lastError}`);
  if (blocker && blue.view.refill === 'possible')
    return { type: 'refill', to: 'blue', next: { ...observed.record, rehearsedAt: undefined } };
  if (blue.view.backlog) return backfill('blue', blue.view.backlog);
  return blue.view.stream === 'close'
    ? beginSwitchover(observed)
    : wait(`waiting for ${nameOf(observed, 'blue')} to catch up`);
}

/** For an engine that copies after the switch. Until that is done, green serves only with blue's help. */
function completeGreen(observed: Observed<SwitchedRecord>): Action | undefined {
  const { blue, green, lastError, desired, isDeleted } = observed;
  if (!green.view?.backlog) return undefined;
  // A commit that stayed in the spec would delete blue by surprise, once the copy had been mended.
  const stop = (why: string) => (desired.state === 'Committed' && !isDeleted ? refuse(why) : halt(observed, why));
  const lacking = `${nameOf(observed, 'green')} has not got all the data from ${nameOf(observed, 'blue')}`;
  if (blue.presence !== 'present') return stop(`${lacking}, which was deleted`);
  const trouble = blue.view ? lastError : blue.viewError;
  if (trouble && isOverdue(observed)) return stop(`${lacking}: ${trouble}`);
  return blue.view ? backfill('green', green.view.backlog) : awaitView(observed, 'blue');
}

/** The Upgrade is deleted, and green serves on. */
function afterDeletion(observed: Observed<SwitchedRecord>): Action {
  const { green } = observed;
  const needsCleanup =
    observed.record.needsCleanup && green.presence === 'present' && !observed.record.done.includes('cleanUp');
  if (!needsCleanup || green.view?.cleanupBlocker || lastingError(observed)) return { type: 'removeFinalizer' };
  return green.view ? cleanUp(observed, 'green') : awaitView(observed, 'green');
}

export function switched(observed: Observed<SwitchedRecord>): Action {
  const { desired, isDeleted, green } = observed;
  const { isRenaming } = observed.record;
  const route = green.presence === 'present' ? keepRouted(observed, 'green') : undefined;
  if (route) return route;
  const following = keepBlueFollowing(observed);
  // Blue's link matters only for a rollback, so its troubles must not stand in the way of anything else.
  const isOptional = following?.type === 'replicate' || following?.type === 'provision';
  if (following && !(isOptional && observed.lastError)) return following;

  const goingBack = desired.state === 'RolledBack' && !isRenaming && !isDeleted ? rollBack(observed) : undefined;
  const isRefused = goingBack?.type === 'wait' && goingBack.refusal !== undefined;
  const completing = completeGreen(observed);
  const pending = isRefused && completing?.type === 'backfill' ? completing : (goingBack ?? completing);
  if (pending) return pending;
  if (isRenaming || desired.state === 'Committed') {
    const blocker = commitBlocker(observed);
    const commit = observed.record.commit ?? { keepName: desired.keepName, deleteVolumes: desired.deleteVolumes };
    if (!blocker) return save({ ...observed.record, stage: 'Committing', commit });
    if (!isDeleted) return isRenaming ? wait(blocker) : refuse(blocker);
  }
  if (isDeleted) return afterDeletion(observed);
  if (green.view?.acceptsWrites) return idle(`${nameOf(observed, 'green')} serves`);
  const trouble = `${nameOf(observed, 'green')} takes no writes: ${green.viewError ?? 'it has been made a replica'}`;
  const isLasting = green.health === 'failed' || isOverdue(observed);
  return green.view || isLasting || green.presence !== 'present' ? degraded(trouble) : wait(trouble);
}
