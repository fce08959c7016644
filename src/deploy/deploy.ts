import { uniqueBy } from '../base/collections.js';
import { enumerate } from '../base/wording.js';
import { hasCode, InvalidError } from '../kube/errors.js';
import { keyOf, nameOf } from '../kube/identity.js';
import { LeaseLostError } from '../kube/lease.js';
import { KNOWN } from '../kube/resources.js';
import { Journal } from '../release/journal/journal.js';
import { warning } from '../rollout/run.js';
import { rejectionCause, verdictOn } from '../rollout/server-errors.js';
import { overall } from '../verdict/outcome.js';
import { summarize } from '../verdict/summary.js';
import { resolveManifests } from './inputs/files.js';
import type { HeldRelease } from './lock.js';
import { LeaseBusyError, withLease } from './lock.js';
import type { FileObject } from './plan/types.js';
import { checkPreconditions, movesWhileWaiting, UnmetPrecondition } from './preconditions.js';
import type { Deploy, DeployResult, Planned } from './ship.js';
import { applyAhead, interruptibleRun, planShipment, rehearse, ship, storedFor, unchanged } from './ship.js';

/** For `--create-namespace`. It does not join the release. A user who may not read namespaces is taken to have one. */
async function missingNamespace(deploy: Deploy): Promise<FileObject | undefined> {
  const { client } = interruptibleRun(deploy);
  const address = { resource: KNOWN.Namespace, name: deploy.release.namespace };
  if (!deploy.request.createsNamespace) return undefined;
  if (await client.get(address).catch((error: unknown) => hasCode(error, 403) || Promise.reject(error)))
    return undefined;
  const object = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: address.name } };
  return (
    await resolveManifests(client, [{ object, source: '--create-namespace', locate: () => '--create-namespace' }])
  )[0];
}

async function load(deploy: Deploy, journal: Journal) {
  const stored = await storedFor(deploy, journal);
  if (!deploy.request.isReadOnly) checkPreconditions(stored, deploy.request.ifRevision);
  const { crds = [], ...shipment } = await deploy.source.load(interruptibleRun(deploy).client, stored);
  return { stored, crds, shipment };
}

/** Plans a shipment together with what has to be there before it. */
function planWith(
  deploy: Deploy,
  { stored, crds, shipment }: Awaited<ReturnType<typeof load>>,
  home?: FileObject,
): Promise<Planned> {
  const files = uniqueBy([...crds, ...shipment.files, ...(home ? [home] : [])], ({ address }) => keyOf(address));
  return planShipment(deploy, stored, { ...shipment, files });
}

/** Goes on once some objects have been made ahead of the deploy. From then on `invalid` would be untrue. */
async function afterCreating(
  deploy: Deploy,
  planned: Planned,
  files: readonly FileObject[],
  rest: () => Promise<DeployResult>,
): Promise<DeployResult> {
  const trouble = await applyAhead(deploy, planned, files);
  if (trouble.length > 0) return unchanged(overall(trouble), summarize(trouble).message, trouble);
  return rest().catch((error: unknown) => {
    if (!(error instanceof InvalidError)) throw error;
    const verdict = verdictOn({ kind: 'Release', metadata: deploy.release }, 'failed', error.message, [
      rejectionCause(error.message),
    ]);
    const names = enumerate(files.map(({ address }) => nameOf(address)));
    return unchanged('failed', `${error.message}; only ${names} ${files.length > 1 ? 'were' : 'was'} created`, [
      verdict,
    ]);
  });
}

async function shipHeld(deploy: Deploy, held: HeldRelease): Promise<DeployResult> {
  const loaded = await load(deploy, held.journal);
  const moves = movesWhileWaiting(held);
  if (moves) deploy.run.emit(warning(`${moves}; this replaces that. --if-revision would have stopped it`));
  if (loaded.crds.length === 0) return ship(deploy, held, loaded.stored, loaded.shipment);
  return afterCreating(deploy, await planWith(deploy, loaded), loaded.crds, async () => {
    const { stored, shipment } = await load(deploy, held.journal);
    return ship(deploy, held, stored, shipment);
  });
}

/** Plans without the Lease. */
export async function planUnlocked(deploy: Deploy, home?: FileObject): Promise<Planned> {
  return planWith(
    deploy,
    await load(deploy, await Journal.open(interruptibleRun(deploy).client, deploy.release)),
    home,
  );
}

async function deployInto(deploy: Deploy, namespaceInFiles: FileObject | undefined): Promise<DeployResult> {
  const { run, request, release } = deploy;
  const home = namespaceInFiles ?? (await missingNamespace(deploy));
  if (request.mode === 'dry-run') return rehearse(deploy, await planUnlocked(deploy, home));
  const underLease = () =>
    withLease(interruptibleRun(deploy), run, { release, purpose: 'a deploy' }, (held) => shipHeld(deploy, held));
  // The Lease and the journal need their namespace, so it comes first, after all the checks that can do without it.
  return home ? afterCreating(deploy, await planUnlocked(deploy, home), [home], underLease) : underLease();
}

/** Plans a deploy and, unless it is a dry run, carries it out. It throws only while nothing has changed. */
export function deployRelease(deploy: Deploy, namespaceInFiles?: FileObject): Promise<DeployResult> {
  return deployInto(deploy, namespaceInFiles).catch((error: unknown) => {
    if (error instanceof UnmetPrecondition) return unchanged(error.outcome, error.message);
    if (error instanceof LeaseBusyError) return unchanged('failed', error.message);
    if (error instanceof LeaseLostError) return unchanged('superseded', error.message);
    throw error;
  });
}
