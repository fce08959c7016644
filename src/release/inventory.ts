import { allDone } from '../base/all-done.js';
import { hasCode, InvalidError } from '../kube/errors.js';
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
import { isUnfinished, Journal } from './journal/journal.js';
import { noSuchRelease, type Release } from './release.js';

const DELETED_STATEFULSET: Cause = {
  ...DELETED,
  hint: 'If `upgrade commit` removed it as the old side, deploy files that no longer hold it. Otherwise find out who or what deleted it, and deploy it again if it should run.',
};

/** Refuses a release that does not exist, or that lacks one of the revisions. */
export async function openExisting(
  run: Run,
  release: Release,
  revisions: readonly (number | undefined)[] = [],
): Promise<Journal> {
  const journal = await Journal.open(run.client, release);
  const numbers = journal.points.map((point) => point.revision);
  if (numbers.length === 0) throw noSuchRelease(release);
  const absent = revisions.find((number) => number !== undefined && !numbers.includes(number));
  if (absent !== undefined)
    throw new InvalidError(`release/${release.name} has no revision ${absent}; it has ${numbers.join(', ')}`);
  return journal;
}

async function addressesIn(journal: Journal): Promise<Address[]> {
  const point = journal.current ?? journal.points.at(-1);
  const inventory = point ? (await journal.read(point, 'readable')).inventory : [];
  return inventory.filter(({ dropped }) => !dropped).map(({ address }) => address);
}

export async function workloadsOfRelease(
  run: Run,
  release: Release,
  kinds: readonly WorkloadKind[],
): Promise<NamedTarget[]> {
  const addresses = (await addressesIn(await openExisting(run, release))).filter(({ resource }) =>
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
  journal: Journal,
  options: Pick<FollowOptions, 'watch' | 'failFast'>,
): Promise<AnyVerdict[]> {
  const addresses = (await addressesIn(journal)).filter(
    ({ resource }) => isWorkloadType(resource) || isJobType(resource) || treatmentOf(resource),
  );
  const unread: AnyVerdict[] = [];
  // Only a deploy that has finished vouches for its objects being there.
  const mustExist = journal.current && !isUnfinished(journal.current);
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
  return worstVerdictsFirst([...unread, ...(await follow(run, targets, { ...options, isRelease: true }))]);
}
