import type { Failure, Phase } from '../resource/schema.js';
import { beginHandover } from './switchover.js';
import {
  awaitView,
  backfill,
  giveUp,
  isDone,
  isOverdue,
  keepRouted,
  lastingError,
  nameOf,
  record,
  rehearse,
  rest,
  routeTo,
  wait,
  wantsBack,
  withDeed,
} from './actions.js';
import type { Action, Observed } from './types.js';

// From Checking to Prepared. Blue serves throughout, so green can be given up at any point.

/** kube-proxy acts on a change at once only if it has had none for a second, and green's pods were one. */
const QUIET_BEFORE_SWITCH = 1200;
/** Each try stops the writes for up to a second. These span some six minutes. */
const MOST_SWITCHES = 10;

function obstacle(message: string): Failure {
  return {
    code: 'CheckFailed',
    message,
    hint: 'Blue has served throughout. Remove the cause, and start the upgrade again.',
  };
}

function overdue(message: string): Failure[] {
  const hint =
    "Look at green's log, and for a NetworkPolicy between the two sides. --grace and --progress-deadline set the limits.";
  return [{ code: 'ProgressDeadlineExceeded', message, hint }];
}

export function checking(observed: Observed): Action {
  // The preflight makes blue's link Service, which would keep deploys out for good.
  const end = (stage: Phase): Action => ({ type: 'sweep', staying: 'blue', next: { ...observed.record, stage } });
  if (wantsBack(observed)) return end('RolledBack');
  if (!isDone(observed, 'preflight')) return { type: 'preflight', next: withDeed(observed, 'preflight') };
  return observed.record.obstacles?.length ? end('Refused') : record(observed, { stage: 'Provisioning' });
}

/** What ends or interrupts any of the stages before the switch. */
function interruption(observed: Observed): Action | undefined {
  const { green, blue } = observed;
  const { obstacles = [] } = observed.record;
  if (wantsBack(observed)) return record(observed, { stage: 'RollingBack' });
  if (blue.presence !== 'present')
    return rest(`${nameOf(observed, 'blue')} was deleted, so green is kept as it is`, true);
  if (obstacles.length > 0) return giveUp(observed, obstacles.map(obstacle));
  if (green.presence === 'foreign')
    return giveUp(observed, [obstacle(`someone else has made a ${nameOf(observed, 'green')}`)]);
  const error = lastingError(observed);
  const stuck = error ? giveUp(observed, overdue(error)) : undefined;
  if (!isDone(observed, 'provision'))
    return stuck ?? (observed.lacksMarks ? { type: 'mark' } : routeTo(observed, 'blue'));
  if (green.presence !== 'present')
    return giveUp(observed, [{ ...obstacle(`${nameOf(observed, 'green')} was deleted`), code: 'Deleted' }]);
  if (green.health === 'failed') return giveUp(observed, green.causes);
  return stuck ?? keepRouted(observed, 'blue');
}

/** Waits for both engines to answer. Only green can be at fault for not doing so. */
function awaitViews(observed: Observed): Action {
  const { blue, green } = observed;
  if (!blue.view) return awaitView(observed, 'blue');
  if (green.health === 'starting') return wait(`waiting for ${nameOf(observed, 'green')}: ${green.summary}`);
  const message = `${nameOf(observed, 'green')} is ready, but ${green.unseen ?? observed.lastError}`;
  return isOverdue(observed) ? giveUp(observed, overdue(message)) : wait(message);
}

export function provisioning(observed: Observed): Action {
  const { blue, green } = observed;
  const interrupted = interruption(observed);
  if (interrupted) return interrupted;

  if (!isDone(observed, 'provision')) {
    if (observed.services.some(({ leadsTo }) => !leadsTo.blue))
      return wait(`waiting for a pod of ${nameOf(observed, 'blue')}`);
    if (green.presence === 'absent' && green.hasClaims) {
      return giveUp(observed, [
        obstacle(`a volume claim with a name for ${nameOf(observed, 'green')} has appeared, and may hold old data`),
      ]);
    }
    return { type: 'provision', next: withDeed(observed, 'provision') };
  }
  if (!blue.view || !green.view || green.health === 'starting') return awaitViews(observed);
  if (!isDone(observed, 'compare')) return { type: 'compare', next: withDeed(observed, 'compare') };
  return record(observed, { stage: 'Replicating' });
}

/** What is still to do or to wait for until green is close behind blue, if anything. */
function catchUp(observed: Observed): Action | undefined {
  const { blue, green, stalledFor, limits, lastError } = observed;
  const [from, to] = [nameOf(observed, 'blue'), nameOf(observed, 'green')];
  if (!observed.hasLinks) return { type: 'provision' };
  if (!blue.view || !green.view) return awaitViews(observed);
  if (!blue.view.acceptsWrites) return wait(`waiting for ${from}, which takes no writes`);

  const { stream, members, awaits, backlog, streamError, needsReplicate } = green.view;
  const why = lastError ?? streamError ?? (awaits && `it waited in vain for ${awaits}`);
  const isUnlinked = stream === 'none' || stream === 'connecting' || members === 'astray';
  const limit = Math.min(isUnlinked ? limits.grace : Number.POSITIVE_INFINITY, limits.progressDeadline);
  if (stalledFor > limit && (stream !== 'close' || members !== 'together')) {
    return giveUp(
      observed,
      overdue(`${to} ${isUnlinked ? 'cannot follow' : 'does not catch up with'} ${from}${why ? `: ${why}` : ''}`),
    );
  }
  if (stream === 'none' || members === 'astray' || needsReplicate) return { type: 'replicate', to: 'green' };
  if (backlog) return backfill('green', backlog);
  if (awaits) return wait(`waiting for ${awaits}`);
  if (stream !== 'close') {
    const doing = stream === 'connecting' ? `connecting ${to} to ${from}` : `copying from ${from} to ${to}`;
    return wait(streamError ? `${doing}; the last try failed: ${streamError}` : doing);
  }
  if (members !== 'together') return wait(`waiting for the replicas of ${to}`);
  return green.health === 'complete' ? undefined : wait(`waiting for ${to}: ${green.summary}`);
}

export function replicating(observed: Observed): Action {
  const pending = interruption(observed) ?? catchUp(observed);
  if (pending) return pending;
  const { rehearsedAt, notBefore = 0 } = observed.record;
  if (rehearsedAt === undefined) return rehearse(observed, 'green');
  return record(observed, {
    stage: 'Prepared',
    rehearsedAt: undefined,
    notBefore: Math.max(notBefore, observed.now + QUIET_BEFORE_SWITCH),
  });
}

export function prepared(observed: Observed): Action {
  const interrupted = interruption(observed);
  if (interrupted) return interrupted;
  if (catchUp(observed)) return record(observed, { stage: 'Replicating', rehearsedAt: undefined });
  if (observed.wish.state === 'Prepared')
    return rest(`${nameOf(observed, 'green')} follows ${nameOf(observed, 'blue')}, which still serves`);
  if ((observed.record.attempts ?? 0) >= MOST_SWITCHES)
    return giveUp(observed, [obstacle(`the switch was called off ${MOST_SWITCHES} times`)]);
  return beginHandover(observed, 'green');
}
