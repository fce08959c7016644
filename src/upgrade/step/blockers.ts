// After the switch: what stands in the way of a rollback, and of a commit.

import type { SwitchedRecord } from '../resource/record.js';
import { isReady, nameOf } from './actions.js';
import type { Observed } from './types.js';

/** After so many switches that were called off, a forced rollback stops trying to keep every write. */
const MOST_REFILLS = 3;

type Sides = Pick<Observed<SwitchedRecord>, 'record' | 'blue' | 'green'>;

export function greenRestarted({ green, record }: Sides): boolean {
  return green.view !== undefined && green.view.runId !== record.promotedRunId;
}

/** Why blue lacks writes that it will never get. */
export function lossOf(sides: Sides): string | undefined {
  const [blue, green] = [nameOf(sides, 'blue'), nameOf(sides, 'green')];
  if (sides.record.loss) return sides.record.loss;
  if (greenRestarted(sides))
    return `${green} has restarted since the switch, and ${blue} has none of the writes made after that`;
  const dropped = sides.blue.view?.dropped;
  return dropped && `${blue} ${dropped}`;
}

/** Whether a forced rollback can give blue what it lacks. A green that has restarted may lack data that no one removed. */
export function mayRefill(sides: Sides): boolean {
  const { blue, green, record } = sides;
  const isGreenSound = green.view !== undefined && !greenRestarted(sides);
  return blue.view?.refill !== undefined && isGreenSound && (record.attempts ?? 0) < MOST_REFILLS;
}

function streamProblem(sides: Sides): string | undefined {
  const problem = sides.blue.view?.streamProblem;
  return problem && `${nameOf(sides, 'blue')} ${problem}`;
}

/** After the switch: which writes a rollback would lose, or why that cannot be known. */
export function rollbackBlocker(sides: Sides): string | undefined {
  return permanentRollbackBlocker(sides) ?? streamProblem(sides);
}

/** What a rollback does not wait for. */
export function permanentRollbackBlocker(sides: Sides): string | undefined {
  const { blue, green } = sides;
  const loss = lossOf(sides);
  if (loss) return loss;
  if (!blue.view) return `${nameOf(sides, 'blue')} does not answer: ${blue.viewError}`;
  if (!green.view)
    return `${nameOf(sides, 'green')} does not answer, so ${nameOf(sides, 'blue')} may lack its last writes: ${green.viewError}`;
  if (blue.view.canFollow || blue.view.stream === 'close' || blue.view.stream === 'behind') return undefined;
  if (blue.view.isWiped)
    return `${nameOf(sides, 'blue')} has lost its data, and cannot load that of ${nameOf(sides, 'green')}`;
  return `${nameOf(sides, 'blue')} no longer follows ${nameOf(sides, 'green')} and cannot load its data, so it lacks the writes made since its link broke`;
}

/** Why blue must not be deleted as things are. */
export function commitBlocker(observed: Sides & Pick<Observed, 'desired'>): string | undefined {
  const { desired, blue, green } = observed;
  const { managedBy, isRenaming } = observed.record;
  if (desired.keepName && !desired.deleteVolumes)
    return "keeping the name reuses blue's volume claims, so it needs --delete-volumes";
  if (desired.keepName && !isRenaming && green.sharedStorage)
    return `keeping the name takes a copy of ${nameOf(observed, 'green')}, and both would write to its ${green.sharedStorage}`;
  if (managedBy && !desired.keepName && !isRenaming)
    return `${managedBy} manages the StatefulSet and would bring blue back; commit with --keep-name --delete-volumes`;
  const lacking = desired.keepName ? blue.missingFollower : green.missingFollower;
  if (lacking && !isRenaming)
    return `statefulset/${lacking} was deleted, so ${desired.keepName ? 'it cannot be made again under its name; roll back, or commit without --keep-name' : 'its readers would have no server; roll back, or commit with --keep-name'}`;
  if (!green.view?.acceptsWrites || !isReady(green)) {
    return `${nameOf(observed, 'green')} is not serving (${green.viewError ?? green.summary}), so blue is not removed`;
  }
  if (green.view.cleanupBlocker)
    return `${nameOf(observed, 'green')} cannot do without blue yet: ${green.view.cleanupBlocker}`;
  const isOnlyCopy = green.view.isEmpty && blue.view?.isEmpty === false && greenRestarted(observed);
  return isOnlyCopy
    ? `${nameOf(observed, 'green')} came back empty from a restart, and blue has the only copy of the data`
    : undefined;
}
