import type { ObjectMeta } from 'kubernetes-types/meta/v1.js';
import type { Client } from '../../kube/client.js';
import type { LeaseName } from '../../kube/lease.js';
import { isFinal, UPGRADES } from '../../locks/upgrade-objects.js';
import type { UpgradeSpec, UpgradeStatus } from './schema.js';

export { isFinal, UPGRADES };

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

export function readUpgrade(client: Client, name: UpgradeName): Promise<Upgrade | undefined> {
  return client.get<Upgrade>({ ...name, resource: UPGRADES });
}

export function leaseOf({ namespace, name }: UpgradeName): LeaseName {
  return { namespace, name: `rollwright-upgrade.${name}` };
}
