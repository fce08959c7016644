import type { ObjectMeta } from 'kubernetes-types/meta/v1.js';
import * as z from 'zod/mini';
import { parseDuration } from '../../base/duration.js';
import { sameJson } from '../../base/equality.js';
import type { Client } from '../../kube/client.js';
import { InvalidError, messageOf } from '../../kube/errors.js';
import type { LeaseName } from '../../kube/lease.js';
import { isFinal, UPGRADES } from '../../locks/upgrade-objects.js';
import type { UpgradeRecord } from './record.js';
import { decodeRecord } from './record-format.js';
import type { UpgradeSpec, UpgradeStatus } from './schema.js';
import { specSchema, statusSchema } from './schema.js';

export { isFinal, UPGRADES };

const storedSchema = z.object({ spec: specSchema, status: z.optional(statusSchema) });

export const LONGEST_PAUSE = 300_000;

export const WRITER = { fieldManager: 'rollwright-upgrade' };

/** It is named after its StatefulSet, and reaches nothing outside its own namespace. */
export interface Upgrade {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta & { name: string; namespace: string };
  spec: UpgradeSpec;
  status?: UpgradeStatus;
}

export interface UpgradeName {
  namespace: string;
  name: string;
}

function problemIn({ spec, status }: Upgrade): string | undefined {
  const parsed = storedSchema.safeParse({ spec, status });
  if (!parsed.success)
    return `${parsed.error.issues[0]?.path.join('.')} has a value that this rollwright does not know`;
  // The next write of the status would drop them.
  if (!sameJson(parsed.data.status?.record, status?.record))
    return 'status.record has fields that this rollwright does not know';
  try {
    decodeRecord(status?.record);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

/** Every Upgrade that is acted or reported on passes through here. */
export function validated(upgrade: Upgrade): Upgrade {
  const problem = problemIn(upgrade);
  if (!problem) return upgrade;
  throw new InvalidError(
    `upgrade ${upgrade.metadata.name} cannot be read, and is left as it is: ${problem}. If a newer rollwright wrote it, use that one; if it was edited by hand, take the edit back`,
  );
}

export async function readUpgrade(client: Client, name: UpgradeName): Promise<Upgrade | undefined> {
  const upgrade = await client.get<Upgrade>({ ...name, resource: UPGRADES });
  return upgrade && validated(upgrade);
}

export function recordOf({ status }: Pick<Upgrade, 'status'>): UpgradeRecord {
  return decodeRecord(status?.record);
}

/** Whether writes may be standing still. It also takes an Upgrade from a watch, which is not validated. */
export function isSwitching(upgrade: Upgrade | undefined): boolean {
  const stored = upgrade?.status?.record;
  return (stored?.version2?.switchover ?? stored?.handover) !== undefined;
}

/** In milliseconds. */
export function maxPauseOf({ maxPause = '1s' }: Pick<UpgradeSpec, 'maxPause'>): number {
  return Math.min(parseDuration(maxPause) ?? 0, LONGEST_PAUSE);
}

export function conditionIn({ status }: Upgrade, type: 'Ready' | 'Progressing'): string | undefined {
  return status?.conditions?.find((condition) => condition.type === type)?.status;
}

/** Whether the reconciler has nothing more to do for the spec as it is now. */
export function isIdle(upgrade: Upgrade): boolean {
  const { metadata, status } = upgrade;
  return status?.observedGeneration === metadata.generation && conditionIn(upgrade, 'Progressing') === 'False';
}

export function leaseOf({ namespace, name }: UpgradeName): LeaseName {
  return { namespace, name: `rollwright-upgrade.${name}` };
}
