import { beginHandover } from './switchover.js';
import {
  awaitView,
  backfill,
  halt,
  isDone,
  isOverdue,
  isReady,
  keepRouted,
  lastingError,
  nameOf,
  record,
  refuse,
  rest,
  tidy,
  wait,
} from './actions.js';
import type { Action, Observed } from './types.js';

type Sides = Pick<Observed, 'record' | 'blue' | 'green'>;

function greenRestarted({ green, record }: Sides): boolean {
  return green.view !== undefined && green.view.runId !== record.promotedIncarnation;
}

/** Why blue lacks writes that it will never get. */
function lossOf(sides: Sides): string | undefined {
  const [blue, green] = [nameOf(sides, 'blue'), nameOf(sides, 'green')];
  if (sides.record.loss) return sides.record.loss;
  if (greenRestarted(sides))
    return `${green} has restarted since the switch, and ${blue} has none of the writes made after that`;
  const dropped = sides.blue.view?.dropped;
  return dropped && `${blue} ${dropped}`;
}

function streamProblem(sides: Sides): string | undefined {
  const problem = sides.blue.view?.streamProblem;
  return problem && `${nameOf(sides, 'blue')} ${problem}`;
}

/** After the switch: which writes a rollback would lose, or why that cannot be known. */
export function rollbackObstacle(sides: Sides): string | undefined {
  return lastingObstacle(sides) ?? streamProblem(sides);
}

/** What a rollback does not wait for. */
export function lastingObstacle(sides: Sides): string | undefined {
  const { blue, green } = sides;
  const loss = lossOf(sides);
  if (loss) return loss;
  if (!blue.view) return `${nameOf(sides, 'blue')} does not answer: ${blue.unseen}`;
  if (!green.view)
    return `${nameOf(sides, 'green')} does not answer, so ${nameOf(sides, 'blue')} may lack its last writes: ${green.unseen}`;
  if (blue.view.canFollow || blue.view.stream === 'close' || blue.view.stream === 'behind') return undefined;
  if (blue.view.isWiped)
    return `${nameOf(sides, 'blue')} has lost its data, and cannot load that of ${nameOf(sides, 'green')}`;
  return `${nameOf(sides, 'blue')} no longer follows ${nameOf(sides, 'green')} and cannot load its data, so it lacks the writes made since its link broke`;
}

export function commitObstacle(observed: Sides & Pick<Observed, 'wish'>): string | undefined {
  const { wish, blue, green } = observed;
  const { managedBy, isSecond } = observed.record;
  if (wish.keepName && !wish.deleteVolumes)
    return "keeping the name reuses blue's volume claims, so it needs --delete-volumes";
  if (wish.keepName && !isSecond && green.sharedStorage)
    return `keeping the name takes a copy of ${nameOf(observed, 'green')}, and both would write to its ${green.sharedStorage}`;
  if (managedBy && !wish.keepName && !isSecond)
    return `${managedBy} manages the StatefulSet and would bring blue back; commit with --keep-name --delete-volumes`;
  if (!green.view?.acceptsWrites || !isReady(green)) {
    return `${nameOf(observed, 'green')} is not serving (${green.unseen ?? green.summary}), so blue is not removed`;
  }
  if (green.view.cleanupBlocker)
    return `${nameOf(observed, 'green')} cannot do without blue yet: ${green.view.cleanupBlocker}`;
  const isOnlyCopy = green.view.isEmpty && blue.view?.isEmpty === false && greenRestarted(observed);
  return isOnlyCopy
    ? `${nameOf(observed, 'green')} came back empty from a restart, and blue has the only copy of the data`
    : undefined;
}

/** Keeps blue sealed, and behind green for as long as that is safe. */
function tendBlue(observed: Observed): Action | undefined {
  const { blue, green } = observed;
  const loss = lossOf(observed);
  if (blue.view?.acceptsWrites)
    return { type: 'seal', side: 'blue', warning: `${nameOf(observed, 'blue')} restarted, and was sealed again` };
  // A full copy would replace blue's data with what a restarted green has left, or with a format that it cannot read.
  const isAtRisk = greenRestarted(observed) || (green.view && blue.view?.stream === 'copying' && !blue.view.canFollow);
  if (isAtRisk && blue.view?.isAttached) return { type: 'seal', side: 'blue' };
  if (loss)
    return observed.record.loss ? undefined : record(observed, { loss }, `a rollback would now lose writes: ${loss}`);
  if (!observed.hasLinks && blue.presence === 'present' && green.presence === 'present') return { type: 'provision' };
  const isDetached = blue.view?.stream === 'none' || blue.view?.needsReplicate;
  return isDetached && green.view?.acceptsWrites && blue.view?.canFollow
    ? { type: 'replicate', to: 'blue' }
    : undefined;
}

/** `--force` gives up the latest writes. It does not give up all the data. */
function forceRollback(observed: Observed): Action {
  const { blue, green, lastError } = observed;
  if (blue.view?.isWiped && green.presence === 'present' && !green.view?.isEmpty) {
    return refuse(
      `there is nothing to go back to: ${nameOf(observed, 'blue')} has lost its data. Keep ${nameOf(observed, 'green')} with upgrade commit`,
    );
  }
  const begin = beginHandover(observed, 'blue', true);
  return begin.type === 'record' && green.view && !lastError
    ? { type: 'copyConfiguration', to: 'blue', next: begin.record }
    : begin;
}

function rollBack(observed: Observed): Action {
  const { blue, wish, stalledFor, limits } = observed;
  const isStuck = blue.view?.stream !== 'close' && stalledFor > Math.min(limits.grace, 15_000);
  const why = blue.view?.streamError ? `: ${blue.view.streamError}` : '';
  const obstacle =
    (isStuck ? rollbackObstacle(observed) : lastingObstacle(observed)) ??
    (isStuck ? `${nameOf(observed, 'blue')} does not catch up with ${nameOf(observed, 'green')}${why}` : undefined);
  if (!blue.view) return refuse(`there is nothing to go back to: ${obstacle}`);
  if (obstacle) return wish.force ? forceRollback(observed) : refuse(`a rollback would lose writes: ${obstacle}`);
  if (lastingError(observed))
    return wish.force ? forceRollback(observed) : refuse(`the rollback cannot begin: ${observed.lastError}`);
  if (blue.view.backlog) return backfill('blue', blue.view.backlog);
  return blue.view.stream === 'close'
    ? beginHandover(observed, 'blue')
    : wait(`waiting for ${nameOf(observed, 'blue')} to catch up`);
}

/** For an engine that copies after the switch. Until that is done, green serves only with blue's help. */
function completeGreen(observed: Observed): Action | undefined {
  const { blue, green, lastError } = observed;
  if (!green.view?.backlog) return undefined;
  const lacking = `${nameOf(observed, 'green')} has not got all the data from ${nameOf(observed, 'blue')}`;
  if (blue.presence !== 'present') return halt(observed, `${lacking}, which was deleted`);
  const trouble = blue.view ? lastError : blue.unseen;
  if (trouble && isOverdue(observed)) return halt(observed, `${lacking}: ${trouble}`);
  return blue.view ? backfill('green', green.view.backlog) : awaitView(observed, 'blue');
}

/** The Upgrade is deleted, and green serves on. */
function letGo(observed: Observed): Action {
  const { green } = observed;
  const isOwed = observed.record.needsTidy && green.presence === 'present' && !isDone(observed, 'tidy');
  if (!isOwed || green.view?.cleanupBlocker || lastingError(observed)) return { type: 'release' };
  return green.view ? tidy(observed, 'green') : awaitView(observed, 'green');
}

export function switched(observed: Observed): Action {
  const { wish, isDeleted, green } = observed;
  const { isSecond } = observed.record;
  const route = green.presence === 'present' ? keepRouted(observed, 'green') : undefined;
  if (route) return route;
  const upkeep = tendBlue(observed);
  // Blue's link matters only for a rollback, so its troubles must not stand in the way of anything else.
  const isOptional = upkeep?.type === 'replicate' || upkeep?.type === 'provision';
  if (upkeep && !(isOptional && observed.lastError)) return upkeep;

  const goingBack = wish.state === 'RolledBack' && !isSecond && !isDeleted ? rollBack(observed) : undefined;
  const isRefused = goingBack?.type === 'wait' && goingBack.refusal !== undefined;
  const pending = (isRefused ? undefined : goingBack) ?? completeGreen(observed) ?? goingBack;
  if (pending) return pending;
  if (isSecond || wish.state === 'Committed') {
    const obstacle = commitObstacle(observed);
    const commit = observed.record.commit ?? { keepName: wish.keepName, deleteVolumes: wish.deleteVolumes };
    if (!obstacle) return record(observed, { stage: 'Committing', commit });
    if (!isDeleted) return isSecond ? wait(obstacle) : refuse(obstacle);
  }
  if (isDeleted) return letGo(observed);
  if (green.view?.acceptsWrites) return rest(`${nameOf(observed, 'green')} serves`);
  const trouble = `${nameOf(observed, 'green')} takes no writes: ${green.unseen ?? 'it has been made a replica'}`;
  const isLasting = green.health === 'failed' || isOverdue(observed);
  return green.view || isLasting || green.presence !== 'present' ? rest(trouble, true) : wait(trouble);
}
