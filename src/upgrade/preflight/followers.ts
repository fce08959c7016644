// Which other StatefulSets belong to blue.

import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { ConfigMap, Pod, Service } from 'kubernetes-types/core/v1.js';
import { sameJson } from '../../base/equality.js';
import type { Client } from '../../kube/client.js';
import { SIDE_LABEL } from '../../locks/upgrade-objects.js';
import { labelOf } from '../../verdict/ownership.js';
import { memberOf } from '../cluster-state.js';
import type { Driver, Member, Side } from '../drivers/driver.js';
import { isAt } from '../drivers/replicas.js';
import { engineImageOf, readConfigMaps } from '../green/desired.js';
import { hostRenamer, podRenamer, renamedPod } from '../green/renaming.js';
import { servicesOf } from '../routing/selectors.js';

const repositoryOf = (image = '') => image.replace(/@.*|:[^:/]*$/g, '');

/** A replica that is down or cut off is unknown to its primary. It still runs the same server, and is told to follow it. */
function looksLikeFollower(
  candidate: StatefulSet,
  primary: Member,
  services: readonly Service[],
  used: readonly ConfigMap[],
  driver: Driver,
): boolean {
  const pod = candidate.spec?.template.spec;
  const names = servicesOf(services, primary.pods).map(({ metadata }) => metadata?.name ?? '');
  const [pods, hosts] = [podRenamer(primary.statefulSet, '?', '?'), hostRenamer(names, '?')];
  const rename = (text: string) => hosts(pods(text));
  const texts = used.flatMap(({ data }) => Object.values(data ?? {}));
  const isServer =
    candidate.spec?.volumeClaimTemplates?.length || servicesOf(services, [candidate.spec?.template ?? {}]).length > 0;
  return Boolean(
    pod &&
      isServer &&
      repositoryOf(engineImageOf(candidate, driver)) === repositoryOf(engineImageOf(primary.statefulSet, driver)) &&
      (!sameJson(renamedPod(pod, rename), renamedPod(pod, String)) || texts.some((text) => rename(text) !== text)),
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
      return isReported ||
        looksLikeFollower(statefulSet, primary, services, await readConfigMaps(client, [statefulSet]), driver)
        ? [member]
        : [];
    }),
  );
  return found.flat();
}
