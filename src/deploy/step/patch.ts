import { nameOf } from '../../kube/identity.js';
import type { Address } from '../../kube/resources.js';
import type { StageOf } from '../plan/types.js';
import { finishStage, isPending, refusalsOf, withProblems, withSent } from './progress.js';
import { latestOf, toReadUnknown } from './reads.js';
import { stopForError } from './stop.js';
import type { Decision, Problem, State, Write } from './types.js';

export function nextInPatch({ patches }: StageOf<'patch'>, state: State): Decision {
  const { progress } = state;
  const pending = patches.filter(({ address }) => isPending(progress, address));
  const read = toReadUnknown(
    state,
    pending.map(({ address }) => address),
  );
  if (read) return { progress, action: read };
  const writes = pending.flatMap(({ address, edit }): Write[] => {
    const live = latestOf(state, address);
    const patch = live && edit(live);
    return patch ? [{ type: 'patch', address, live, patch }] : [];
  });
  if (writes.length > 0)
    return {
      progress: withSent(
        progress,
        pending.flatMap(({ entry }) => entry ?? []),
      ),
      action: { type: 'write', writes },
    };
  const refusals = refusalsOf(progress);
  if (refusals[0] && !progress.restore) return stopForError(state, refusals[0].error);
  return { progress: finishStage(withProblems(progress, refusals.map(notRestored))) };
}

export function notRestored({ address, error }: { address: Address; error: Error }): Problem & { address: Address } {
  return { address, message: `${nameOf(address)} could not be restored: ${error.message}`, isPending: true };
}
