import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { Service } from 'kubernetes-types/core/v1.js';
import { sameJson } from '../../base/equality.js';
import type { Client } from '../../kube/client.js';
import { InvalidError } from '../../kube/errors.js';
import { isRejection } from '../../kube/http/retry.js';
import { KNOWN } from '../../kube/resources.js';
import type { ClusterState } from '../cluster-state.js';
import { createLinkService } from '../green/provision.js';
import type { UpgradePlan } from '../resource/record.js';
import { membersOf } from '../resource/record.js';
import { deployConflicts } from './deploy-conflicts.js';
import { templateLockErrors } from './template-policy.js';

async function lockAndCheck(
  client: Client,
  cluster: ClusterState,
  plan: UpgradePlan,
  generations: readonly (number | undefined)[],
): Promise<string[]> {
  const { namespace, name } = cluster.upgrade.metadata;
  const [recorded, members] = [plan.services, membersOf(plan.blue)];
  await createLinkService(client, cluster, plan, name);

  const read = async () => {
    const [found, { items }] = await Promise.all([
      Promise.all(members.map(({ name }) => client.get<StatefulSet>({ resource: KNOWN.StatefulSet, namespace, name }))),
      client.list<Service>({ resource: KNOWN.Service, namespace }),
    ]);
    const services = recorded.flatMap(
      (moved) =>
        items.find(({ metadata, spec }) => metadata?.name === moved.name && sameJson(spec?.selector, moved.selector)) ??
        [],
    );
    const blue = found.flatMap((one, i) =>
      one && one.metadata?.uid === members[i]?.uid && one.metadata?.generation === generations[i] ? one : [],
    );
    if (blue.length === members.length && services.length === recorded.length) return { blue, services };
    throw new InvalidError(`statefulset/${name} or one of its Services changed during the preflight; start again`);
  };
  const { blue, services } = await read();
  const conflicts = await deployConflicts(client, blue, services);
  if (conflicts.length > 0) return conflicts;
  // A deploy may have ended since the first read.
  await read();
  return templateLockErrors(client, blue, recorded, false);
}

/**
 * Locks blue and its Services after a preflight that has passed, and resolves to the reasons why the upgrade cannot go
 * on. Blue's link Service is the lock, so nothing of the user's is written to while a deploy may still have it.
 */
export function acquireLock(
  client: Client,
  cluster: ClusterState,
  plan: UpgradePlan,
  generations: readonly (number | undefined)[],
): Promise<string[]> {
  return lockAndCheck(client, cluster, plan, generations).catch((error: unknown) =>
    error instanceof InvalidError || isRejection(error) ? [error.message] : Promise.reject(error),
  );
}
