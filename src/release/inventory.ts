import { InvalidError } from '../kube/errors.js';
import { identityOf } from '../kube/identity.js';
import type { Address } from '../kube/resources.js';
import { follow } from '../rollout/follow/follow.js';
import type { Run } from '../rollout/run.js';
import { verdictOn } from '../rollout/server-errors.js';
import type { NamedTarget } from '../rollout/targets/find.js';
import { isWorkloadType } from '../rollout/workloads.js';
import { DELETED } from '../verdict/judge.js';
import { worstVerdictsFirst } from '../verdict/summary.js';
import type { Cause, Verdict, Workload, WorkloadKind } from '../verdict/types.js';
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

async function workloadAddresses(journal: Journal): Promise<Address[]> {
  const point = journal.current ?? journal.points.at(-1);
  const inventory = point ? (await journal.read(point, 'readable')).inventory : [];
  return inventory
    .filter(({ address, dropped }) => !dropped && isWorkloadType(address.resource))
    .map(({ address }) => address);
}

export async function workloadsOfRelease(
  run: Run,
  release: Release,
  kinds: readonly WorkloadKind[],
): Promise<NamedTarget[]> {
  const addresses = await workloadAddresses(await openExisting(run, release));
  const named = addresses.flatMap((address) =>
    kinds.filter((kind) => kind === address.resource.kind).map((kind) => ({ ...identityOf(address), kind })),
  );
  if (named.length === 0) throw new InvalidError(`release/${release.name} has no ${kinds.join(' or ')}`);
  return named;
}

export async function judgeRelease(run: Run, journal: Journal, watch: boolean | undefined): Promise<Verdict[]> {
  const addresses = await workloadAddresses(journal);
  const found = await Promise.all(addresses.map((address) => run.client.get<Workload>(address)));
  // Only a deploy that has finished vouches for its workloads being there.
  const missing = journal.current && !isUnfinished(journal.current) ? addresses.filter((_, i) => !found[i]) : [];
  const deleted = missing.map(({ resource: { kind }, ...metadata }) =>
    verdictOn({ kind, metadata }, 'failed', DELETED.message, [kind === 'StatefulSet' ? DELETED_STATEFULSET : DELETED]),
  );
  const verdicts = await follow(
    run,
    found.flatMap((workload) => (workload ? [{ workload }] : [])),
    { watch },
  );
  return worstVerdictsFirst([...deleted, ...verdicts]);
}
