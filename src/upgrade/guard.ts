import { reference } from '../base/wording.js';
import type { Client } from '../kube/client.js';
import { hasCode, InvalidError } from '../kube/errors.js';
import type { Address } from '../kube/resources.js';
import { isFinal, UPGRADES, type Upgrade } from './resource.js';

function holds({ metadata, status }: Upgrade, { resource: { kind }, name }: Address): boolean {
  const { blue, green, services = [] } = status?.record ?? {};
  if (kind === 'Service') return services.some((service) => service.name === name);
  return [metadata.name, blue?.name, green?.name].includes(name);
}

/** The open Upgrade that one of these StatefulSets or Services is part of. A cluster may have no such kind at all. */
export async function upgradeHolding(
  client: Client,
  addresses: readonly Address[],
  except?: string,
): Promise<{ upgrade: Upgrade; address: Address } | undefined> {
  const movable = addresses.filter(
    ({ resource: { kind, apiVersion } }) =>
      `${apiVersion}/${kind}` === 'v1/Service' || `${apiVersion}/${kind}` === 'apps/v1/StatefulSet',
  );
  const list = (namespace: string | undefined) =>
    client.list<Upgrade>({ resource: UPGRADES, namespace }).then(
      ({ items }) => items,
      (error: unknown) => (hasCode(error, 403, 404) ? [] : Promise.reject(error)),
    );
  const upgrades = (await Promise.all([...new Set(movable.map(({ namespace }) => namespace))].map(list))).flat();
  for (const upgrade of upgrades.filter(
    ({ status, metadata }) => !isFinal(status?.phase) && metadata.name !== except,
  )) {
    const address = movable.find((one) => one.namespace === upgrade.metadata.namespace && holds(upgrade, one));
    if (address) return { upgrade, address };
  }
  return undefined;
}

export function heldMessage({ upgrade: { metadata }, address }: { upgrade: Upgrade; address: Address }): string {
  const where = `${metadata.name} -n ${metadata.namespace}`;
  return `${reference({ kind: address.resource.kind, name: address.name })} is part of an open upgrade; first end that with "rollwright upgrade commit ${where}" or "rollwright upgrade rollback ${where}"`;
}

export async function refuseIfUpgrading(client: Client, addresses: readonly Address[]): Promise<void> {
  const held = await upgradeHolding(client, addresses);
  if (held) throw new InvalidError(heldMessage(held));
}
