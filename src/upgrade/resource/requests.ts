import { didYouMean } from '../../base/suggestion.js';
import type { Client } from '../../kube/client.js';
import { hasCode, InvalidError } from '../../kube/errors.js';
import { UPGRADES } from '../../locks/upgrade-objects.js';
import type { UpgradeSpec } from './schema.js';
import type { Upgrade, UpgradeName } from './upgrade.js';
import { readUpgrade, WRITER } from './upgrade.js';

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

/** Commands write only the spec, and only the reconciler acts on it. */
export async function updateSpec(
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
