// With `--route`, two temporary Services take the place of each of the user's in the route: one for the old pods and one
// for the new. The user's own selects both, and stays as it is for the callers inside the cluster.

import type { Service } from 'kubernetes-types/core/v1.js';
import { groupBy } from '../../../base/collections.js';
import { SECOND } from '../../../base/duration.js';
import { sameJson } from '../../../base/equality.js';
import { valueAt } from '../../../base/json.js';
import { keyOf, nameOf, sameAddress } from '../../../kube/identity.js';
import { fieldsOf, UPDATE_MANAGER } from '../../../kube/managed-fields.js';
import type { Unstructured } from '../../../kube/objects.js';
import type { Address } from '../../../kube/resources.js';
import { KNOWN } from '../../../kube/resources.js';
import { CANARY_LABEL, temporaryName } from '../../../release/canary.js';
import { patchBetween, snapshotOf } from '../../../release/content.js';
import type { JournalEntry } from '../../../release/journal/format.js';
import { note, warning } from '../../../rollout/run.js';
import { asWorkload } from '../../../rollout/workloads.js';
import { textAt } from '../../../verdict/health/conditions.js';
import { labelOf } from '../../../verdict/ownership.js';
import { classifyPods } from '../../../verdict/pods/classify.js';
import { isReady } from '../../../verdict/pods/pod.js';
import { selectorOf } from '../../../verdict/resources/service.js';
import { REVISION_HASH, TEMPLATE_HASH } from '../../../verdict/revisions.js';
import type { Observation } from '../../../verdict/types.js';
import { addressesOf, applyStages } from '../../plan/stages.js';
import type { PendingApply, Routed, Stage, StageOf } from '../../plan/types.js';
import { returningFields } from '../../restore/revert.js';
import { finishStage } from '../../step/progress.js';
import { toRead, toReadRevisions } from '../../step/reads.js';
import { fail } from '../../step/stop.js';
import type { Decision, State } from '../../step/types.js';
import { steppedAddress, temporaryObject } from '../steps.js';
import type { Split } from './router.js';
import { isRouteEntry, joinedRoute, routerOf, splitOf, splitsIn } from './routers.js';

/** A gateway may report a route as accepted a moment before its proxies follow it. Traefik takes up to 2 s. */
const GATEWAY_LAG = 3 * SECOND;

function sideOf(
  { service, workload }: Routed,
  side: 'stable' | 'canary',
  selector: Record<string, string | undefined>,
): PendingApply {
  const { name, namespace } = service.metadata;
  const ports = (service as Service).spec?.ports?.map((port) => ({ ...port, nodePort: undefined }));
  const address = { resource: KNOWN.Service, namespace, name: temporaryName(name, side) };
  return { desired: temporaryObject(address, { spec: { selector, ports } }, workload.desired) };
}

function stableSide(routed: Routed, observation: Observation): PendingApply | undefined {
  const { workload } = observation;
  const label = workload.kind === 'StatefulSet' ? REVISION_HASH : TEMPLATE_HASH;
  const groups = groupBy(classifyPods(observation).active.filter(isReady), (pod) => labelOf(pod, label));
  const current = workload.kind === 'StatefulSet' ? workload.status?.currentRevision : undefined;
  const [commonest] = [...groups].sort(([, a], [, b]) => b.length - a.length)[0] ?? [];
  const hash = groups.has(current) ? current : commonest;
  return hash ? sideOf(routed, 'stable', { ...selectorOf(routed.service as Service), [label]: hash }) : undefined;
}

function canarySide(routed: Routed, live: Unstructured | undefined): PendingApply {
  const selector =
    live?.kind === 'StatefulSet'
      ? { ...selectorOf(routed.service as Service), [REVISION_HASH]: textAt(live, 'status', 'updateRevision') }
      : { [CANARY_LABEL]: live?.metadata.labels?.[CANARY_LABEL] };
  return sideOf(routed, 'canary', selector);
}

function shifting(address: Address, edit: (live: Unstructured) => Unstructured, entry?: JournalEntry): Stage[] {
  const patch = (live: Unstructured) => (sameJson(live, edit(live)) ? undefined : patchBetween(live, edit(live)));
  return [
    { type: 'patch', patches: [{ address, edit: patch, ...(entry && { entry }) }] },
    { type: 'await-route', address },
  ];
}

/** The route with these splits alone, at this percentage. */
function weighted(
  entry: JournalEntry,
  splits: readonly Split[],
  percent: number,
): (live: Unstructured) => Unstructured {
  return (live) => routerOf(entry.address).withWeight(joinedRoute(live, entry), splits, percent);
}

/** What the journal has of a split's stable side. */
function stableEntry({ stable }: Split, entries: readonly JournalEntry[]): JournalEntry | undefined {
  return entries.findLast(({ address }) => address.resource.kind === 'Service' && address.name === stable);
}

/** Whether its new pods take the place of old ones, as a StatefulSet's do. A Deployment's run beside them. */
function replacesPods(split: Split, entries: readonly JournalEntry[]): boolean {
  return valueAt(stableEntry(split, entries)?.after, 'spec', 'selector', REVISION_HASH) !== undefined;
}

/** Before any new pod starts: all of the route's requests go to the old pods alone. */
export function nextInDivideRoute({ address, routed }: StageOf<'divide-route'>, state: State): Decision {
  const { plan, progress, seen } = state;
  const workloads = routed.flatMap(({ workload }) => asWorkload(workload.preview?.live) ?? []);
  const read = toRead(seen, [address]) ?? toReadRevisions(seen, workloads, true);
  if (read) return { progress, action: read };
  const route = seen.objects.get(keyOf(address));
  const sides = routed.flatMap((one) => {
    const observation = seen.revisions.get(one.workload.preview?.live?.metadata.uid);
    const side = observation && stableSide(one, observation);
    return side ? [{ side, split: splitOf(one.service.metadata.name) }] : [];
  });
  if (!route || sides.length === 0)
    return {
      progress: finishStage(progress),
      events: [warning(`no ready pod is behind ${nameOf(address)}, so the steps divide pods and not its requests`)],
    };
  const before = snapshotOf(route);
  const entry = {
    address,
    before,
    after: before,
    fieldManager: plan.options.fieldManager,
    confirmed: false,
    temporary: true,
  };
  const services = sides.map(({ side }) => side);
  return {
    progress: finishStage(
      progress,
      ...applyStages(services),
      { type: 'await-endpoints', addresses: addressesOf(services) },
      ...shifting(
        address,
        weighted(
          entry,
          sides.map(({ split }) => split),
          0,
        ),
        entry,
      ),
    ),
  };
}

/** Once a step's pods are ready. Services that are not among `routed` get their requests undivided. */
export function nextInShiftTraffic(
  { address, routed, percent }: StageOf<'shift-traffic'>,
  { progress, seen }: State,
): Decision {
  const { entries } = progress.stored;
  const entry = entries.findLast((one) => isRouteEntry(one) && sameAddress(one.address, address));
  if (!entry) return { progress: finishStage(progress) };
  const read = toRead(seen, [address, ...routed.map(({ workload }) => steppedAddress(workload.desired.address))]);
  if (read) return { progress, action: read };
  const route = seen.objects.get(keyOf(address));
  const named = route ? routerOf(address).servicesOf(joinedRoute(route, entry)) : [];
  const due = routed.filter(({ service }) => stableEntry(splitOf(service.metadata.name), entries));
  const [divided, gone] = [true, false].map((isNamed) =>
    due.filter(({ service }) => named.includes(service.metadata.name) === isNamed),
  ) as [Routed[], Routed[]];
  const services = divided.map((one) =>
    canarySide(one, seen.objects.get(keyOf(steppedAddress(one.workload.desired.address)))),
  );
  const splits = divided.map(({ service }) => splitOf(service.metadata.name));
  return {
    progress: finishStage(
      progress,
      ...applyStages(services),
      { type: 'await-endpoints', addresses: addressesOf(services) },
      ...(route ? shifting(address, weighted(entry, splits, percent)) : []),
    ),
    events: [
      ...gone.map(({ service }) =>
        warning(
          `${nameOf(address)} no longer leads to service/${service.metadata.name}, so it cannot divide its requests`,
        ),
      ),
      ...(divided.length > 0 ? [note(`${nameOf(address)} sends ${percent}% of its requests to the new pods`)] : []),
    ],
  };
}

export function nextInAwaitEndpoints({ addresses }: StageOf<'await-endpoints'>, state: State): Decision {
  const { progress, seen } = state;
  if (!seen.unmet) return { progress, action: { type: 'await', condition: { type: 'endpoints', addresses } } };
  const [empty] = seen.unmet;
  return empty
    ? fail(state, { type: 'invalid', message: `${nameOf(empty)} got no ready endpoint` })
    : { progress: finishStage(progress) };
}

/** On the way back a gateway that has stopped must not keep a bad version running. */
export function nextInAwaitRoute({ address }: StageOf<'await-route'>, state: State): Decision {
  const { plan, progress, seen } = state;
  if (plan.mode === 'dry-run') return { progress: finishStage(progress) };
  if (!seen.unmet) return { progress, action: { type: 'await', condition: { type: 'route-accepted', address } } };
  if (seen.unmet.length === 0) return { progress: finishStage(progress, { type: 'sleep', milliseconds: GATEWAY_LAG }) };
  const message = `the gateway has not accepted ${nameOf(address)} within --grace`;
  return progress.result
    ? { progress: finishStage(progress), events: [warning(message)] }
    : fail(state, { type: 'invalid', message });
}

/**
 * What comes before a Deployment's new pods go, and what comes after. Each half is safe to repeat. A StatefulSet's new
 * pods stay, and get their share through the user's Service, unless they are about to be restored.
 */
export function rejoiningStages(
  entry: JournalEntry,
  live: Unstructured | undefined,
  entries: readonly JournalEntry[],
  isBeforeRestore: boolean,
): [before: Stage[], after: Stage[]] {
  const { address, before } = entry;
  if (!live || !before) return [[], []];
  const splits = splitsIn(live, entry);
  const isOurs = live.metadata.managedFields?.some((one) => one.manager === UPDATE_MANAGER && fieldsOf(one)['f:spec']);
  const returning: Stage[] =
    splits.length > 0 || isOurs ? [{ type: 'patch', patches: returningFields({ address, entries: [entry] }) }] : [];
  if (splits.length === 0) return [[], returning];
  const beside = splits.filter((split) => !replacesPods(split, entries));
  const staying = isBeforeRestore ? splits.filter((split) => !beside.includes(split)) : [];
  return [
    shifting(address, weighted(entry, [...beside, ...staying], 0)),
    [
      { type: 'await-deletion' },
      ...(beside.length > 0 ? shifting(address, weighted(entry, staying, 0)) : []),
      ...(staying.length > 0 ? [] : returning),
    ],
  ];
}
