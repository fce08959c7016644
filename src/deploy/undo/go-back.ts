import { allDone } from '../../base/all-done.js';
import { sameJson } from '../../base/equality.js';
import { InvalidError } from '../../kube/errors.js';
import { keyOf, nameOf } from '../../kube/identity.js';
import { refuseIfUpgrading } from '../../locks/upgrade-lock.js';
import { describeEdits, driftEvent } from '../../release/drift/drift.js';
import { judgeRelease } from '../../release/inventory.js';
import { isChart } from '../../release/stored.js';
import type { CommandResult } from '../../rollout/reports.js';
import { warning } from '../../rollout/run.js';
import { summarize } from '../../verdict/summary.js';
import { isRouteEntry } from '../canary/traffic/routers.js';
import { execute } from '../execute/execute.js';
import { storeUndo } from '../execute/store.js';
import { newNonce } from '../inputs/read.js';
import type { Expected } from '../plan/types.js';
import { outcomeOf } from '../step/outcome.js';
import { startUndo } from '../step/start.js';
import type { StoredProgress } from '../step/types.js';
import { asStored, readUndoInputs, resolveKept, usedByKept } from './inputs.js';
import { driftOverwritten, OVERWRITES, refuseOverwriting, undoWarnings } from './objections.js';
import type { Undo } from './request.js';
import { NO_OPTIONS } from './request.js';
import type { UndoRoute } from './route.js';
import { removalWarning } from './route.js';
import type { UndoTarget } from './targets.js';
import { changesObject, entriesTowards, expectedAfter, undoTargets } from './targets.js';

/** `why` continues a sentence that begins with the release's name. */
export async function nothingToUndo({ run, request, stored }: Undo, why: string): Promise<CommandResult> {
  const summary = summarize(request.mode === 'wait' ? await judgeRelease(run, stored, {}) : []);
  return {
    ...summary,
    message: `release/${stored.release.name} ${why}${summary.outcome === 'complete' ? '' : `, but ${summary.message}`}`,
  };
}

/** Reads and checks all that the undo would do, and warns of it. */
async function prepare({ run, request, stored: { journal } }: Undo, route: UndoRoute) {
  const { client, emit } = run;
  const goal = journal.points.find((point) => point.revision === route.revision);
  const inputs = await readUndoInputs(client, journal, route, goal, route.followsFiles);
  const all = undoTargets(inputs);
  const named = await resolveKept(
    client,
    request.keep ?? [],
    all.map(({ address }) => address),
    journal.release,
  );
  const asked = [...named, ...route.undone.flatMap(({ undo }) => undo?.keep ?? [])];
  const addressesOf = (isIn: (one: UndoTarget) => boolean) => all.filter(isIn).map(({ address }) => address);
  const needed = await usedByKept(
    client,
    addressesOf(({ address }) => asked.includes(keyOf(address))),
    addressesOf(({ content }) => !content),
  );
  const keep = [...new Set([...asked, ...needed])];
  const isKept = ({ address }: UndoTarget) => keep.includes(keyOf(address));
  const targets = await allDone(all.filter((one) => !isKept(one)).map((target) => asStored(client, target)));
  const drift = driftOverwritten(targets, inputs);
  emit(driftEvent(drift));
  const inventory = goal ? (await journal.read(goal, 'readable')).inventory : [];
  return { inputs, targets, drift, keep, inventory, kept: all.filter(isKept).map(({ address }) => nameOf(address)) };
}

/** `idleReason` says why there is nothing to do, should the route be empty and the objects as they are to be. */
export async function goBack(undo: Undo, route: UndoRoute, idleReason: string): Promise<CommandResult> {
  const { run, request, held } = undo;
  const { release, journal, latest } = undo.stored;
  const { mode, timeout, confirm, force } = request;
  const { revision, undone, redone } = route;
  const { inputs, targets, drift, keep, kept, inventory } = await prepare(undo, route);
  const reverted = undone.flatMap(({ undo }) => undo?.reverted ?? []);
  const entries = [
    ...targets.flatMap((target) => entriesTowards(target, reverted.includes(keyOf(target.address)))),
    ...inputs.entries.filter(isRouteEntry),
  ];
  const addresses = entries.map(({ address }) => address);
  await (held ? held.objects.acquire(addresses) : refuseIfUpgrading(run.client, addresses));
  if (undone.length + redone.length === 0) {
    const differing = targets
      .filter(changesObject)
      .map((one) => ({ ...one, conflict: 'it is not as that revision gives it' }));
    if (differing.length === 0) return nothingToUndo(undo, idleReason);
    if (!force)
      refuseOverwriting(
        `release/${release.name} is at revision ${revision}, but its objects have other changes`,
        differing,
        drift,
      );
  }
  if (!force) refuseOverwriting(OVERWRITES, targets, drift);
  const removal = revision === undefined && removalWarning(release, undone, entries, undone.at(-1)?.revision ?? 0);
  const overwritten = describeEdits(drift).map((phrase) => `--force overwrites a change made by hand: ${phrase}`);
  for (const message of [...overwritten, ...undoWarnings(targets, inputs), ...(removal ? [removal] : [])])
    run.emit(warning(message));

  const plan = {
    release,
    options: NO_OPTIONS,
    nonce: newNonce(),
    objects: [],
    dropped: [],
    stages: [],
    warnings: [],
    timeout,
    limits: run.limits,
  };
  const startWith = (expected: Expected[]) =>
    startUndo(route, { entries, inventory, expected }, run.client.clock.monotonic() + timeout);
  if (held && !force) {
    const { restore } = await execute({ ...run, emit() {} }, startWith([]), { plan: { ...plan, mode: 'dry-run' } });
    const problems = restore?.problems.map(({ message }) => message) ?? [];
    if (problems.length > 0)
      throw new InvalidError(
        [
          'nothing was changed, since not all can go back. --keep KIND/NAME leaves an object out, and --force does what it can',
          ...problems,
        ].join('\n'),
      );
  }
  if (removal && held && confirm && !(await confirm(`Delete release/${release.name}?`)))
    throw new InvalidError('the undo was not confirmed; nothing was changed');
  const start = startWith(held ? expectedAfter(targets, inputs) : []);
  const unrecorded = entries.filter(({ readers }) => sameJson(readers, {})).map(({ address }) => keyOf(address));
  const forRetry = { keep, followsFiles: route.followsFiles, reverted: [...new Set(unrecorded)] };
  const store = held && ((stored: StoredProgress) => storeUndo(journal, route, stored, forRetry));
  await store?.(start.stored);
  const progress = await execute(run, start, { plan: { ...plan, mode }, store, lease: held?.lease });
  const { outcome, message } = outcomeOf(plan, progress, {
    undo: { revision: isChart(undo.stored) ? latest?.version : revision, kept, isDryRun: mode === 'dry-run' },
  });
  return { outcome, message, workloads: [...(progress.restore?.verdicts ?? [])] };
}
