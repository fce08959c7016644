import type { Client } from '../../kube/client.js';
import { forwardPort } from '../../kube/port-forward.js';
import type { Verdict } from '../../verdict/types.js';
import { ClusterState } from '../cluster-state.js';
import { type Dial, type Driver, podAddress } from '../drivers/driver.js';
import { openDriver } from '../drivers/registry.js';
import { Observer } from '../reconciler/observer.js';
import type { SwitchedRecord } from '../resource/record.js';
import type { UpgradeSpec } from '../resource/schema.js';
import type { Upgrade } from '../resource/upgrade.js';
import { recordOf } from '../resource/upgrade.js';
import type { UpgradeObservation } from '../step/types.js';

export function dialThrough(client: Client): Dial {
  return (pod, port) => forwardPort(client, podAddress(pod), port);
}

/** Runs some work with a driver that only reads, and so needs no Lease. */
export async function withReadOnlyDriver<T>(
  client: Client,
  namespace: string,
  spec: UpgradeSpec,
  work: (driver: Driver) => Promise<T>,
): Promise<T> {
  const dial = dialThrough(client);
  const driver = await openDriver(spec.driver, {
    client,
    clock: client.clock,
    namespace,
    auth: spec.auth,
    dial,
    holder: undefined,
    confirm: async () => {},
  });
  return work(driver).finally(() => driver.close());
}

export type SwitchedSides = UpgradeObservation<SwitchedRecord> & { greenVerdict: Verdict | undefined };

/** How both sides of an Upgrade in the phase Switched stand this moment, whoever runs the reconciler. */
export async function observeSwitched(client: Client, upgrade: Upgrade): Promise<SwitchedSides | undefined> {
  const record = recordOf(upgrade);
  if (record.stage !== 'Switched' || record.isRenaming) return undefined;
  const cluster = await ClusterState.read(client, upgrade);
  const observer = new Observer(client);
  const observation = await withReadOnlyDriver(client, cluster.namespace, upgrade.spec, (driver) =>
    observer.observe(cluster, driver),
  );
  return { ...observation, record, greenVerdict: observer.greenVerdict };
}
