import { enumerate, plural } from '../base/wording.js';
import { hasCode, InvalidError } from '../kube/errors.js';
import { groupKind, keyOf, nameOf, sameAddress } from '../kube/identity.js';
import { LeaseLostError } from '../kube/lease.js';
import type { LiveObjects } from '../kube/read-objects.js';
import type { Address } from '../kube/resources.js';
import { KNOWN } from '../kube/resources.js';
import { refuseIfUpgrading } from '../locks/upgrade-lock.js';
import type { Manifest } from '../manifests/objects.js';
import { describeEdits, driftEvent } from '../release/drift/drift.js';
import { Journal } from '../release/journal/journal.js';
import type { Release } from '../release/release.js';
import type { Run } from '../rollout/run.js';
import { note, warning } from '../rollout/run.js';
import { rejectionCause, verdictOn } from '../rollout/server-errors.js';
import { isWorkloadType } from '../rollout/workloads.js';
import { overall } from '../verdict/outcome.js';
import { summarize, worstVerdictsFirst } from '../verdict/summary.js';
import type { AnyVerdict, Identified, Outcome, Verdict } from '../verdict/types.js';
import { execute } from './execute/execute.js';
import { DeployRecord } from './execute/store.js';
import { resolveManifests } from './inputs/files.js';
import { missingPermissions, needsOfFiles, needsOfRelease } from './inputs/permissions.js';
import { makePlan, readInputs, readLive, redactFiles } from './inputs/read.js';
import type { HeldRelease } from './lock.js';
import { LeaseBusyError, withLease } from './lock.js';
import { chooseRelease } from './plan/choose-release.js';
import { countByKind, describePlan } from './plan/describe.js';
import { lockTargets, refuseDoubtfulPrune } from './plan/plan.js';
import { applyStages, pruneStages } from './plan/stages.js';
import type { FileObject, Plan, PlanOptions } from './plan/types.js';
import { checkPreconditions, movesWhileWaiting, UnmetPrecondition } from './preconditions.js';
import type { Conclusion } from './step/outcome.js';
import { outcomeOf } from './step/outcome.js';
import { startProgress } from './step/progress.js';
import { startDeploy } from './step/start.js';
import type { Progress, Settings, StoredProgress } from './step/types.js';

export interface DeployRequest {
  manifests: readonly Manifest[];
  /** As `--release` gives it. */
  release: string | undefined;
  options: PlanOptions;
  dryRun: boolean;
  createsNamespace?: boolean;
  ifRevision?: number | undefined;
  /** For the deploy, and once more for the restore. */
  timeout: number;
  /** Starts the restore. The run's own signal must not be this one. */
  interrupt: AbortSignal;
  /** Told what the deploy is about, as soon as that is known. */
  onTargets(release: Release, workloads: readonly Identified[]): void;
}

export interface DeployResult extends Omit<Conclusion, 'warning'> {
  verdicts: AnyVerdict[];
  /** The verdicts after a restore. */
  restored: Verdict[];
  revision: number | null;
  /** What the files no longer hold, and is still there. */
  dropped: Address[];
}

/** One deploy, once its files have been read and its release is known. */
interface Deploy {
  run: Run;
  /** The same, but an interrupt ends its requests. */
  interruptible: Run;
  request: DeployRequest;
  release: Release;
  files: readonly FileObject[];
}

async function planWith({ interruptible: { client, emit }, request, files }: Deploy, journal: Journal) {
  checkPreconditions(journal, request.ifRevision);
  const inputs = await readInputs(client, journal, files, request.options);
  const plan = await makePlan(client, inputs);
  if (request.options.prune && request.release === undefined) refuseDoubtfulPrune(inputs, plan);
  emit(driftEvent(plan.drift));
  if (request.options.failOnDrift && plan.drift.length > 0)
    throw new InvalidError(
      [
        `nothing was changed, since the deploy would take back changes made by hand; put them in the files, or drop --fail-on-drift`,
        ...describeEdits(plan.drift),
      ].join('\n'),
    );
  for (const phrase of describeEdits(plan.drift))
    emit(warning(`this deploy takes back a change made by hand: ${phrase}`));
  for (const message of plan.warnings) emit(warning(message));
  return { inputs, plan };
}

/** Plans without the Lease, and so only looks for an upgrade that is in the way. */
async function planUnlocked(deploy: Deploy) {
  const { client } = deploy.interruptible;
  const { inputs, plan } = await planWith(deploy, await Journal.open(client, deploy.release));
  await refuseIfUpgrading(client, lockTargets(inputs, plan));
  return { inputs, plan };
}

function settingsOf({ run, request }: Deploy): Settings {
  return { mode: request.dryRun ? 'dry-run' : 'wait', limits: run.limits, timeout: request.timeout };
}

function stillDropped({ run }: Deploy, plan: Plan, progress: Progress): Address[] {
  const dropped = plan.dropped.map(({ address }) => address).filter((address) => !progress.pruned.has(keyOf(address)));
  if (dropped.length > 0 && !plan.options.prune)
    run.emit(
      warning(`the files no longer hold ${enumerate(dropped.map(nameOf), 10)}; --prune deletes what they have dropped`),
    );
  return dropped;
}

function unchanged(outcome: Outcome, message: string, verdicts: Verdict[] = []): DeployResult {
  return { outcome, message, rolledBack: false, verdicts, restored: [], revision: null, dropped: [] };
}

async function rehearse(deploy: Deploy): Promise<DeployResult> {
  const { interruptible, release } = deploy;
  const { inputs, plan } = await planUnlocked(deploy);
  const events = describePlan(plan, inputs.live);
  if (countByKind(events)) interruptible.emit(note(`to apply: ${countByKind(events)}`));
  for (const event of events) interruptible.emit(event);
  const missing = await missingPermissions(interruptible.client, needsOfRelease(release, deploy.files));
  for (const message of missing) interruptible.emit(warning(message));
  const start = startProgress(plan.options.prune ? pruneStages(plan.dropped) : [], interruptible.deadline);
  const progress = await execute(interruptible, start, { plan: { ...plan, ...settingsOf(deploy) } });
  const verdicts = [...progress.verdicts.values()];
  if (progress.result) return unchanged(progress.result.outcome, summarize(verdicts).message, verdicts);
  const changes = events.filter(({ type }) => type === 'change').length + progress.pruned.size;
  const unchecked = plan.objects.filter(({ preview }) => !preview).length;
  const message = `release/${release.name} passed the dry run, and would make ${plural(changes, 'change')}${unchecked > 0 ? `, of which ${unchecked} could not be checked` : ''}`;
  return { ...unchanged('complete', message), dropped: stillDropped(deploy, plan, progress) };
}

async function ship(deploy: Deploy, held: HeldRelease): Promise<DeployResult> {
  const { run, request, release } = deploy;
  const { lease, objects, journal } = held;
  // The wait for another deploy is no time that this one's pods have had.
  const deadline = run.client.clock.monotonic() + request.timeout;
  const { inputs, plan } = await journal.makingRoom(release.namespace, () => planWith(deploy, journal));
  const moves = movesWhileWaiting(held);
  if (moves) run.emit(warning(`${moves}; these files replace that. --if-revision would have stopped this deploy`));
  await objects.acquire(lockTargets(inputs, plan));
  const record = new DeployRecord(journal, inputs, plan, lease.identity);
  const start = startDeploy(inputs, plan, run.client.now(), deadline);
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

/** The Lease and the journal need their namespace, so it comes first, after all the checks that can do without it. */
async function createNamespace(deploy: Deploy, namespace: FileObject): Promise<Verdict[]> {
  const { run } = deploy;
  const { plan } = await planUnlocked(deploy);
  const stages = applyStages(plan.objects.filter(({ file }) => file === namespace));
  const options = { ...plan.options, rollback: false };
  const progress = await execute(run, startProgress(stages, run.deadline), {
    plan: { ...plan, options, ...settingsOf(deploy) },
  });
  return [...progress.verdicts.values()];
}

/** For `--create-namespace`. It does not join the release. A user who may not read namespaces is taken to have one. */
async function missingNamespace({ interruptible: { client }, request, release, files }: Deploy): Promise<FileObject[]> {
  const address = { resource: KNOWN.Namespace, name: release.namespace };
  if (!request.createsNamespace || files.some((file) => sameAddress(file.address, address))) return [];
  if (await client.get(address).catch((error: unknown) => hasCode(error, 403) || Promise.reject(error))) return [];
  const object = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: address.name } };
  return resolveManifests(client, [{ object, source: '--create-namespace', locate: () => '--create-namespace' }]);
}

async function deployFiles(run: Run, request: DeployRequest): Promise<DeployResult> {
  const interruptible = { ...run, client: run.client.with({ signal: request.interrupt }) };
  const { client } = interruptible;
  const files = await resolveManifests(client, request.manifests);
  redactFiles(client, files);
  let release: Release = { namespace: client.namespace, name: request.release ?? '' };
  try {
    const live = await readLive(client, files);
    release = chooseRelease(files, live, request.release, client.namespace);
    request.onTargets(release, files.map(({ object }) => object).filter(isWorkloadType));
    return await deployRelease({ run, interruptible, request, release, files }, live);
  } catch (error) {
    // The server names only the first permission that is missing.
    const needs = hasCode(error, 403) ? [...needsOfFiles(files), ...needsOfRelease(release, files)] : [];
    for (const message of await missingPermissions(client, needs)) run.emit(warning(message));
    throw error;
  }
}

async function deployRelease(given: Deploy, live: LiveObjects): Promise<DeployResult> {
  const { run, interruptible, request, release } = given;
  const deploy = { ...given, files: [...(await missingNamespace(given)), ...given.files] };
  if (request.dryRun) return rehearse(deploy);

  const underLease = () => withLease(interruptible, run, { release, purpose: 'a deploy' }, (held) => ship(given, held));
  const home = deploy.files.find(
    ({ object, address }) => groupKind(object) === '/Namespace' && address.name === release.namespace,
  );
  if (!home || live.get(keyOf(home.address))) return underLease();
  const trouble = await createNamespace(deploy, home);
  if (trouble.length > 0) return unchanged(overall(trouble), summarize(trouble).message, trouble);
  // `invalid` would say that nothing has changed.
  return underLease().catch((error: unknown) => {
    if (!(error instanceof InvalidError)) throw error;
    const verdict = verdictOn({ kind: 'Release', metadata: release }, 'failed', error.message, [
      rejectionCause(error.message),
    ]);
    return unchanged('failed', `${error.message}; only namespace/${release.namespace} was created`, [verdict]);
  });
}

/** Plans a deploy and, unless it is a dry run, carries it out. It throws only while nothing has changed. */
export function deployManifests(run: Run, request: DeployRequest): Promise<DeployResult> {
  return deployFiles(run, request).catch((error: unknown) => {
    if (error instanceof UnmetPrecondition) return unchanged(error.outcome, error.message);
    if (error instanceof LeaseBusyError) return unchanged('failed', error.message);
    if (error instanceof LeaseLostError) return unchanged('superseded', error.message);
    throw error;
  });
}
