import { sameJson } from '../../base/equality.js';
import { didYouMean } from '../../base/suggestion.js';
import type { Client } from '../../kube/client.js';
import { hasCode, InvalidError } from '../../kube/errors.js';
import { pause } from '../../kube/http/retry.js';
import { ensureDefinition } from '../resource/crd-install.js';
import { look, looking } from './follow.js';
import { type Preflight, preflight } from '../preflight/preflight.js';
import { isFinal, readUpgrade, UPGRADES, type Upgrade, type UpgradeName, WRITER } from '../resource/upgrade.js';
import type { UpgradeSpec } from '../resource/schema.js';
import { commitObstacle, lastingObstacle } from '../step/switched.js';
import type { Call } from '../../api/call.js';
import type { UpgradeOptions } from '../../api/options.js';
import { refusalOf } from './report.js';

// Each verb checks that its wish can be met, and only then writes it into the Upgrade's spec.

/** An operator's switch is shorter, so it gets this long to take the Lease first. */
const HEAD_START = 300;
/** What went with a wish that is taken back must not apply to the next. */
export const NO_CHOICES = { force: false, keepName: false, deleteVolumes: false };

export async function findUpgrade(client: Client, name: UpgradeName): Promise<Upgrade> {
  const upgrade = await readUpgrade(client, name);
  if (upgrade) return upgrade;
  const { items } = await client
    .with({ retryTimeout: 0 })
    .list<Upgrade>({ resource: UPGRADES, namespace: name.namespace })
    .catch(() => ({ items: [] }));
  const known = items.map(({ metadata }) => metadata.name);
  throw new InvalidError(
    `there is no upgrade ${name.name} in namespace ${name.namespace}${didYouMean(name.name, known)}`,
  );
}

export async function setWish(
  client: Client,
  { metadata: { namespace, name, uid } }: Upgrade,
  spec: Partial<UpgradeSpec>,
): Promise<Upgrade> {
  return client
    .patch<Upgrade>(
      { resource: UPGRADES, namespace, name },
      { type: 'merge', body: { metadata: { uid }, spec } },
      WRITER,
    )
    .catch((error: unknown) => {
      throw hasCode(error, 422) ? new InvalidError(error.message) : error;
    });
}

export async function check(call: Call, name: UpgradeName, spec: UpgradeSpec): Promise<Preflight> {
  const found = await looking(call.client, name.namespace, spec, (driver) =>
    preflight(call.client, driver, name, spec),
  );
  if (found.record.obstacles.length > 0) throw new InvalidError(refusalOf(name.name, found.record.obstacles));
  for (const message of found.warnings) call.emit({ type: 'warning', message });
  return found;
}

/** Refuses where an open Upgrade is to another green, or is already ending. */
export function checkResumable({ metadata: { name, namespace }, spec, status }: Upgrade, wanted: UpgradeSpec): void {
  const green = ({ images = [], patch, configMaps, auth }: UpgradeSpec) => ({ images, patch, configMaps, auth });
  const isEnding = (spec.state === 'Committed' || spec.state === 'RolledBack') && !status?.refusal;
  if (!isEnding && sameJson(green(spec), green(wanted))) return;
  const problem = isEnding ? `is on its way to ${spec.state}` : 'was started with other arguments';
  throw new InvalidError(
    `an upgrade of statefulset/${name} is open, and ${problem}; see: rollwright upgrade status ${name} -n ${namespace}`,
  );
}

export async function begin(
  call: Call,
  name: UpgradeName,
  spec: UpgradeSpec,
  interrupt: AbortSignal,
): Promise<Upgrade> {
  const { client } = call;
  const existing = await readUpgrade(client, name);
  if (existing && !isFinal(existing.status?.phase)) {
    checkResumable(existing, spec);
    interrupt.throwIfAborted();
    const state = existing.status?.phase === 'Switched' ? 'Switched' : spec.state;
    return setWish(client, existing, { ...NO_CHOICES, limits: spec.limits, state });
  }
  await check(call, name, spec);
  interrupt.throwIfAborted();
  await ensureDefinition(client);
  if (existing) {
    const { uid } = existing.metadata;
    // A command that was killed at the very end may have left ours on it.
    await client.patch(
      { ...name, resource: UPGRADES },
      { type: 'merge', body: { metadata: { uid, finalizers: null } } },
      WRITER,
    );
    await client.delete({ ...name, resource: UPGRADES }, { uid });
  }
  const { apiVersion, kind } = UPGRADES;
  const created = await client
    .create<Upgrade>(
      { resource: UPGRADES, namespace: name.namespace },
      { apiVersion, kind, metadata: name, spec },
      WRITER,
    )
    .catch(async (error: unknown) => {
      if (!hasCode(error, 409)) throw hasCode(error, 422) ? new InvalidError(error.message) : error;
      const first = await findUpgrade(client, name);
      checkResumable(first, spec);
      return first;
    });
  await pause(HEAD_START, client.signal);
  return created;
}

export type Steering = Extract<UpgradeOptions, { action: 'switch' | 'rollback' | 'commit' }>;

/** The change to the spec, or none where the Upgrade is already on that way. */
export async function wishFor(
  call: Call,
  upgrade: Upgrade,
  options: Steering,
): Promise<Partial<UpgradeSpec> | undefined> {
  const { metadata, spec, status } = upgrade;
  const phase = status?.phase ?? 'Checking';
  const isCommitting = phase === 'Committing' || phase === 'Committed';
  const isGoingBack = phase === 'RollingBack' || phase === 'RolledBack' || phase === 'Refused';
  const refuse = (why: string) => new InvalidError(`upgrade ${metadata.name} ${why}`);
  if (options.action !== 'rollback' && isGoingBack)
    throw refuse(`is ${phase}, so there is nothing to ${options.action}`);
  switch (options.action) {
    case 'switch':
      return isCommitting || (spec.state === 'Committed' && !status?.refusal)
        ? undefined
        : { ...NO_CHOICES, state: 'Switched' };
    case 'rollback': {
      if (isCommitting)
        throw refuse(`is ${phase}, so blue is gone or going; to go back, start an upgrade to the old image`);
      const force = options.force ?? false;
      if (isGoingBack) return force && !isFinal(phase) ? { force } : undefined;
      const seen = phase === 'Switched' && !force ? await look(call.client, upgrade) : undefined;
      const obstacle = seen && lastingObstacle(seen);
      const cure = seen?.blue.view?.isWiped ? '' : '. --force goes back all the same';
      if (obstacle) throw new InvalidError(`a rollback would lose writes: ${obstacle}${cure}`);
      return { state: 'RolledBack', force };
    }
    case 'commit': {
      const choices = { keepName: options.keepName ?? false, deleteVolumes: options.deleteVolumes ?? false };
      const begun = status?.record.commit;
      if (isCommitting && begun && (choices.keepName || choices.deleteVolumes) && !sameJson(begun, choices))
        throw refuse(`is ${phase} already, with other flags`);
      if (isCommitting) return undefined;
      if (phase !== 'Switched')
        throw refuse(
          `is ${phase}, and only one that is Switched can be committed; run: rollwright upgrade switch ${metadata.name} -n ${metadata.namespace}`,
        );
      const seen = await look(call.client, upgrade);
      const obstacle = commitObstacle({ ...seen, wish: { ...seen.wish, ...choices } });
      if (obstacle) throw new InvalidError(obstacle);
      return { state: 'Committed', ...choices };
    }
  }
}
