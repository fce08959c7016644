import { reference } from '../base/wording.js';
import type { Mode } from '../deploy/plan/types.js';
import type { ConnectionOptions } from '../kube/connection/options.js';
import { InvalidError } from '../kube/errors.js';
import type { Unstructured } from '../kube/objects.js';
import { refuseIfUpgrading } from '../locks/upgrade-lock.js';
import { releasesOf } from '../release/ownership.js';
import { undoCommand } from '../release/release.js';
import { shipperIn } from '../release/shipper.js';
import { deadlineClient } from '../rollout/deadline.js';
import { tryEdit } from '../rollout/edit.js';
import { awaitObservedGeneration, snapshot } from '../rollout/follow/snapshot.js';
import { planUndo } from '../rollout/undo/plan.js';
import { undoWorkload } from '../rollout/undo/undo.js';
import { addressOf } from '../rollout/workloads.js';
import type { Workload } from '../verdict/types.js';
import type { Confirmation } from './call.js';
import { type Call, checkCount, checkRevision, listOption, type ObjectSink, runVerb } from './call.js';
import { changesOf, reportEdits } from './edits.js';
import type { DryRun, UndoOptions } from './options.js';
import type { ChangeReport } from './reports.js';
import { REVISIONED, releaseOf, releaseVerbsFor, resolveTargets } from './targets.js';

export function checkDryRun(dryRun: DryRun | undefined): 'client' | 'server' | undefined {
  if (dryRun === undefined || dryRun === false) return undefined;
  if (dryRun === true || dryRun === 'server') return 'server';
  if (dryRun === 'client') return dryRun;
  throw new TypeError(`dryRun must be a boolean, 'client' or 'server', not ${JSON.stringify(dryRun)}`);
}

function pointToRelease({ emit }: Call, workload: Workload): void {
  try {
    const [release] = releasesOf(workload as Unstructured);
    if (!release) return;
    const other = `${undoCommand(release)} also restores its configuration`;
    emit({ type: 'note', message: `only the pod template of ${reference(workload)} goes back; ${other}` });
  } catch (error) {
    // A record in a newer format must not stand in the way of going back.
    if (!(error instanceof InvalidError)) throw error;
  }
}

export async function undo(
  connection: ConnectionOptions,
  options: UndoOptions & ObjectSink & Confirmation = {},
): Promise<ChangeReport> {
  const toRevision = checkRevision('toRevision', options.toRevision);
  const ifRevision = checkCount('ifRevision', options.ifRevision);
  const keep = listOption('keep', options.keep);
  const dryRun = checkDryRun(options.dryRun);
  const how: Mode = dryRun ? 'dry-run' : options.wait === false ? 'accept' : 'wait';

  return runVerb(connection, options, changesOf(dryRun !== undefined), async (call) => {
    const release = releaseOf(call, options);
    const request = {
      toRevision,
      ifRevision,
      keep,
      force: options.force,
      shipper: shipperIn(process.env),
      mode: how,
      timeout: call.timeout,
      confirm: options.confirm,
    };
    if (release) return (await import('./release/release.js')).undoRelease(call, release, request);

    if (ifRevision !== undefined || keep.length > 0 || options.force)
      throw new InvalidError('--if-revision, --keep and --force are for undoing a release, as in: undo release/web');
    const targets = await resolveTargets(call, { name: 'undo', kinds: REVISIONED }, options);
    // Those that were named are there already.
    call.targets.push(...targets.filter(({ named }) => !named).map(({ workload }) => workload));
    await refuseIfUpgrading(
      call.client,
      targets.map(({ workload }) => addressOf(workload)),
    );
    const found = targets.map(({ workload }) => workload);
    await (await releaseVerbsFor(found))?.refuseIfDeploying(call.client, found);
    const workloads = await awaitObservedGeneration(call, found);
    const observations = await snapshot({ ...call, client: deadlineClient(call) }, workloads, { pods: true });
    const now = call.client.now();
    const plans = observations.map((observation) => ({
      ...observation,
      plan: planUndo(observation, toRevision, call.limits, now),
    }));
    // Asking by name for a revision that is not there is a mistake in the command, so none of it is done.
    const impossible = plans.find(
      ({ plan }, i) => targets[i]?.named && (plan.type === 'no-history' || plan.type === 'invalid'),
    );
    if (impossible && 'why' in impossible.plan) throw new InvalidError(impossible.plan.why);

    for (const { workload, plan } of plans) if (plan.type === 'go-back') pointToRelease(call, workload);
    const edits = plans.flatMap(({ workload, plan }) => {
      if (plan.type !== 'no-history') return [tryEdit(workload, () => undoWorkload(call, workload, plan, dryRun))];
      call.emit({ type: 'warning', message: `${plan.why}, so it is skipped` });
      return [];
    });
    if (edits.length === 0) return { outcome: 'complete', message: 'no selected workload has an earlier revision' };
    return reportEdits(call, await Promise.all(edits), how, options);
  });
}
