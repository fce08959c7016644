import { withEntries } from '../../base/collections.js';
import { SECOND } from '../../base/duration.js';
import { valueAt } from '../../base/json.js';
import { groupKind, keyOf } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import type { ObjectHistory } from '../../release/journal/object-history.js';
import { historiesOf } from '../../release/journal/object-history.js';
import { configurationAddresses, isConfiguration } from '../../rollout/pod-spec.js';
import { note, warning } from '../../rollout/run.js';
import { isWorkloadType } from '../../rollout/workloads.js';
import { mayRestoreByReplacing } from '../apply/replace.js';
import { isRouteEntry } from '../canary/traffic/routers.js';
import { restoreDeletesClaims } from '../plan/claims.js';
import { clashesWith } from '../plan/clashes.js';
import { jobEffectWarning } from '../plan/jobs.js';
import { byRank, RANK, rankOf } from '../plan/order.js';
import type { Mode, Serving, Stage } from '../plan/types.js';
import { finishStage, withProblems, withStored } from '../step/progress.js';
import { toRead } from '../step/reads.js';
import type { Decision, Progress, RestoreProgress, State } from '../step/types.js';
import { keepServingStages, servingWithData } from './keep-serving.js';
import type { Reversal } from './reversal.js';
import { conflictProblem, planReversal } from './reversal.js';

/** Puts a restore of some writes in place of the current stage. Each of its stages is safe to repeat after a kill. */
export function beginRestore(progress: Progress, hasFailed: boolean): Progress {
  const { entries, unsent } = progress.stored;
  const histories = historiesOf(entries.filter((entry) => !isRouteEntry(entry)));
  const restore: RestoreProgress = {
    histories: new Map(histories.map((history) => [keyOf(history.address), history])),
    intended: [...entries, ...unsent.values()],
    ...{ hasFailed, workloads: new Set(), notBack: new Set(), problems: [], irreversible: [], verdicts: [] },
  };
  // What a killed deploy was still pruning or replacing can be made again only once it is gone.
  const addresses = histories
    .filter((history) => wasPruned(history) || mayRestoreByReplacing(history.entries))
    .map(({ address }) => address);
  return finishStage(
    withStored({ ...progress, restore }, { state: 'restoring' }),
    ...(entries.some(isRouteEntry) ? [{ type: 'remove-canaries', isBeforeRestore: true } as const] : []),
    { type: 'await-deletion', addresses },
    { type: 'plan-restore' },
  );
}

export function nextInBeginRestore({ plan, progress }: State): Decision {
  return { progress: beginRestore(progress, true), events: [note(`restoring release/${plan.release.name}`)] };
}

function wasPruned({ entries }: ObjectHistory): boolean {
  return entries.at(-1)?.after === null;
}

/** A dry run cannot wait for a pruned object to go, so it takes it for gone. */
export function liveForReversal(
  history: ObjectHistory,
  live: Unstructured | undefined,
  mode: Mode,
): Unstructured | undefined {
  return mode === 'dry-run' && live?.metadata.deletionTimestamp && wasPruned(history) ? undefined : live;
}

interface Planned extends ObjectHistory {
  live: Unstructured | undefined;
  reversal: Reversal;
}

/** Tells the objects that can be reached only until their definition has gone back. */
function losingTheirVersion(planned: readonly Planned[]): (object: Planned) => boolean {
  const definitions = new Map(
    planned.flatMap(({ address, reversal }) =>
      address.resource.kind === 'CustomResourceDefinition' && reversal.type === 'rewrite'
        ? [[address.name, reversal.content]]
        : [],
    ),
  );
  return ({ address: { resource } }) => {
    const [group, version] = resource.apiVersion.split('/');
    const versions = valueAt(definitions.get(`${resource.plural}.${group}`), 'spec', 'versions');
    return (
      Array.isArray(versions) && !versions.some((one) => valueAt(one, 'name') === version && valueAt(one, 'served'))
    );
  };
}

/** The API server reloads its admission policies once a second. */
const POLICY_LAG = 3 * SECOND;

const addressesIn = (objects: readonly Planned[]) => objects.map(({ address }) => address);

function deleting(objects: readonly Planned[]): Stage[] {
  const canaries = objects.filter(({ entries }) => entries[0]?.temporary);
  const stages = byRank(objects.filter((object) => !canaries.includes(object)))
    .toReversed()
    .flatMap((group): Stage[] => {
      const stage: Stage = { type: 'delete', purpose: 'restore', addresses: addressesIn(group) };
      // A custom resource's finalizer needs its operator, which may be next.
      return group.some(({ address }) => rankOf(address) === RANK.others)
        ? [stage, { type: 'await-deletion' }]
        : [stage];
    });
  return [...stages, { type: 'delete', purpose: 'canary', addresses: addressesIn(canaries) }];
}

function reverting(objects: readonly Planned[]): Stage[] {
  return byRank(objects).map((group) => ({ type: 'revert', addresses: addressesIn(group) }));
}

/** The order of a restore: configuration before the workloads, and what the deploy created once nothing needs it. */
function restoreStages(
  planned: readonly Planned[],
  { intended }: RestoreProgress,
  serving: readonly Serving[],
): Stage[] {
  const having = (...types: Reversal['type'][]) => planned.filter(({ reversal }) => types.includes(reversal.type));
  // A StatefulSet's pods need these until they have gone back.
  const isCopy = ({ address, entries }: Planned) => entries[0]?.temporary && !isWorkloadType(address.resource);
  const doomed = new Set(having('delete').filter((object) => !isCopy(object)));
  const takeDoomed = (isDue: (object: Planned) => boolean) =>
    [...doomed].filter((object) => isDue(object) && doomed.delete(object));
  const readByOld = new Set(
    historiesOf(intended)
      .flatMap(({ address, entries: [first] }) =>
        first?.before && isWorkloadType(address.resource) ? configurationAddresses(first.before) : [],
      )
      .map(keyOf),
  );
  const isCreatedAndRead = ({ address, entries }: Planned) => !entries[0]?.before && readByOld.has(keyOf(address));
  const runsPods = ({ address }: Planned) => rankOf(address) >= RANK.workloads;
  const isPolicy = ({ address }: Planned) =>
    /^admissionregistration\.k8s\.io\/\w+AdmissionPolicy/.test(groupKind(address.resource));
  const policies = [...deleting(takeDoomed(isPolicy)), ...reverting(having('rewrite').filter(isPolicy))];
  const returning = having('rewrite', 'create').filter(
    (object) => !isPolicy(object) || object.reversal.type === 'create',
  );
  const losesItsVersion = losingTheirVersion(planned);
  const basics = returning.filter(({ address }) => rankOf(address) <= RANK.configuration);
  // Where a pruned workload comes back, its successor serves until it has.
  const revives = having('create').some(({ address }) => rankOf(address) === RANK.workloads);
  const createdConfiguration = having('delete', 'nothing').filter(isCreatedAndRead);
  const clashes = clashesWith(having('create', 'rewrite').flatMap(({ entries }) => entries[0]?.before ?? []));
  const inTheWay = takeDoomed(({ live }) => clashes(live));
  return [
    // A release may bring a policy that forbids its own older version, as the Gateway API does.
    ...(planned.some(isPolicy) ? [...policies, { type: 'sleep', milliseconds: POLICY_LAG } as const] : []),
    ...(inTheWay.length > 0 ? [...deleting(inTheWay), { type: 'await-deletion' } as const] : []),
    // A webhook whose server is going away would refuse the writes that follow.
    ...deleting(
      takeDoomed(({ address, entries }) => rankOf(address) === RANK.webhooks || Boolean(entries[0]?.temporary)),
    ),
    // An old template that reads these as optional must not find them.
    ...deleting(takeDoomed(isCreatedAndRead)),
    ...(createdConfiguration.length > 0 ? [{ type: 'await-deletion' } as const] : []),
    ...reverting(returning.filter(losesItsVersion)),
    ...reverting(basics),
    {
      type: 'find-stale-pods',
      configuration: addressesIn([...basics, ...createdConfiguration]).filter(isConfiguration),
    },
    ...reverting(returning.filter((object) => rankOf(object.address) > RANK.configuration && !losesItsVersion(object))),
    ...deleting(revives ? [] : takeDoomed(runsPods)),
    { type: 'replace-stale-pods', isSettled: false },
    ...keepServingStages(serving),
    { type: 'judge-restored' },
    { type: 'replace-stale-pods', isSettled: true },
    ...deleting(takeDoomed(runsPods)),
    ...(planned.some(isCopy) ? [{ type: 'remove-canaries' } as const] : []),
    { type: 'report-stale-pods' },
    ...returning
      .filter(({ entries }) => restoreDeletesClaims(entries))
      .map(({ address }): Stage => ({ type: 'restore-claim-policy', address })),
    ...deleting([...doomed]),
    { type: 'await-deletion' },
  ];
}

export function nextInPlanRestore(state: State): Decision {
  const { plan, progress, seen } = state;
  const { restore } = progress;
  const histories = [...(restore?.histories.values() ?? [])];
  const read = toRead(
    seen,
    histories.map(({ address }) => address),
  );
  if (read || !restore) return { progress, action: read };
  const planned = histories.map((history) => {
    const live = liveForReversal(history, seen.objects.get(keyOf(history.address)), plan.mode);
    return { ...history, live, reversal: planReversal(history.entries, live) };
  });
  const conflicts = planned.flatMap(({ address, reversal }) =>
    reversal.type === 'conflict' ? [conflictProblem(address, reversal.why)] : [],
  );
  const going = addressesIn(planned.filter(({ live, reversal }) => live && reversal.type === 'nothing'));
  const serving = plan.mode === 'wait' ? servingWithData(state, planned) : [];
  const next = {
    ...(serving.length > 0
      ? withStored(progress, { serving: serving.map(({ address }) => keyOf(address)) })
      : progress),
    known: withEntries(progress.known, seen.objects),
    changedAt: seen.now,
    deleting: [...progress.deleting, ...going],
  };
  return {
    progress: finishStage(withProblems(next, conflicts), ...restoreStages(planned, restore, serving)),
    events: planned.flatMap((object) => jobEffectWarning(object, object.live) ?? []).map(warning),
  };
}
