import type { CheckingRecord, PreparingRecord, UpgradeRecord } from '../resource/record.js';
import { BLUE_RUN_ID, lacksFollowers, makesFollowersLast } from '../resource/record.js';
import type { Failure } from '../resource/schema.js';
import {
  awaitView,
  backfill,
  createFollowers,
  degraded,
  idle,
  isOverdue,
  keepRouted,
  lastingError,
  nameOf,
  routeTo,
  save,
  wait,
  wantsRollback,
  withDone,
} from './actions.js';
import { beginSwitchover } from './switchover.js';
import type { Action, Observed } from './types.js';

// From Checking to Prepared. Blue serves throughout, so green can be given up at any point.

/** kube-proxy acts on a change at once only if it has had none for a second, and green's pods were one. */
const QUIET_BEFORE_SWITCH = 1200;
/** Each try stops the writes for up to `maxPause`. These span some six minutes. */
const MOST_SWITCHES = 10;

function checkFailed(message: string): Failure {
  return {
    code: 'CheckFailed',
    message,
    hint: 'Blue has served throughout. Remove the cause, and start the upgrade again.',
  };
}

function strayClaim(observed: Observed<PreparingRecord>): Failure {
  return checkFailed(`a volume claim with a name for ${nameOf(observed, 'green')} has appeared, and may hold old data`);
}

function overdue(message: string): Failure[] {
  const hint =
    "Look at green's log, and for a NetworkPolicy between the two sides. --grace and --progress-deadline set the limits.";
  return [{ code: 'ProgressDeadlineExceeded', message, hint }];
}

/** Goes back by itself, which is for a green that has not served. */
function giveUp({ record }: Observed<PreparingRecord>, failure: Failure[]): Action {
  return { type: 'record', record: { ...record, stage: 'RollingBack' }, failure };
}

export function checking(observed: Observed<CheckingRecord>): Action {
  const { errors } = observed.record;
  // The preflight makes blue's link Service, which would keep deploys out for good.
  const end = (next: UpgradeRecord): Action => ({ type: 'deleteLeftovers', staying: 'blue', next });
  if (wantsRollback(observed)) return end({ stage: 'RolledBack' });
  return errors.length > 0 ? end({ stage: 'Refused', errors }) : { type: 'preflight' };
}

/** What ends or interrupts any of the stages before the switch. */
function interruption(observed: Observed<PreparingRecord>): Action | undefined {
  const { green, blue } = observed;
  const { errors } = observed.record;
  if (wantsRollback(observed)) return save({ ...observed.record, stage: 'RollingBack' });
  if (blue.presence !== 'present')
    return degraded(`${nameOf(observed, 'blue')} was deleted, so green is kept as it is`);
  if (errors.length > 0) return giveUp(observed, errors.map(checkFailed));
  if (green.presence === 'foreign')
    return giveUp(observed, [checkFailed(`someone else has made a ${nameOf(observed, 'green')}`)]);
  const error = lastingError(observed);
  const stuck = error ? giveUp(observed, overdue(error)) : undefined;
  if (!observed.record.done.includes('provision'))
    return stuck ?? (observed.lacksLockAnnotations ? { type: 'annotateLock' } : routeTo(observed, 'blue'));
  if (green.presence !== 'present')
    return giveUp(observed, [{ ...checkFailed(`${nameOf(observed, 'green')} was deleted`), code: 'Deleted' }]);
  if (green.health === 'failed') return giveUp(observed, green.causes);
  return stuck ?? keepRouted(observed, 'blue');
}

/** Waits for both engines to answer. Only green can be at fault for not doing so. */
function awaitViews(observed: Observed<PreparingRecord>): Action {
  const { blue, green } = observed;
  if (!blue.view) return awaitView(observed, 'blue');
  if (green.health === 'starting') return wait(`waiting for ${nameOf(observed, 'green')}: ${green.summary}`);
  const message = `${nameOf(observed, 'green')} is ready, but ${green.viewError ?? observed.lastError}`;
  return isOverdue(observed) ? giveUp(observed, overdue(message)) : wait(message);
}

export function provisioning(observed: Observed<PreparingRecord>): Action {
  const { blue, green } = observed;
  const interrupted = interruption(observed);
  if (interrupted) return interrupted;

  if (!observed.record.done.includes('provision')) {
    if (observed.services.some(({ leadsTo }) => !leadsTo.blue))
      return wait(`waiting for a pod of ${nameOf(observed, 'blue')}`);
    if (green.presence === 'absent' && green.hasClaims) return giveUp(observed, [strayClaim(observed)]);
    return { type: 'provision', next: withDone(observed.record, 'provision') };
  }
  if (!blue.view || !green.view || green.health === 'starting') return awaitViews(observed);
  const notes = { ...observed.record.notes, [BLUE_RUN_ID]: blue.view.runId };
  if (!observed.record.done.includes('compare'))
    return { type: 'compare', next: withDone({ ...observed.record, notes }, 'compare') };
  return save({ ...observed.record, stage: 'Replicating' });
}

/** What is still to do or to wait for until green is close behind blue, if anything. */
function catchUp(observed: Observed<PreparingRecord>): Action | undefined {
  const { blue, green, stalledFor, limits, lastError } = observed;
  const [from, to] = [nameOf(observed, 'blue'), nameOf(observed, 'green')];
  if (!observed.hasLinks) return { type: 'provision' };
  if (!blue.view || !green.view) return awaitViews(observed);
  if (!blue.view.acceptsWrites) return wait(`waiting for ${from}, which takes no writes`);

  const { stream, replicas, awaits, backlog, streamError, needsReplicate } = green.view;
  const why = lastError ?? streamError ?? (awaits && `it waited in vain for ${awaits}`);
  const isUnlinked = stream === 'none' || stream === 'connecting' || replicas === 'detached';
  const limit = Math.min(isUnlinked ? limits.grace : Number.POSITIVE_INFINITY, limits.progressDeadline);
  if (stalledFor > limit && (stream !== 'close' || replicas !== 'inSync')) {
    return giveUp(
      observed,
      overdue(`${to} ${isUnlinked ? 'cannot follow' : 'does not catch up with'} ${from}${why ? `: ${why}` : ''}`),
    );
  }
  if (stream === 'none' || replicas === 'detached' || needsReplicate) return { type: 'replicate', to: 'green' };
  if (backlog) return backfill('green', backlog);
  if (awaits) return wait(`waiting for ${awaits}${streamError ? `; the last try failed: ${streamError}` : ''}`);
  if (stream !== 'close') {
    const doing = stream === 'connecting' ? `connecting ${to} to ${from}` : `copying from ${from} to ${to}`;
    return wait(streamError ? `${doing}; the last try failed: ${streamError}` : doing);
  }
  if (lacksFollowers(observed.record) && !makesFollowersLast(observed.record))
    return green.hasStrayClaims ? giveUp(observed, [strayClaim(observed)]) : createFollowers(observed);
  if (replicas !== 'inSync') return wait(`waiting for the replicas of ${to}`);
  return green.health === 'complete' ? undefined : wait(`waiting for ${to}: ${green.summary}`);
}

export function replicating(observed: Observed<PreparingRecord>): Action {
  const pending = interruption(observed) ?? catchUp(observed);
  if (pending) return pending;
  const { rehearsedAt, notBefore = 0 } = observed.record;
  if (rehearsedAt === undefined) return { type: 'rehearse', to: 'green' };
  return save({
    ...observed.record,
    stage: 'Prepared',
    rehearsedAt: undefined,
    notBefore: Math.max(notBefore, observed.now + QUIET_BEFORE_SWITCH),
  });
}

export function prepared(observed: Observed<PreparingRecord>): Action {
  const interrupted = interruption(observed);
  if (interrupted) return interrupted;
  if (catchUp(observed)) return save({ ...observed.record, stage: 'Replicating', rehearsedAt: undefined });
  if (observed.desired.state === 'Prepared')
    return idle(`${nameOf(observed, 'green')} follows ${nameOf(observed, 'blue')}, which still serves`);
  if ((observed.record.attempts ?? 0) >= MOST_SWITCHES)
    return giveUp(observed, [
      checkFailed(
        `the switch was called off ${MOST_SWITCHES} times; the warnings say why, and --max-pause allows more time`,
      ),
    ]);
  return beginSwitchover(observed);
}
