import { valueAt, withValue } from '../../base/json.js';
import { compareText } from '../../base/wording.js';
import type { JsonPatch } from '../../kube/client.js';
import { groupKind, keyOf, sameAddress } from '../../kube/identity.js';
import { fieldSetAt, fieldsOf, UPDATE_MANAGER } from '../../kube/managed-fields.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Address } from '../../kube/resources.js';
import { patchBetween, sameContent, snapshotOf } from '../../release/content.js';
import { HELM_MANAGER } from '../../release/helm/marks.js';
import { belongsTo, otherReleasesOf, RELEASE_ANNOTATION, writeReleases } from '../../release/ownership.js';
import type { Release } from '../../release/release.js';
import { configurationAddresses, isConfiguration, reads, uses } from '../../rollout/pod-spec.js';
import { asWorkload, isJobType, isWorkloadType } from '../../rollout/workloads.js';
import { isBuiltIn, treatmentOf } from '../../verdict/resources/kinds.js';
import type { Workload } from '../../verdict/types.js';
import { alsoOwning, takeOver } from '../apply/takeover.js';
import { changesConfiguration } from '../canary/configuration.js';
import { supportsCanary } from '../canary/steps.js';
import { routedOf } from '../canary/traffic/routed.js';
import type { Phase } from './hooks.js';
import { timingOf } from './hooks.js';
import { byRank, groupByNumber, RANK, rankOf } from './order.js';
import { ROLL_TOKEN } from './roll.js';
import type {
  LiveObject,
  ObjectPatch,
  PendingApply,
  Plan,
  PlanInputs,
  PlannedObject,
  PlanOptions,
  RouteInputs,
  Stage,
} from './types.js';

export function workloadsOf(objects: readonly PlannedObject[]): Workload[] {
  return objects.flatMap(({ preview, file }) => asWorkload(preview?.after ?? file.object) ?? []);
}

export function addressesOf(objects: readonly PendingApply[]): Address[] {
  return objects.map(({ desired }) => desired.address);
}

/** Whether objects that come later can be applied only once this one is ready. A hook's may be in another list. */
function definesKinds({ desired: { address }, preview }: PendingApply, all: readonly PendingApply[]): boolean {
  if (preview?.action === 'unchanged' || treatmentOf(address.resource) !== 'health' || !isBuiltIn(address.resource))
    return false;
  const serves = ({ desired }: PendingApply) =>
    desired.address.resource.apiVersion.split('/').reverse().join('.') === address.name;
  return address.resource.kind === 'CustomResourceDefinition' || all.some(serves);
}

function needsWrite({ desired, preview }: PendingApply, fieldManager: string): boolean {
  if (!desired.isRepeat || !preview?.live || preview.action !== 'unchanged') return true;
  return !sameContent(preview.live, preview.after) || takeOver(preview.live, desired, fieldManager).isPending;
}

/** In dependency order. What could not be checked yet may be waiting for another of its rank. */
export function applyStages(objects: readonly PendingApply[]): Stage[] {
  return groupByNumber(objects, ({ desired, preview }) => rankOf(desired.address) + (preview ? 0 : 0.5)).flatMap(
    (group): Stage[] => {
      const addresses = addressesOf(group.filter((one) => definesKinds(one, objects)));
      const waiting: Stage[] = addresses.length > 0 ? [{ type: 'judge', addresses, withResources: true }] : [];
      return [{ type: 'apply', objects: group }, ...waiting];
    },
  );
}

/** As Helm and Argo CD do, once the whole phase has succeeded. */
function hookDeletionStages(objects: readonly PlannedObject[]): Stage[] {
  const addresses = addressesOf(objects.filter(({ file }) => file.timing.deleteOn.includes('succeeded')));
  return addresses.length > 0 ? [{ type: 'delete', purpose: 'hook', addresses }, { type: 'await-deletion' }] : [];
}

/** As in Helm, by weight and then by name, and each Job ends before the next hook begins. */
function hookStages(hooks: readonly PlannedObject[]): Stage[] {
  return groupByNumber(hooks, ({ file }) => file.timing.weight).flatMap((sameWeight) => {
    const jobs = sameWeight
      .filter(({ file }) => isJobType(file.object))
      .sort((a, b) => compareText(a.file.address.name, b.file.address.name));
    const groups = [sameWeight.filter((hook) => !jobs.includes(hook)), ...jobs.map((job) => [job])];
    return groups.flatMap((group): Stage[] => [
      ...applyStages(group),
      { type: 'judge', addresses: addressesOf(group) },
    ]);
  });
}

/** Running pods see a mounted ConfigMap change, so one that is in use and that no hook reads waits for the hooks. */
function isNeededByHooks({ file, preview }: PlannedObject, hooks: readonly PlannedObject[]): boolean {
  if (hooks.length === 0 || rankOf(file.address) > RANK.configuration) return false;
  if (file.timing.wave > 0) return hooks.some((hook) => uses(hook.file.object, file.address));
  if (!preview?.live || !isConfiguration(file.address)) return true;
  return (
    file.object.type === 'kubernetes.io/dockerconfigjson' || hooks.some((hook) => reads(hook.file.object, file.address))
  );
}

/** What would bring the release to more pods, or the traffic to fewer, than a step allows. */
function waitsForLastStep({ file: { object }, preview }: PlannedObject): boolean {
  if (groupKind(object) === 'apps/DaemonSet') return true;
  return (
    preview?.live !== undefined && (isWorkloadType(object) || ['/Service', 'batch/CronJob'].includes(groupKind(object)))
  );
}

function rolloutStages(
  objects: readonly PlannedObject[],
  { steps, fieldManager }: PlanOptions,
  route: RouteInputs | undefined,
): Stage[] {
  const applying = (some: readonly PlannedObject[]) => applyStages(some.filter((one) => needsWrite(one, fieldManager)));
  const stepped = objects.filter(({ preview }) => preview && preview.action !== 'replaced' && supportsCanary(preview));
  if (steps.length === 0 || stepped.length === 0) return applying(objects);
  const isReadBy = (readers: readonly PlannedObject[], { file }: PlannedObject) =>
    readers.some((one) => reads(one.file.object, file.address));
  const held = objects.filter((one) => changesConfiguration(one) && isReadBy(objects.filter(waitsForLastStep), one));
  const waits = (one: PlannedObject) =>
    waitsForLastStep(one) ||
    held.some((other) => other === one || isReadBy([one], other)) ||
    (route !== undefined && sameAddress(one.file.address, route.address));
  const early = objects.filter((one) => !waits(one));
  const common = {
    stepped,
    alongside: addressesOf(early),
    configuration: held.filter((one) => isReadBy(stepped, one)),
    routed: routedOf(route, stepped),
  };
  return [
    ...applying(early),
    ...steps.map((_, index): Stage => ({ type: 'canary-step', index, ...common })),
    { type: 'show-step' },
    { type: 'remove-canaries' },
    ...applying(objects.filter(waits)),
  ];
}

/** Configuration comes no later than a workload that reads it, which would else be rolled with the old. */
function byWave(objects: readonly PlannedObject[]): PlannedObject[][] {
  const firstRead = new Map<string, number>();
  for (const { file } of objects.toSorted((a, b) => b.file.timing.wave - a.file.timing.wave)) {
    if (isWorkloadType(file.object))
      for (const address of configurationAddresses(file.object)) firstRead.set(keyOf(address), file.timing.wave);
  }
  return groupByNumber(objects, ({ file: { address, timing }, preview }) =>
    Math.min(timing.wave, (preview?.live && firstRead.get(keyOf(address))) ?? timing.wave),
  );
}

/** The last wave is judged with the whole release, and so are the Services, whose pods may come in a later one. */
function waveStages(objects: readonly PlannedObject[], options: PlanOptions, route: RouteInputs | undefined): Stage[] {
  return byWave(objects).flatMap((wave, i, all): Stage[] => {
    const patches = wave.flatMap(({ claimGrowth = [] }) => claimGrowth);
    const addresses = addressesOf(wave).filter(({ resource }) => treatmentOf(resource) !== 'service');
    return [
      ...rolloutStages(wave, options, route),
      ...(patches.length > 0 ? [{ type: 'patch', patches } as const] : []),
      ...(i < all.length - 1 ? [{ type: 'judge', addresses, withResources: true } as const] : []),
    ];
  });
}

export function pruneStages(dropped: readonly LiveObject[]): Stage[] {
  return groupByNumber(dropped, ({ live }) => timingOf(live).wave)
    .flatMap(byRank)
    .toReversed()
    .flatMap((group): Stage[] => [
      { type: 'delete', purpose: 'prune', addresses: group.map(({ address }) => address) },
      { type: 'await-deletion' },
    ]);
}

/** Takes the release off an object that it has dropped and others still hold, so that the last of them can prune it. */
function leaving({ address, live }: LiveObject, release: Release): ObjectPatch {
  const path = ['metadata', 'annotations', RELEASE_ANNOTATION];
  const left = (object: Unstructured) => withValue(object, path, writeReleases(otherReleasesOf(object, release)));
  const isShared = (object: Unstructured) => belongsTo(object, release) && otherReleasesOf(object, release).length > 0;
  return {
    address,
    edit: (object) => (isShared(object) ? patchBetween(object, left(object)) : undefined),
    entry: {
      address,
      before: snapshotOf(live),
      after: snapshotOf(left(live)),
      fieldManager: UPDATE_MANAGER,
      confirmed: false,
    },
  };
}

/** Helm 4 drops what its field manager alone owns and its chart lacks. Were that our roll token, it would restart the pods. */
function sharingRollToken({ desired: { address, object } }: PlannedObject): ObjectPatch[] {
  const path = ROLL_TOKEN.map((field) => `f:${field}`);
  const edit = (live: Unstructured): JsonPatch | undefined =>
    live.metadata.managedFields?.some((entry) => entry.manager === UPDATE_MANAGER && fieldSetAt(fieldsOf(entry), path))
      ? undefined
      : [{ op: 'add', path: '/metadata/managedFields', value: alsoOwning(live, path) }];
  return valueAt(object, ...ROLL_TOKEN) === undefined ? [] : [{ address, edit }];
}

/** The order of a deploy: what hooks need, the pre-hooks, the waves with their steps, the post-hooks, the checks and the prune. */
export function deployStages(
  plan: Pick<Plan, 'release' | 'options' | 'objects' | 'dropped'> &
    Pick<PlanInputs, 'route'> &
    Record<'shared' | 'inTheWay', readonly LiveObject[]>,
): Stage[] {
  const { release, options, objects, dropped, shared, inTheWay } = plan;
  const inPhase = (phase: Phase) => objects.filter(({ phases }) => phases.includes(phase));
  const [pre, main, post] = [inPhase('pre'), inPhase('main'), inPhase('post')];
  const workloads = addressesOf(main.filter(({ file }) => isWorkloadType(file.object)));
  const finals = main.flatMap(({ final }) => final ?? []);
  const judging = (some: readonly PlannedObject[]): Stage => ({
    type: 'judge',
    addresses: addressesOf(some),
    withResources: true,
  });
  const pruning = options.prune ? pruneStages(dropped.filter((one) => !inTheWay.includes(one))) : [];
  // The pods have had time to break since they were judged.
  const judgingAgain: Stage[] =
    post.length + options.checks.length > 0 ? [judging(main.filter(({ file }) => !file.timing.isHook))] : [];
  return [
    // A deploy that was killed may have left some.
    { type: 'remove-canaries' },
    { type: 'await-deletion' },
    ...applyStages(main.filter((one) => isNeededByHooks(one, pre) && needsWrite(one, options.fieldManager))),
    ...hookStages(pre),
    ...hookDeletionStages(pre),
    ...pruneStages(inTheWay),
    ...waveStages(
      main.filter((one) => !isNeededByHooks(one, pre)),
      options,
      plan.route,
    ),
    judging(main),
    { type: 'await-deletion' },
    ...hookDeletionStages(main),
    ...hookStages(post),
    ...hookDeletionStages(post),
    { type: 'check', addresses: workloads, isFinal: true, round: 1 },
    ...judgingAgain,
    ...addressesOf(finals).map((address): Stage => ({ type: 'await-scale-down', address })),
    ...applyStages(finals),
    { type: 'patch', patches: shared.map((one) => leaving(one, release)) },
    { type: 'patch', patches: options.fieldManager === HELM_MANAGER ? main.flatMap(sharingRollToken) : [] },
    // What is pruned may be all that still works, if someone has broken its successor.
    ...(pruning.length > 0 ? [{ type: 'last-look' } as const, ...pruning] : []),
    { type: 'last-look' },
    { type: 'confirm-lease' },
    { type: 'succeed' },
  ];
}
