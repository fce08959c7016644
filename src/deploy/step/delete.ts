import type { Pod } from 'kubernetes-types/core/v1.js';
import { keyOf, nameOf, sameAddress } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Address } from '../../kube/resources.js';
import { snapshotOf } from '../../release/content.js';
import type { JournalEntry } from '../../release/journal/format.js';
import { belongsTo, otherReleasesOf } from '../../release/ownership.js';
import { isConfiguration, reads } from '../../rollout/pod-spec.js';
import { changeEvent, warning } from '../../rollout/run.js';
import { holdsData } from '../plan/claims.js';
import { configConsumersByKey, configConsumersOf, podCollections } from '../plan/config-consumers.js';
import { diffOfDeletion } from '../plan/describe.js';
import { jobResult } from '../plan/jobs.js';
import type { LiveObject, StageOf } from '../plan/types.js';
import { collectionsForRetention, retentionOf } from '../restore/retention.js';
import type { Reversal } from '../restore/reversal.js';
import { conflictProblem, planReversal } from '../restore/reversal.js';
import { notRestored } from './patch.js';
import { finishStage, isPending, refusalsOf, withProblems, withRestore, withSent, withStored } from './progress.js';
import { listed, toList, toRead } from './reads.js';
import { stopForError } from './stop.js';
import type { Decision, Progress, State, Write } from './types.js';

type DeleteStage = StageOf<'delete'>;

/** Whether the live object is the one that this stage is to delete. */
function reversalOf({ purpose }: DeleteStage, { plan, progress }: State, { address, live }: LiveObject): Reversal {
  if (
    purpose === 'hook' &&
    (live.metadata.deletionTimestamp || holdsData(live) || otherReleasesOf(live, plan.release).length > 0)
  )
    return { type: 'nothing' };
  if (purpose === 'prune' || purpose === 'hook') return { type: belongsTo(live, plan.release) ? 'delete' : 'nothing' };
  if (purpose === 'restore') return planReversal(progress.restore?.histories.get(keyOf(address))?.entries ?? [], live);
  return planReversal(progress.stored.entries.filter((entry) => sameAddress(entry.address, address)).slice(-1), live);
}

/** All that the release has or had. */
function ownObjects({ plan, progress: { restore } }: State): Unstructured[] {
  if (restore)
    return restore.intended.flatMap(({ before, after }) => [before, after]).filter((object) => object !== null);
  return [...plan.objects.map(({ file }) => file.object), ...plan.dropped.map(({ live }) => live)];
}

function pruneEntries({ plan, seen }: State, doomed: readonly LiveObject[]): JournalEntry[] {
  const pods = listed(seen, podCollections(doomed.map(({ address }) => address)));
  const readers = configConsumersByKey(pods instanceof Error ? [] : (pods as Pod[]));
  return doomed.map(({ address, live }) => ({
    ...{ address, before: snapshotOf(live), after: null, fieldManager: plan.options.fieldManager, confirmed: false },
    succeeded: jobResult(live) === 'Complete' || undefined,
    readers: isConfiguration(address) ? configConsumersOf(readers.get(keyOf(address))) : undefined,
  }));
}

function afterPrune({ addresses }: DeleteStage, { plan, progress }: State, kept: readonly Kept[]): Decision {
  const refusals = refusalsOf(progress);
  const [refused, staying] = [refusals, [...refusals, ...kept]].map(
    (some) => new Set(some.map(({ address }) => keyOf(address))),
  );
  // A Secret that was kept for a workload's volumes must not be pruned next time, when that workload is forgotten.
  const forgotten = new Set(addresses.map(keyOf).filter((key) => !refused?.has(key)));
  const gone = addresses.filter((address) => !staying?.has(keyOf(address)));
  const stillRead = gone.filter(isConfiguration).flatMap((address) => {
    const user = progress.attempts.has(keyOf(address)) && plan.objects.find(({ file }) => reads(file.object, address));
    return user ? [`${nameOf(address)} is pruned, though ${nameOf(user.file.address)} still reads it`] : [];
  });
  const inventory = progress.stored.inventory.filter(({ address }) => !forgotten.has(keyOf(address)));
  return {
    progress: withStored({ ...progress, pruned: new Set([...progress.pruned, ...gone.map(keyOf)]) }, { inventory }),
    events: [
      ...kept.map(({ address, reason }) => `${nameOf(address)} is kept, and leaves the release: ${reason}`),
      ...refusals.map(({ address, error }) => `${nameOf(address)} was not pruned: ${error.message}`),
      ...stillRead,
    ].map(warning),
  };
}

function afterRestore(progress: Progress, kept: readonly Kept[]): Decision {
  const next = withRestore(progress, ({ notBack }) => ({
    notBack: new Set([...notBack, ...kept.map(({ address }) => keyOf(address))]),
  }));
  return {
    progress: withProblems(next, refusalsOf(progress).map(notRestored)),
    events: kept.map(({ address, reason }) => warning(`${nameOf(address)} is kept: ${reason}`)),
  };
}

interface Kept {
  address: Address;
  reason: string;
}

/** Deletes what a prune, a restore, a hook's delete policy or the end of the steps is to remove, but for what `retention.ts` keeps. */
export function nextInDelete(stage: DeleteStage, state: State): Decision {
  const { plan, progress, seen } = state;
  const pending = stage.addresses.filter((address) => isPending(progress, address));
  const read = toRead(seen, pending);
  if (read) return { progress, action: read };
  const present = pending.flatMap((address) => {
    const live = seen.objects.get(keyOf(address));
    return live ? [{ address, live, reversal: reversalOf(stage, state, { address, live }) }] : [];
  });
  const due = present.filter(({ reversal }) => reversal.type === 'delete');
  const guarded = stage.purpose === 'canary' || stage.purpose === 'hook' ? [] : due;
  const list = toList(seen, guarded.flatMap(collectionsForRetention));
  if (list) return { progress, action: list };
  const reasonToKeep = retentionOf(plan.release, guarded.length > 0 ? ownObjects(state) : [], seen);
  const kept = guarded.flatMap((one) =>
    [reasonToKeep(one) ?? []].flat().map((reason) => ({ address: one.address, reason })),
  );
  const keptAddresses = new Set(kept.map(({ address }) => address));
  const doomed = due.filter(({ address }) => !keptAddresses.has(address));
  if (doomed.length > 0) {
    const entries = stage.purpose === 'prune' || stage.purpose === 'hook' ? pruneEntries(state, doomed) : [];
    const writes = doomed.map(({ address, live }, i): Write => {
      const diff = plan.mode === 'dry-run' ? diffOfDeletion(live) : undefined;
      return { type: 'delete', address, live, entry: entries[i], event: changeEvent('deleted', address, diff) };
    });
    return { progress: withSent(progress, entries), action: { type: 'write', writes } };
  }

  const [refused] = refusalsOf(progress);
  if (refused && stage.purpose === 'canary' && !progress.restore) return stopForError(state, refused.error);
  const deleted = stage.addresses.filter((address) => progress.attempts.get(keyOf(address))?.result.status === 'done');
  const going = present.filter(({ live }) => live.metadata.deletionTimestamp).map(({ address }) => address);
  const conflicts = present.flatMap(({ address, reversal }) =>
    reversal.type === 'conflict' ? [conflictProblem(address, reversal.why)] : [],
  );
  const next = withProblems({ ...progress, deleting: [...progress.deleting, ...deleted, ...going] }, conflicts);
  if (stage.purpose === 'hook') {
    const events = refusalsOf(progress).map(({ address, error }) =>
      warning(`the hook ${nameOf(address)} was not deleted: ${error.message}`),
    );
    return { progress: finishStage(next), events };
  }
  const decision =
    stage.purpose === 'prune' ? afterPrune(stage, { ...state, progress: next }, kept) : afterRestore(next, kept);
  return { ...decision, progress: finishStage(decision.progress) };
}

export function nextInAwaitDeletion(stage: StageOf<'await-deletion'>, { plan, progress, seen }: State): Decision {
  const addresses = stage.addresses ?? progress.deleting;
  const waits = plan.mode === 'wait' || (plan.mode === 'accept' && stage.addresses);
  if (addresses.length > 0 && waits && !seen.unmet)
    return { progress, action: { type: 'await', condition: { type: 'deleted', addresses } } };
  const messages = (seen.unmet ?? []).map((address) => `${nameOf(address)} is still being deleted`);
  const next = finishStage({ ...progress, deleting: stage.addresses ? progress.deleting : [] });
  if (!progress.restore) return { progress: next, events: messages.map(warning) };
  return {
    progress: withProblems(
      next,
      messages.map((message) => ({ message, isPending: true })),
    ),
  };
}
