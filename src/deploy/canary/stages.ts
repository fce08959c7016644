import { uniqueBy } from '../../base/collections.js';
import { formatDuration } from '../../base/duration.js';
import { valueAt, withValue } from '../../base/json.js';
import { enumerate, plural } from '../../base/wording.js';
import { keyOf, nameOf } from '../../kube/identity.js';
import type { Address } from '../../kube/resources.js';
import { changesTemplate, patchBetween } from '../../release/content.js';
import type { JournalEntry } from '../../release/journal/format.js';
import { reads } from '../../rollout/pod-spec.js';
import type { ProgressEvent } from '../../rollout/run.js';
import { note, warning } from '../../rollout/run.js';
import { isWorkloadType } from '../../rollout/workloads.js';
import { addressesOf, applyStages } from '../plan/stages.js';
import type { ObjectPatch, Plan, PlannedObject, Stage, StageOf } from '../plan/types.js';
import { finishStage } from '../step/progress.js';
import { toRead } from '../step/reads.js';
import type { Decision, Progress, State } from '../step/types.js';
import { copyOf, readingCopies } from './configuration.js';
import { showingStep, stepName } from './hold.js';
import { desiredAtStep, PARTITION, podsAt } from './steps.js';
import { isRouteEntry, routerOf } from './traffic/routers.js';
import { rejoiningStages } from './traffic/stages.js';

const REPLICAS_PATH = ['spec', 'replicas'];

/** Where the files leave the count to others, it may have moved since the plan. */
function isCountOpen({ desired, preview }: PlannedObject): boolean {
  const count = (object: unknown) => valueAt(object, ...REPLICAS_PATH);
  return count(desired.object) === undefined && count(preview?.live) === count(preview?.after);
}

type CanaryStage = StageOf<'canary-step'>;

/** How many pods of a workload get the new version. Behind a route a StatefulSet keeps one old pod. */
function podsOf(one: PlannedObject, { index, routed }: CanaryStage, { options }: Plan, replicas: number): number {
  const keepsOne = one.file.object.kind === 'StatefulSet' && routed.some(({ workload }) => workload === one);
  return Math.min(podsAt(options.steps.slice(0, index + 1), replicas), keepsOne ? Math.max(replicas - 1, 1) : replicas);
}

/** A step that is a number of pods gets their share of the workload's. */
function percentOf({ index, routed }: CanaryStage, { options }: Plan): number {
  const replicas = Number(valueAt(routed[0]?.workload.preview?.after, ...REPLICAS_PATH));
  const shares = options.steps
    .slice(0, index + 1)
    .map(({ amount, isPercent }) => (isPercent ? amount : Math.round((100 * amount) / replicas)));
  return Math.min(Math.max(1, ...shares), 100);
}

/** For the dry run. */
export function describeSteps(plan: Plan): string[] {
  const { hold, route } = plan.options;
  return plan.stages
    .filter((stage) => stage.type === 'canary-step')
    .map((stage) => {
      const pods = stage.stepped.map(
        (one) =>
          `${plural(podsOf(one, stage, plan, Number(valueAt(one.preview?.after, ...REPLICAS_PATH))), 'pod')} of ${nameOf(one.file.address)}`,
      );
      const parts = [
        enumerate(pods, 10),
        ...(stage.configuration.length > 0
          ? [`only they read the new ${enumerate(addressesOf(stage.configuration).map(nameOf))}`]
          : []),
        ...(route && stage.routed.length > 0 ? [`they get ${percentOf(stage, plan)}% of ${nameOf(route)}`] : []),
        hold === 'manual' ? 'then it waits for promote' : `then it holds for ${formatDuration(hold)}`,
      ];
      return `${stepName(plan, stage.index)}: ${parts.join('; ')}`;
    });
}

/** The fewer old pods a StatefulSet has, the less they can take. So while more are replaced, requests go by the pod. */
function whileReplacing(stage: CanaryStage, plan: Plan, address: Address): Stage[] {
  const earlier = { ...stage, index: stage.index - 1 };
  const routed = stage.routed.filter(({ workload }) => {
    const replicas = Number(valueAt(workload.preview?.after, ...REPLICAS_PATH));
    const grows = podsOf(workload, stage, plan, replicas) > podsOf(workload, earlier, plan, replicas);
    return workload.file.object.kind !== 'StatefulSet' || !grows;
  });
  return routed.length < stage.routed.length
    ? [{ type: 'shift-traffic', address, routed, percent: percentOf(earlier, plan) }]
    : [];
}

export function nextInCanaryStep(stage: CanaryStage, { plan, progress, seen }: State): Decision {
  const { index, stepped, alongside, configuration, routed } = stage;
  if (!seen.steering)
    return { progress, action: showingStep(plan, { ...progress, checks: new Map() }, index, 'starting') };
  if (index > 0 && seen.steering.promotion?.full && seen.steering.promotion.step <= index)
    return { progress: finishStage(progress) };
  const read = toRead(seen, addressesOf(stepped.filter(isCountOpen)));
  if (read) return { progress, action: read };
  const objects = stepped.flatMap((one) => {
    const { desired, preview } = one;
    if (!preview) return [];
    const replicas = Number(valueAt(seen.objects.get(keyOf(desired.address)) ?? preview.after, ...REPLICAS_PATH));
    return [
      {
        desired: desiredAtStep(
          podsOf(one, stage, plan, replicas),
          readingCopies(desired, addressesOf(configuration)),
          preview,
          replicas,
        ),
      },
    ];
  });
  const addresses = addressesOf(objects);
  const route =
    plan.options.route && routed.length > 0 ? { ...plan.options.route, namespace: plan.release.namespace } : undefined;
  const stages: Stage[] = [
    ...(index === 0 ? applyStages(configuration.map(copyOf)) : []),
    ...(index === 0 && route ? [{ type: 'divide-route', address: route, routed } as const] : []),
    ...(route && index > 0 ? whileReplacing(stage, plan, route) : []),
    ...applyStages(objects),
    { type: 'judge', addresses: [...addresses, ...alongside] },
    ...(route ? [{ type: 'shift-traffic', address: route, routed, percent: percentOf(stage, plan) } as const] : []),
    {
      type: 'hold',
      index,
      addresses,
      owners: addressesOf(stepped).filter(({ resource }) => resource.kind === 'Deployment'),
    },
  ];
  return {
    progress: finishStage({ ...progress, checks: new Map() }, ...stages),
    events: [note(stepName(plan, index))],
  };
}

function temporaryEntries({ stored }: Progress): JournalEntry[] {
  return uniqueBy(
    stored.entries.filter(({ temporary }) => temporary),
    ({ address }) => keyOf(address),
  );
}

/** Takes away what the steps have made: the pods once no route leads to them, and then what those pods and the route needed. */
export function nextInRemoveCanaries(
  { isBeforeRestore = false }: StageOf<'remove-canaries'>,
  { progress, seen }: State,
): Decision {
  const temporary = temporaryEntries(progress);
  const routes = temporary.filter(isRouteEntry);
  const read = toRead(
    seen,
    routes.map(({ address }) => address),
  );
  if (read) return { progress, action: read };
  const halves = routes.map((entry) =>
    rejoiningStages(entry, seen.objects.get(keyOf(entry.address)), progress.stored.entries, isBeforeRestore),
  );
  const addresses = temporary.map(({ address }) => address).filter(({ resource }) => isWorkloadType(resource));
  return {
    progress: finishStage(
      progress,
      ...halves.flatMap(([before]) => before),
      { type: 'delete', purpose: 'canary', addresses },
      ...halves.flatMap(([, after]) => after),
      ...(isBeforeRestore ? [] : [{ type: 'remove-unused-copies' } as const]),
    ),
  };
}

/** A temporary Service stays while the route names it, and a copy of configuration while a StatefulSet's template does. */
export function nextInRemoveUnusedCopies({ plan, progress, seen }: State): Decision {
  const made = temporaryEntries(progress)
    .filter((entry) => !isRouteEntry(entry) && !isWorkloadType(entry.address.resource))
    .map(({ address }) => address);
  const users = progress.stored.entries
    .filter((entry) => isRouteEntry(entry) || entry.address.resource.kind === 'StatefulSet')
    .map(({ address }) => address)
    .filter(() => made.length > 0 && plan.mode !== 'dry-run');
  const read = toRead(seen, uniqueBy(users, keyOf));
  if (read) return { progress, action: read };
  const uses = (user: Address, address: Address) => {
    const live = seen.objects.get(keyOf(user));
    if (!live || live.kind === 'StatefulSet') return live !== undefined && reads(live, address);
    return address.resource.kind === 'Service' && routerOf(user).servicesOf(live).includes(address.name);
  };
  const addresses = made.filter((address) => !users.some((user) => uses(user, address)));
  return { progress: finishStage(progress, { type: 'delete', purpose: 'canary', addresses }) };
}

/**
 * For a deploy that ends at a step and restores nothing. The step's partition must not hold back a template that has
 * superseded ours, but it stays in front of ours, which has not passed its steps.
 */
export function nextInReleasePartitions({ plan, progress, seen }: State): Decision {
  const partitionOf = (object: unknown) => valueAt(object, ...PARTITION) ?? 0;
  const raised = plan.objects.flatMap(({ desired: { address }, preview }) => {
    const written = progress.known.get(keyOf(address));
    const [wanted, ours] = [partitionOf(preview?.after), partitionOf(written)];
    const isRaised = address.resource.kind === 'StatefulSet' && preview && written !== preview.live && wanted !== ours;
    return isRaised ? [{ address, written, wanted, ours }] : [];
  });
  const read = toRead(
    seen,
    raised.map(({ address }) => address),
  );
  if (read) return { progress, action: read };
  const patches: ObjectPatch[] = [];
  const events: ProgressEvent[] = [];
  for (const { address, written, wanted, ours } of raised) {
    const live = seen.objects.get(keyOf(address));
    if (!live || partitionOf(live) !== ours) continue;
    if (changesTemplate(live, written))
      patches.push({ address, edit: (now) => patchBetween(now, withValue(now, PARTITION, wanted)) });
    else events.push(warning(`${nameOf(address)} stays at partition ${ours} until the next deploy or undo`));
  }
  return { progress: finishStage(progress, { type: 'patch', patches }), events };
}
