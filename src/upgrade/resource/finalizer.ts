import type { Client } from '../../kube/client.js';
import { UPGRADES, type Upgrade, WRITER } from './upgrade.js';

export const FINALIZER = 'rollwright.dev/upgrade';

export function hasFinalizer({ metadata }: Pick<Upgrade, 'metadata'>): boolean {
  return metadata.finalizers?.includes(FINALIZER) ?? false;
}

/** A patch replaces the whole list, so it goes under a precondition on the version that was read. */
export function setFinalizer(client: Client, { metadata }: Upgrade, isHeld: boolean): Promise<Upgrade> {
  const { namespace, name, resourceVersion, finalizers = [] } = metadata;
  const others = finalizers.filter((finalizer) => finalizer !== FINALIZER);
  const body = { metadata: { resourceVersion, finalizers: isHeld ? [...others, FINALIZER] : others } };
  return client.patch<Upgrade>({ resource: UPGRADES, namespace, name }, { type: 'merge', body }, WRITER);
}
