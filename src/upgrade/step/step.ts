import { isFinal } from '../resource/upgrade.js';
import type { Phase } from '../resource/schema.js';
import { committing, rollingBack } from './finish.js';
import { handOver } from './switchover.js';
import { rest } from './actions.js';
import { checking, prepared, provisioning, replicating } from './prepare.js';
import { switched } from './switched.js';
import type { Action, Colour, Observed } from './types.js';

const SERVING: Partial<Record<Phase, Colour>> = {
  Replicating: 'blue',
  Prepared: 'blue',
  RollingBack: 'blue',
  Switched: 'green',
  Committing: 'green',
};

function inStage(observed: Observed): Action {
  const { stage, handover, obstacles = [], isSecond, blue, green } = observed.record;
  if (handover) return handOver(observed, handover);
  const serving = SERVING[stage];
  // A former holder of the Lease may have got one more command through.
  if (serving && observed[serving].view?.isSealed) return { type: 'open', side: serving };
  switch (stage) {
    case 'Checking':
      return checking(observed);
    case 'Provisioning':
      return provisioning(observed);
    case 'Replicating':
    case 'Switching':
      return replicating(observed);
    case 'Prepared':
      return prepared(observed);
    case 'Switched':
      return switched(observed);
    case 'Committing':
      return committing(observed);
    case 'RollingBack':
      return rollingBack(observed);
    case 'Refused':
      return rest(obstacles.join('\n'));
    case 'Committed':
      return rest(`statefulset/${green?.name} serves, and the upgrade is committed`);
    case 'RolledBack':
      return rest(
        isSecond
          ? `statefulset/${blue?.name} serves, since statefulset/${green?.name} could not take over again`
          : 'the upgrade is rolled back',
      );
  }
}

/**
 * The operator always keeps an open Upgrade from being deleted untidily. The command does so only where the engine
 * needs that, or while a side is being fenced or removed: at other times one side serves with all the data, and `kubectl delete` should not have to wait.
 */
function needsFinalizer({
  record: { stage, isSecond, handover, needsTidy },
  isTended,
  blue,
  green,
}: Observed): boolean {
  if (isFinal(stage)) return false;
  const isRemoving =
    (stage === 'Committing' && green.presence === 'present') ||
    (stage === 'RollingBack' && blue.presence === 'present');
  return isTended || needsTidy === true || isSecond === true || handover !== undefined || isRemoving;
}

/** For green, and for an object that another tool has replaced. It comes last, and is left out where it fails. */
function shouldMark({ lacksMarks, lastError, isDeleted, record: { stage, handover } }: Observed): boolean {
  const isOpen = ['Provisioning', 'Replicating', 'Prepared', 'Switched'].includes(stage);
  return lacksMarks && isOpen && !handover && !isDeleted && !lastError;
}

/** Every decision of an upgrade: what is observed in, the one thing to do next out. */
export function step(observed: Observed): Action {
  const { hasFinalizer, isDeleted, blue, green } = observed;
  const isAllGone = blue.presence === 'absent' && green.presence === 'absent';
  if (isDeleted && isAllGone && hasFinalizer) return { type: 'release' };
  if (needsFinalizer(observed) && !hasFinalizer && !isDeleted) return { type: 'hold' };
  const action = inStage(observed);
  if (action.type === 'wait' && shouldMark(observed)) return { type: 'mark' };
  const isIdle = action.type === 'wait' && action.isAtRest;
  if (isIdle && hasFinalizer && !needsFinalizer(observed)) return { type: 'release' };
  return action.type === 'release' && !hasFinalizer ? rest('the Upgrade is being deleted') : action;
}
