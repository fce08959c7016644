import { allDone } from '../kube/all-done.js';
import { hasCode } from '../kube/errors.js';
import type { Unstructured } from '../kube/objects.js';
import { isRejection } from '../rollout/edit.js';
import type { Run } from '../rollout/run.js';
import { snapshotOf } from './content.js';
import { changeEvent, keyOf, nameOf } from './identity.js';
import type { Ledger } from './ledger.js';
import { byRank } from './order.js';
import type { Dropped, Plan } from './plan.js';
import { reads } from './references.js';
import { type Release, readRelease, sameRelease } from './release.js';
import { awaitRemoval, reasonToKeep, remove, stillThere } from './removal.js';

/** The dropped objects that may be deleted. The others are named in a warning. */
export async function prunable(run: Run, plan: Plan, dropped: readonly Dropped[]): Promise<Dropped[]> {
  const workloads = [...plan.tasks.map(({ item }) => item.object), ...plan.dropped.map(({ live }) => live)];
  const reasons = await allDone(dropped.map(({ address, live }) => reasonToKeep(run.client, address, live, workloads)));
  return dropped.filter(({ address }, i) => {
    if (reasons[i])
      run.emit({ type: 'warning', message: `${nameOf(address)} is kept, and leaves the release: ${reasons[i]}` });
    const user = reasons[i] ? undefined : plan.tasks.find(({ item }) => reads(item.object, address));
    if (user)
      run.emit({
        type: 'warning',
        message: `${nameOf(address)} is pruned, though ${nameOf(user.item.address)} still reads it`,
      });
    return !reasons[i];
  });
}

/** Deletes what the files have dropped, each after its journal entry. Resolves to those that are still there. */
export async function prune(
  run: Run,
  ledger: Ledger,
  plan: Plan,
  release: Release,
  fieldManager: string,
): Promise<Dropped[]> {
  const { client, emit } = run;
  const reread = async ({ address }: Dropped) => {
    const live = await client.get<Unstructured>(address);
    return live && sameRelease(readRelease(live), release) ? [{ address, live }] : [];
  };
  const present = (await allDone(plan.dropped.map(reread))).flat();
  const doomed = (await prunable(run, plan, present)).map(({ address, live }) => ({
    address,
    live,
    entry: ledger.note({ address, before: snapshotOf(live), after: null, fieldManager, confirmed: false }),
  }));
  await ledger.save();

  const spared = new Set<string>();
  const deleteOne = async ({ address, live, entry }: (typeof doomed)[number]) => {
    ledger.willSend(entry);
    const problem = await remove(client, address, live).then(
      (isDeleted) => (isDeleted ? undefined : 'it changed meanwhile'),
      (error: unknown) => (isRejection(error) || hasCode(error, 403) ? error.message : Promise.reject(error)),
    );
    if (problem) {
      spared.add(keyOf(address));
      return emit({ type: 'warning', message: `${nameOf(address)} was not pruned: ${problem}` });
    }
    ledger.confirm(entry, null);
    emit(changeEvent('deleted', address));
  };
  for (const wave of byRank(doomed).toReversed()) {
    await allDone(wave.map(deleteOne));
    const lingering = await awaitRemoval(
      run,
      wave.map(({ address }) => address),
    );
    for (const address of lingering) emit({ type: 'warning', message: stillThere(address) });
  }
  // A Secret that was kept for a workload's volumes must not be pruned next time, when that workload is forgotten.
  ledger.forget(new Set(plan.dropped.map(({ address }) => keyOf(address)).filter((key) => !spared.has(key))));
  const deleted = new Set(doomed.map(({ address }) => keyOf(address)).filter((key) => !spared.has(key)));
  return present.filter(({ address }) => !deleted.has(keyOf(address)));
}
