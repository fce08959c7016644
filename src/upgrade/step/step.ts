import type { Colour, UpgradeRecord } from '../resource/record.js';
import { isPreparing, switchoverIn } from '../resource/record.js';
import type { Phase } from '../resource/schema.js';
import { isFinal } from '../resource/upgrade.js';
import { idle } from './actions.js';
import { committing, rollingBack } from './finish.js';
import { checking, prepared, provisioning, replicating } from './prepare.js';
import { switched } from './switched.js';
import { switchingOver } from './switchover.js';
import type { Action, EffectResult, Observed } from './types.js';

const SERVING: Partial<Record<Phase, Colour>> = {
  Replicating: 'blue',
  Prepared: 'blue',
  RollingBack: 'blue',
  Switched: 'green',
  Committing: 'green',
};

function inStage(observed: Observed): Action {
  const { record } = observed;
  const serving = switchoverIn(record) ? undefined : SERVING[record.stage];
  // A former holder of the Lease may have got one more command through.
  if (serving && observed[serving].view?.isSealed) return { type: 'open', side: serving };
  switch (record.stage) {
    case 'Checking':
      return checking({ ...observed, record });
    case 'Provisioning':
      return provisioning({ ...observed, record });
    case 'Replicating':
      return replicating({ ...observed, record });
    case 'Prepared':
      return prepared({ ...observed, record });
    case 'Switching':
      return switchingOver({ ...observed, record });
    case 'Switched':
      return switched({ ...observed, record });
    case 'Committing':
      return committing({ ...observed, record });
    case 'RollingBack':
      return record.switchover ? switchingOver({ ...observed, record }) : rollingBack({ ...observed, record });
    case 'Refused':
      return idle(record.errors.join('\n'));
    case 'Committed':
      return idle(`statefulset/${record.green.name} serves, and the upgrade is committed`);
    case 'RolledBack':
      return idle(
        record.isRenaming
          ? `statefulset/${record.blue.name} serves, since statefulset/${record.green.name} could not take over again`
          : 'the upgrade is rolled back',
      );
  }
}

/**
 * The operator always keeps an open Upgrade from going before it is cleaned up. The command does so only where the engine
 * needs that, or while a side is being fenced or removed: at other times one side serves with all the data, and
 * `kubectl delete` should not have to wait.
 */
function needsFinalizer({ record, isOperator, blue, green }: Observed): boolean {
  const { stage, isRenaming, needsCleanup } = record;
  if (isFinal(stage)) return false;
  const isRemoving =
    (stage === 'Committing' && green.presence === 'present') ||
    (stage === 'RollingBack' && blue.presence === 'present');
  return isOperator || needsCleanup === true || isRenaming === true || switchoverIn(record) !== undefined || isRemoving;
}

/** For green, and for an object that another tool has replaced. It comes last, and is left out where it fails. */
function shouldAnnotate({ lacksLockAnnotations, lastError, isDeleted, record }: Observed): boolean {
  return lacksLockAnnotations && (isPreparing(record) || record.stage === 'Switched') && !isDeleted && !lastError;
}

/** Every decision of an upgrade: what is observed in, the one thing to do next out. */
export function step(observed: Observed): Action {
  const { hasFinalizer, isDeleted, blue, green } = observed;
  const isAllGone = blue.presence === 'absent' && green.presence === 'absent';
  if (isDeleted && isAllGone && hasFinalizer) return { type: 'removeFinalizer' };
  if (needsFinalizer(observed) && !hasFinalizer && !isDeleted) return { type: 'addFinalizer' };
  const action = inStage(observed);
  if (action.type === 'wait' && shouldAnnotate(observed)) return { type: 'annotateLock' };
  const isIdle = action.type === 'wait' && action.isIdle;
  if (isIdle && hasFinalizer && !needsFinalizer(observed)) return { type: 'removeFinalizer' };
  return action.type === 'removeFinalizer' && !hasFinalizer ? idle('the Upgrade is being deleted') : action;
}

/** The record with what an effect has found. Errors can stop an upgrade before the switch, but never the way back. */
export function withResult(record: UpgradeRecord, { plan, errors, notes, rehearsedAt }: EffectResult): UpgradeRecord {
  if (record.stage === 'Checking')
    return plan
      ? { stage: 'Provisioning', ...plan, done: [], errors: [] }
      : { ...record, errors: errors ?? record.errors };
  if (!record.notes) return record;
  const found = { notes: { ...record.notes, ...notes }, ...(rehearsedAt !== undefined && { rehearsedAt }) };
  return isPreparing(record) ? { ...record, ...found, errors: errors ?? record.errors } : { ...record, ...found };
}
