import { allDone } from '../base/all-done.js';
import { withValue } from '../base/json.js';
import { enumerate } from '../base/wording.js';
import { hasCode, InvalidError } from '../kube/errors.js';
import { changeEvent, keyOf, nameOf } from '../kube/identity.js';
import { UPDATE_MANAGER } from '../kube/managed-fields.js';
import type { Unstructured } from '../kube/objects.js';
import { patchWithRetry } from '../kube/patch-with-retry.js';
import { patchBetween, snapshotOf } from '../release/content.js';
import type { Release } from '../release/release.js';
import { belongsTo, otherReleasesOf, RELEASE_ANNOTATION, writeReleases } from '../release/release.js';
import { isRejection } from '../rollout/edit.js';
import { podSpecPath, reads } from '../rollout/pod-spec.js';
import type { Run } from '../rollout/run.js';
import type { Ledger } from './ledger.js';
import { byRank } from './plan/order.js';
import type { Dropped, Plan, Situation } from './plan/plan.js';
import { readersOf } from './readers.js';
import { awaitRemoval, remove, stillThere } from './removal.js';
import { Retention } from './restore/retention.js';

/** Files with only a ConfigMap of some release are far more likely one part of it than all that it is to have. */
export function refuseDoubtfulPrune({ items, release }: Situation, { dropped }: Plan): void {
  const running = dropped.filter(({ live }) => podSpecPath(live)).map(({ address }) => nameOf(address));
  if (running.length === 0 || items.some(({ object }) => podSpecPath(object))) return;
  throw new InvalidError(
    `these files hold no workload, and --prune would delete ${enumerate(running)}; if they are all of release/${release.name}, say so with --release ${release.name}`,
  );
}

/** Takes the release off the objects that it has dropped and others still hold, so that the last of them can prune. */
export async function leaveShared({ client }: Run, ledger: Ledger, { shared }: Plan, release: Release): Promise<void> {
  const path = ['metadata', 'annotations', RELEASE_ANNOTATION];
  const without = (live: Unstructured) => withValue(live, path, writeReleases(otherReleasesOf(live, release)));
  const leaving = shared.map(({ address, live }) => {
    const [before, after] = [snapshotOf(live), snapshotOf(without(live))];
    return { address, entry: ledger.note({ address, before, after, fieldManager: UPDATE_MANAGER, confirmed: false }) };
  });
  await ledger.save();
  const edit = (live: Unstructured) =>
    belongsTo(live, release) && otherReleasesOf(live, release).length > 0
      ? patchBetween(live, without(live))
      : undefined;
  await allDone(
    leaving.map(({ address, entry }) => {
      ledger.willSend(entry);
      return patchWithRetry(client, address, undefined, edit, { fieldManager: UPDATE_MANAGER });
    }),
  );
}

/** The dropped objects that may be deleted. The others are named in a warning. */
export async function prunable(
  run: Run,
  release: Release,
  plan: Plan,
  dropped: readonly Dropped[],
): Promise<Dropped[]> {
  const workloads = [...plan.tasks.map(({ item }) => item.object), ...plan.dropped.map(({ live }) => live)];
  const retention = new Retention(run.client, release, workloads);
  const reasons = await allDone(dropped.map(({ address, live }) => retention.reasonToKeep(address, live)));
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
    return live && belongsTo(live, release) ? [{ address, live }] : [];
  };
  const present = (await allDone(plan.dropped.map(reread))).flat();
  const chosen = await prunable(run, release, plan, present);
  const readers = await readersOf(
    client,
    chosen.map(({ address }) => address),
  );
  const doomed = chosen.map(({ address, live }) => ({
    address,
    live,
    entry: ledger.note({
      address,
      before: snapshotOf(live),
      after: null,
      fieldManager,
      confirmed: false,
      readers: readers.get(keyOf(address)),
    }),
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
