import { allDone } from '../base/all-done.js';
import { enumerate, plural } from '../base/wording.js';
import type { Client } from '../kube/client.js';
import { InvalidError } from '../kube/errors.js';
import { keyOf, nameOf } from '../kube/identity.js';
import type { Address } from '../kube/resources.js';
import { refuseIfUpgrading } from '../locks/upgrade-lock.js';
import { describeEdits, driftEvent } from '../release/drift/drift.js';
import type { Journal } from '../release/journal/journal.js';
import type { Release } from '../release/release.js';
import type { StoredRelease } from '../release/stored.js';
import { withHelmRecords, withoutHelmRecords } from '../release/stored.js';
import type { Run } from '../rollout/run.js';
import { note, warning } from '../rollout/run.js';
import { summarize, worstVerdictsFirst } from '../verdict/summary.js';
import type { AnyVerdict, Outcome, Verdict } from '../verdict/types.js';
import { describeSteps } from './canary/stages.js';
import { execute } from './execute/execute.js';
import { DeployRecord } from './execute/store.js';
import { missingPermissions, needsOfRelease, needsOfRoute } from './inputs/permissions.js';
import { makePlan, readInputs, redactFiles } from './inputs/read.js';
import type { HeldRelease } from './lock.js';
import { countByKind, describePlan } from './plan/describe.js';
import { lockTargets } from './plan/plan.js';
import { applyStages, pruneStages } from './plan/stages.js';
import type { DeployPlan, FileObject, Mode, Plan, PlanInputs, PlanOptions, Shipment } from './plan/types.js';
import type { Conclusion } from './step/outcome.js';
import { outcomeOf } from './step/outcome.js';
import { startProgress } from './step/progress.js';
import { startDeploy } from './step/start.js';
import type { Progress, Settings, StoredProgress } from './step/types.js';

export interface DeployRequest {
  options: PlanOptions;
  mode: Mode;
  createsNamespace?: boolean;
  ifRevision?: number | undefined;
  /** For `diff`, which works on a paused release too. */
  isReadOnly?: boolean;
  /** For the deploy, and once more for the restore. */
  timeout: number;
  /** Starts the restore. The run's own signal must not be this one. */
  interrupt: AbortSignal;
}

export interface DeployResult extends Omit<Conclusion, 'warning'> {
  verdicts: AnyVerdict[];
  /** The verdicts after a restore. */
  restored: Verdict[];
  revision: number | null;
  /** What the files no longer hold, and is still there. */
  dropped: Address[];
}

/** Where a deploy's objects come from. */
export interface Source {
  /** Whether it goes by Helm's records, if there are any. */
  readsHelm: boolean;
  /** Is called under the Lease, where there is one. With `crds`, it is called again once those are in the cluster. */
  load(client: Client, stored: StoredRelease): Promise<Shipment & { crds?: readonly FileObject[] }>;
  /** May refuse the plan, or warn of it. */
  review?(run: Run, inputs: PlanInputs, plan: DeployPlan): void;
}

/** One deploy, once its release is known. */
export interface Deploy {
  run: Run;
  request: DeployRequest;
  release: Release;
  source: Source;
}

export interface Planned {
  inputs: PlanInputs;
  plan: DeployPlan;
}

/** The deploy's run, but an interrupt ends its requests. */
export function interruptibleRun({ run, request }: Pick<Deploy, 'run' | 'request'>): Run {
  return { ...run, client: run.client.with({ signal: request.interrupt }) };
}

export function storedFor(deploy: Deploy, journal: Journal): Promise<StoredRelease> | StoredRelease {
  return deploy.source.readsHelm
    ? withHelmRecords(interruptibleRun(deploy).client, journal)
    : withoutHelmRecords(journal);
}

export async function planShipment(deploy: Deploy, stored: StoredRelease, shipment: Shipment): Promise<Planned> {
  const { client } = interruptibleRun(deploy);
  redactFiles(client, shipment.files);
  await allDone(deploy.request.options.checks.map(async (check) => check.validate?.(interruptibleRun(deploy))));
  const inputs = await readInputs(client, stored, shipment, deploy.request.options);
  const plan = await makePlan(client, inputs);
  const divides = plan.stages.some((stage) => stage.type === 'canary-step' && stage.routed.length > 0);
  const missing = divides && inputs.route ? await missingPermissions(client, needsOfRoute(inputs.route.address)) : [];
  if (missing.length > 0) throw new InvalidError(`--route: ${missing.join('; ')}`);
  return { inputs, plan };
}

/** Says what the user should know before anything changes, and throws where the deploy must not go on. */
function reviewPlan({ run, request, source }: Deploy, { inputs, plan }: Planned): void {
  const phrases = describeEdits(plan.drift);
  run.emit(driftEvent(plan.drift));
  source.review?.(run, inputs, plan);
  if (request.options.failOnDrift && phrases.length > 0) {
    const refusal =
      'nothing was changed, since the deploy would take back changes made by hand; put them in the files, or drop --fail-on-drift';
    throw new InvalidError([refusal, ...phrases].join('\n'));
  }
  for (const message of [
    ...phrases.map((phrase) => `this takes back a change made by hand: ${phrase}`),
    ...plan.warnings,
  ])
    run.emit(warning(message));
}

function settingsOf({ run, request: { mode, timeout } }: Deploy): Settings {
  return { mode, limits: run.limits, timeout };
}

function stillDropped({ run }: Deploy, plan: Plan, progress: Progress): Address[] {
  const dropped = plan.dropped.map(({ address }) => address).filter((address) => !progress.pruned.has(keyOf(address)));
  if (dropped.length > 0 && !plan.options.prune)
    run.emit(
      warning(`the files no longer hold ${enumerate(dropped.map(nameOf), 10)}; --prune deletes what they have dropped`),
    );
  return dropped;
}

export function unchanged(outcome: Outcome, message: string, verdicts: Verdict[] = []): DeployResult {
  return { outcome, message, rolledBack: false, verdicts, restored: [], revision: null, dropped: [] };
}

/** The dry run. It takes no Lease, and so only looks for an upgrade that is in the way. */
export async function rehearse(deploy: Deploy, planned: Planned): Promise<DeployResult> {
  const [run, { release }, { inputs, plan }] = [interruptibleRun(deploy), deploy, planned];
  reviewPlan(deploy, planned);
  await refuseIfUpgrading(run.client, lockTargets(inputs, plan));
  const events = describePlan(plan, inputs.live);
  if (countByKind(events)) run.emit(note(`to apply: ${countByKind(events)}`));
  for (const event of [...events, ...describeSteps(plan).map(note)]) run.emit(event);
  for (const message of await missingPermissions(run.client, needsOfRelease(release, inputs.files)))
    run.emit(warning(message));
  const start = startProgress(plan.options.prune ? pruneStages(plan.dropped) : [], run.deadline);
  const progress = await execute(run, start, { plan: { ...plan, ...settingsOf(deploy) } });
  const verdicts = [...progress.verdicts.values()];
  if (progress.result) return unchanged(progress.result.outcome, summarize(verdicts).message, verdicts);
  const changes = events.filter(({ type }) => type === 'change').length + progress.pruned.size;
  const unchecked = plan.objects.filter(({ preview }) => !preview).length;
  const message = `release/${release.name} passed the dry run, and would make ${plural(changes, 'change')}${unchecked > 0 ? `, of which ${unchecked} could not be checked` : ''}`;
  return { ...unchanged('complete', message), dropped: stillDropped(deploy, plan, progress) };
}

/** Applies a part of a plan that the rest cannot do without, and that no restore would delete. Resolves to any trouble. */
export async function applyAhead(deploy: Deploy, planned: Planned, files: readonly FileObject[]): Promise<Verdict[]> {
  const { inputs, plan } = planned;
  reviewPlan(deploy, planned);
  await refuseIfUpgrading(deploy.run.client, lockTargets(inputs, plan));
  const stages = applyStages(plan.objects.filter(({ file }) => files.includes(file)));
  const options = { ...plan.options, rollback: false };
  const progress = await execute(deploy.run, startProgress(stages, deploy.run.deadline), {
    plan: { ...plan, options, ...settingsOf(deploy) },
  });
  return progress.result ? [...progress.verdicts.values()] : [];
}

/** Plans and carries out a deploy, under the release's Lease. */
export async function ship(
  deploy: Deploy,
  held: HeldRelease,
  stored: StoredRelease,
  shipment: Shipment,
): Promise<DeployResult> {
  const { run, request, release } = deploy;
  const { lease, objects, journal } = held;
  // The wait for another deploy is no time that this one's pods have had.
  const deadline = run.client.clock.monotonic() + request.timeout;
  const { inputs, plan } = await journal.makingRoom(release.namespace, () => planShipment(deploy, stored, shipment));
  reviewPlan(deploy, { inputs, plan });
  await objects.acquire(lockTargets(inputs, plan));
  const record = new DeployRecord(journal, inputs, plan, lease.identity);
  const stages = plan.stages.filter(
    (stage) => request.mode === 'wait' || !(stage.type === 'judge' && stage.withResources),
  );
  const start = startDeploy(inputs, { ...plan, stages }, run.client.now(), deadline);
  await record.store(start.stored);
  const store = (stored: StoredProgress) => record.store(stored);
  const progress = await execute(run, start, {
    plan: { ...plan, ...settingsOf(deploy) },
    store,
    lease,
    interrupt: AbortSignal.any([request.interrupt, held.abortRequest]),
  });
  if (progress.stored.state !== 'open') await journal.sweep().catch(() => {});

  const { warning: caveat, ...conclusion } = outcomeOf(plan, progress, { revision: record.revision });
  if (caveat) run.emit(warning(caveat));
  const isComplete = conclusion.outcome === 'complete';
  const verdicts = [...progress.verdicts.values()];
  return {
    ...conclusion,
    verdicts: isComplete ? verdicts : worstVerdictsFirst(verdicts),
    restored: progress.restore?.verdicts.filter(({ apiVersion }) => !apiVersion) ?? [],
    revision: record.revision,
    dropped: isComplete ? stillDropped(deploy, plan, progress) : [],
  };
}
