// Which other StatefulSets belong to blue.

import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { ConfigMap, Pod, Service } from 'kubernetes-types/core/v1.js';
import type { Client } from '../../kube/client.js';
import { SIDE_LABEL } from '../../locks/upgrade-objects.js';
import { labelOf } from '../../verdict/ownership.js';
import { isReady } from '../../verdict/pods/pod.js';
import { memberOf } from '../cluster-state.js';
import type { Driver, Member, Side } from '../drivers/driver.js';
import { isAt } from '../drivers/replicas.js';
import { engineImageOf, readConfigMaps } from '../green/desired.js';
import { hostRenamer, mentions, podRenamer } from '../green/renaming.js';
import { servicesOf } from '../routing/selectors.js';

const repositoryOf = (image = '') => image.replace(/@.*/, '').replace(/^.*\/|:[^:/]*$/g, '');

/** A replica that is down or cut off is unknown to its primary. It still runs the same server, and is told to follow it. */
function looksLikeFollower(
  candidate: StatefulSet,
  primary: Member,
  services: readonly Service[],
  used: readonly ConfigMap[],
  driver: Driver,
): boolean {
  const names = servicesOf(services, primary.pods).map(({ metadata }) => metadata?.name ?? '');
  const renamers = [podRenamer(primary.statefulSet, '?', '?'), hostRenamer(names, candidate.metadata?.namespace, '?')];
  const [own, theirs] = [primary.statefulSet, candidate].map((one) => repositoryOf(engineImageOf(one, driver)));
  return own === theirs && renamers.some((rename) => mentions(candidate, used, rename));
}

/** One that is ready and no replica is a client, such as a backup that uses the server's image. */
async function isDownOrReplica({ statefulSet, pods }: Member, driver: Driver): Promise<boolean> {
  const [pod] = pods;
  return (
    !pod || pods.filter(isReady).length < (statefulSet.spec?.replicas ?? 1) || (await driver.isReplica?.(pod)) === true
  );
}

/** Those whose pods the primary reports as its replicas, and those that are meant to be. A copy that an upgrade left is none. */
export async function findFollowers(
  client: Client,
  driver: Driver,
  primary: Side,
  { statefulSets, services, pods }: { statefulSets: StatefulSet[]; services: Service[]; pods: Pod[] },
): Promise<Member[]> {
  const sideOf = ({ spec }: StatefulSet) => labelOf(spec?.template ?? {}, SIDE_LABEL);
  const others = statefulSets.filter(
    (one) =>
      one.metadata?.name !== primary.name && one.spec?.replicas !== 0 && sideOf(one) === sideOf(primary.statefulSet),
  );
  if (others.length === 0 || primary.pods.length === 0 || !driver.replicaAddresses) return [];
  const addresses = await driver.replicaAddresses(primary);
  const found = await Promise.all(
    others.map(async (statefulSet) => {
      const member = memberOf(statefulSet, pods);
      const isReported = member.pods.some((pod) => addresses.some((address) => isAt(address, pod)));
      if (isReported) return [member];
      const used = await readConfigMaps(client, [statefulSet]);
      return looksLikeFollower(statefulSet, primary, services, used, driver) && (await isDownOrReplica(member, driver))
        ? [member]
        : [];
    }),
  );
  return found.flat();
}
