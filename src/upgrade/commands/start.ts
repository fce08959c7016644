import { enumerate } from '../../base/wording.js';
import type { Client } from '../../kube/client.js';
import { hasCode, InvalidError } from '../../kube/errors.js';
import { isRejection } from '../../kube/http/retry.js';
import { KNOWN } from '../../kube/resources.js';
import { isFinal, UPGRADES } from '../../locks/upgrade-objects.js';
import { imagesOf } from '../../rollout/history.js';
import type { Run } from '../../rollout/run.js';
import { warning } from '../../rollout/run.js';
import type { Files } from '../green/files.js';
import { filesSecret } from '../green/files.js';
import type { Preflight } from '../preflight/preflight.js';
import { preflight } from '../preflight/preflight.js';
import { ensureCrd, requireCurrentCrd } from '../resource/crd-install.js';
import type { UpgradePlan } from '../resource/record.js';
import { findUpgrade, updateSpec } from '../resource/requests.js';
import type { MovedService, UpgradeSpec } from '../resource/schema.js';
import type { Upgrade, UpgradeName } from '../resource/upgrade.js';
import { readUpgrade, WRITER } from '../resource/upgrade.js';
import { decideResume } from '../step/commands.js';
import type { FilesSource } from './files.js';
import { reviewFiles } from './files.js';
import { followUpgrade } from './follow.js';
import { withReadOnlyDriver } from './inspect.js';
import type { UpgradeResult } from './report.js';
import { refusalOf, reportOn } from './report.js';
import { stateOf } from './state.js';

/** An operator's switch is shorter, so it gets this long to take the Lease first. */
const OPERATOR_HEAD_START = 300;

export interface StartRequest {
  name: UpgradeName;
  spec: UpgradeSpec;
  /** What `spec.files` is to hold, once it is known which of the objects the upgrade replaces. */
  source?: FilesSource | undefined;
}

async function passPreflight(
  run: Run,
  { name, spec, source }: StartRequest,
): Promise<Preflight & { plan: UpgradePlan; files: Files | undefined }> {
  const found = await withReadOnlyDriver(run.client, name.namespace, spec, (driver) =>
    preflight(run.client, driver, name, spec, async () => source?.files),
  );
  if (!found.plan) throw new InvalidError(refusalOf(name.name, found.errors));
  const reviewed = source && (await reviewFiles(run.client, source, found.plan));
  if (reviewed?.errors.length) throw new InvalidError(refusalOf(name.name, reviewed.errors));
  for (const message of [...found.warnings, ...(reviewed?.warnings ?? [])]) run.emit(warning(message));
  return { ...found, plan: found.plan, files: reviewed?.files };
}

/** The change to the spec that resumes it. */
function resumed(open: Upgrade, wanted: UpgradeSpec): Partial<UpgradeSpec> {
  const decision = decideResume(open, wanted);
  if (decision.type === 'refuse') throw new InvalidError(decision.message);
  return { ...decision.spec, limits: wanted.limits, maxPause: wanted.maxPause };
}

async function deleteFinished(client: Client, { metadata: { namespace, name, uid } }: Upgrade): Promise<void> {
  const address = { resource: UPGRADES, namespace, name };
  // A command that was killed at the very end may have left ours on it.
  await client.patch(address, { type: 'merge', body: { metadata: { uid, finalizers: null } } }, WRITER);
  await client.delete(address, { uid });
}

async function create(client: Client, name: UpgradeName, spec: UpgradeSpec): Promise<Upgrade> {
  const { apiVersion, kind } = UPGRADES;
  try {
    return await client.create<Upgrade>(
      { resource: UPGRADES, namespace: name.namespace },
      { apiVersion, kind, metadata: name, spec },
      WRITER,
    );
  } catch (error) {
    if (!hasCode(error, 409)) throw hasCode(error, 422) ? new InvalidError(error.message) : error;
    // Another command came first. It will do, if it asked for the same.
    const first = await findUpgrade(client, name);
    resumed(first, spec);
    return first;
  }
}

/** The Secret comes first, so that an operator finds it. Then the Upgrade becomes its owner. */
async function createWithFiles(client: Client, { name, spec }: StartRequest, files: Files): Promise<Upgrade> {
  const address = { resource: KNOWN.Secret, namespace: name.namespace, name: spec.files?.secretName ?? '' };
  const secret = filesSecret(name.namespace, address.name, files);
  const former = await client.get(address);
  if (former) await client.delete(address, { uid: former.metadata?.uid });
  await client.create({ resource: KNOWN.Secret, namespace: name.namespace }, secret, WRITER).catch((error: unknown) => {
    throw isRejection(error) ? new InvalidError(`the files cannot be stored for the upgrade: ${error.message}`) : error;
  });
  const created = await create(client, name, spec);
  const ownerReferences = [
    { apiVersion: created.apiVersion, kind: created.kind, name: name.name, uid: created.metadata.uid },
  ];
  await client.patch(address, { type: 'merge', body: { metadata: { ownerReferences } } }, WRITER);
  return created;
}

async function createOrResume(run: Run, request: StartRequest, interrupt: AbortSignal): Promise<Upgrade> {
  const { name, spec } = request;
  const { client } = run;
  const existing = await readUpgrade(client, name);
  if (existing && !isFinal(existing.status?.phase)) {
    const change = resumed(existing, spec);
    interrupt.throwIfAborted();
    return updateSpec(client, existing, change);
  }
  const { plan, files } = await passPreflight(run, request);
  interrupt.throwIfAborted();
  await (plan.version || spec.maxPause || spec.allowRestart
    ? requireCurrentCrd(client, name.namespace)
    : ensureCrd(client));
  if (existing) await deleteFinished(client, existing);
  const created = await (files ? createWithFiles(client, request, files) : create(client, name, spec));
  await client.clock.sleep(OPERATOR_HEAD_START, client.signal);
  return created;
}

export async function startUpgrade(run: Run, request: StartRequest, interrupt: AbortSignal): Promise<UpgradeResult> {
  const existing = await readUpgrade(run.client, request.name);
  if (existing?.metadata.deletionTimestamp) {
    // One that was deleted in mid-switch has only waited for a reconciler to end it.
    const ending = await reportOn(run, 'start', existing, await followUpgrade(run, existing, interrupt));
    if (ending.outcome === 'progressing') return ending;
  }
  const upgrade = await createOrResume(run, request, interrupt);
  return reportOn(run, 'start', upgrade, await followUpgrade(run, upgrade, interrupt));
}

export async function dryRunUpgrade(run: Run, request: StartRequest): Promise<UpgradeResult> {
  const { name, spec } = request;
  const open = await readUpgrade(run.client, name);
  if (open && !isFinal(open.status?.phase)) {
    resumed(open, spec);
    return {
      outcome: 'complete',
      message: `upgrade ${name.name} is open, and would be resumed`,
      upgrade: stateOf(open),
      plan: [],
    };
  }
  const plan = describePlan(await passPreflight(run, request), spec);
  return { outcome: 'complete', message: `statefulset/${name.name} passed the preflight; nothing was changed`, plan };
}

/** What a dry run prints. */
function describePlan(
  { plan, manifests, copiesAfter }: Preflight & { plan: UpgradePlan },
  { state }: UpgradeSpec,
): string[] {
  const [blue, green] = [plan.blue, plan.green].map((side) => `statefulset/${side.name}`);
  const listed = (services: readonly MovedService[]) =>
    enumerate(
      services.map(({ name }) => `service/${name}`),
      10,
    );
  const { services } = plan;
  const moved = listed(services.filter(({ staysWith }) => !staysWith));
  const copies = (manifests?.configMaps ?? []).map(({ metadata }) => `configmap/${metadata?.name}`);
  const volumes = plan.green.claimTemplates.length ? ['new volumes'] : [];
  return [
    `pin ${listed(services)} to ${blue}`,
    `create ${green} with ${[...imagesOf(manifests?.statefulSet.spec?.template), ...volumes, ...copies].join(', ')}`,
    copiesAfter
      ? `link ${green} to ${blue}, and copy what cannot be linked`
      : `copy the data from ${blue}, and follow its writes`,
    ...(manifests?.followers ?? []).map(
      ({ metadata, spec }, i) =>
        `create statefulset/${metadata?.name} with ${imagesOf(spec?.template).join(', ')}, in the place of statefulset/${plan.blue.followers?.[i]?.name}`,
    ),
    ...(state === 'Prepared'
      ? []
      : [`stop writes for a moment, move ${moved} to ${green}, and have ${blue} follow it`]),
    ...(copiesAfter && state !== 'Prepared' ? [`copy the rest from ${blue} while ${green} serves`] : []),
  ];
}
