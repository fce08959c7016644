import { allDone } from '../base/all-done.js';
import { hasCode } from '../kube/errors.js';
import { identityOf } from '../kube/identity.js';
import { isAppliedField } from '../kube/managed-fields.js';
import type { Unstructured } from '../kube/objects.js';
import type { Address } from '../kube/resources.js';
import { follow } from '../rollout/follow/follow.js';
import type { FollowOptions } from '../rollout/follow/follower.js';
import { deletedResource, unreadable } from '../rollout/follow/resource-tracker.js';
import { targetsFor } from '../rollout/release-targets.js';
import type { Run } from '../rollout/run.js';
import { warning } from '../rollout/run.js';
import { verdictOn } from '../rollout/server-errors.js';
import type { NamedTarget } from '../rollout/targets/find.js';
import { asWorkload, isJobType, isWorkloadType } from '../rollout/workloads.js';
import { DELETED } from '../verdict/judge.js';
import { treatmentOf } from '../verdict/resources/kinds.js';
import { warnsAs } from '../verdict/resources/types.js';
import { warningsIn, worstVerdictsFirst } from '../verdict/summary.js';
import type { AnyVerdict, Cause, WorkloadKind } from '../verdict/types.js';
import { canariesOf } from './canary.js';
import { isUnfinished } from './journal/journal.js';
import type { Release } from './release.js';
import type { StoredRelease } from './stored.js';
import { bodyFromHelm, currentPoint, isChart, openExisting } from './stored.js';

const DELETED_STATEFULSET: Cause = {
  ...DELETED,
  hint: 'If `upgrade commit` removed it as the old side, deploy files that no longer hold it. Otherwise find out who or what deleted it, and deploy it again if it should run.',
};

async function addressesIn({ client }: Run, stored: StoredRelease): Promise<Address[]> {
  const { journal } = stored;
  const point = isChart(stored) ? currentPoint(stored) : (journal.current ?? journal.points.at(-1));
  const { inventory } = await (point ? journal.read(point, 'readable') : bodyFromHelm(client, stored));
  return inventory.filter(({ dropped }) => !dropped).map(({ address }) => address);
}

export async function workloadsOfRelease(
  run: Run,
  release: Release,
  kinds: readonly WorkloadKind[],
): Promise<NamedTarget[]> {
  const addresses = (await addressesIn(run, await openExisting(run, release))).filter(({ resource }) =>
    isWorkloadType(resource),
  );
  return addresses.flatMap((address) =>
    kinds.filter((kind) => kind === address.resource.kind).map((kind) => ({ ...identityOf(address), kind })),
  );
}

/** Jobs and Pods are often hooks, or cleared away once they are done. */
function deletedVerdicts(address: Address): AnyVerdict[] {
  const { resource, ...metadata } = address;
  const { kind } = resource;
  if (isJobType(resource) || treatmentOf(resource) === 'pod') return [];
  if (!isWorkloadType(resource)) return [deletedResource(address)];
  return [
    verdictOn({ kind, metadata }, 'failed', DELETED.message, [kind === 'StatefulSet' ? DELETED_STATEFULSET : DELETED]),
  ];
}

/** Every object of the release whose kind has a status. */
export async function judgeRelease(
  run: Run,
  stored: StoredRelease,
  options: Pick<FollowOptions, 'watch' | 'failFast'>,
): Promise<AnyVerdict[]> {
  const addresses = (await addressesIn(run, stored)).filter(
    ({ resource }) => isWorkloadType(resource) || isJobType(resource) || treatmentOf(resource),
  );
  const unread: AnyVerdict[] = [];
  // Only a deploy that has finished vouches for its objects being there.
  const point = currentPoint(stored);
  const mustExist = point ? !isUnfinished(point) : isChart(stored) && stored.latest?.info.status === 'deployed';
  const read = async (address: Address) => {
    try {
      const object = await run.client.get<Unstructured>(address);
      if (!object && mustExist) unread.push(...deletedVerdicts(address));
      return object ? [{ address, object }] : [];
    } catch (error) {
      if (!hasCode(error, 403) || isWorkloadType(address.resource)) throw error;
      unread.push({
        ...deletedResource(address),
        ...warnsAs('unknown', unreadable(address, error, 'get, list and watch')),
      });
      return [];
    }
  };
  const found = (await allDone(addresses.map(read))).flat();
  for (const message of warningsIn(unread)) run.emit(warning(message));
  const workloads = found.flatMap(({ object }) => asWorkload(object) ?? []);
  const targets = found.flatMap(({ address, object }) =>
    targetsFor(address, object, { role: 'listed', workloads }, (workload) => ({
      workload,
      apiVersion: isJobType(object) ? object.apiVersion : undefined,
      isMeantToRun: !isAppliedField(object, ['f:spec', 'f:suspend']),
    })),
  );
  const { current } = stored.journal;
  const canaries = current && isUnfinished(current) ? await canariesOf(run.client, workloads) : [];
  return worstVerdictsFirst([
    ...unread,
    ...(await follow(run, [...targets, ...canaries.map((workload) => ({ workload }))], {
      ...options,
      isRelease: true,
    })),
  ]);
}
