import type { ConfigMap, Service } from 'kubernetes-types/core/v1.js';
import { allDone } from '../../base/all-done.js';
import type { Client } from '../../kube/client.js';
import { InvalidError } from '../../kube/errors.js';
import { LOCKED_SERVICES, POD_NAME } from '../../locks/upgrade-objects.js';
import type { ClusterState } from '../cluster-state.js';
import type { Driver } from '../drivers/driver.js';
import type { UpgradeRecord } from '../resource/record.js';
import { membersOf } from '../resource/record.js';
import { createOnce, ownedByUpgrade } from './create.js';
import { readFiles } from './files.js';
import { createUnderOriginalNames } from './keep-name.js';
import type { GreenManifests } from './manifests.js';
import { greenInputsOf, greenManifestsOf } from './manifests.js';

/** It also shows users who may not read Upgrades which objects this one has locked. */
export function createLinkService(
  client: Client,
  cluster: ClusterState,
  { port = 0, leader = 0, services = [] }: Pick<UpgradeRecord, 'port' | 'leader' | 'services'>,
  side: string,
): Promise<Service> {
  const annotations = { [LOCKED_SERVICES]: services.map(({ name }) => name).join() };
  const spec = { publishNotReadyAddresses: true, selector: { [POD_NAME]: `${side}-${leader}` }, ports: [{ port }] };
  const metadata = { ...ownedByUpgrade(cluster, side, 'link'), annotations };
  return createOnce<Service>(client, cluster, { apiVersion: 'v1', kind: 'Service', metadata, spec });
}

/** Green under a name of ours. */
async function greenOf(client: Client, cluster: ClusterState, driver: Driver): Promise<GreenManifests> {
  const { upgrade, record } = cluster;
  const blue = cluster.side('blue');
  const gone = membersOf(record.blue).find((member) => !cluster.statefulSetOf(member));
  if (!blue || gone) throw new InvalidError(`statefulset/${gone?.name} was deleted`);
  // Ours are pinned by now, to a pod or a revision of blue's, and so still select it.
  const from = {
    spec: upgrade.spec,
    files: await readFiles(client, upgrade),
    services: [...cluster.services.values()],
    isOurs: (object: ConfigMap) => cluster.isOurs(object),
  };
  return greenManifestsOf(await greenInputsOf(client, blue, from, driver), record.green?.name ?? '');
}

/** Makes the links and, the first time, green's primary. */
export async function provision(client: Client, cluster: ClusterState, driver: Driver): Promise<void> {
  const { blue, green, done, isRenaming } = cluster.record;
  await allDone([blue, green].map((side) => createLinkService(client, cluster, cluster.record, side?.name ?? '')));
  if (done?.includes('provision')) return;
  if (isRenaming) return createUnderOriginalNames(client, cluster, driver, 'primary');
  const { statefulSet, peers, configMaps } = await greenOf(client, cluster, driver);
  await allDone([peers, ...configMaps].map((object) => createOnce(client, cluster, object)));
  await createOnce(client, cluster, statefulSet);
}

export async function provisionFollowers(client: Client, cluster: ClusterState, driver: Driver): Promise<void> {
  const green = cluster.side('green');
  if (green) await driver.expectFollowers?.(green);
  if (cluster.record.isRenaming) return createUnderOriginalNames(client, cluster, driver, 'followers');
  const { followers } = await greenOf(client, cluster, driver);
  await allDone(followers.map((follower) => createOnce(client, cluster, follower)));
}
