import type { Pod } from 'kubernetes-types/core/v1.js';
import { groupBy } from '../../base/collections.js';
import { sameJson } from '../../base/equality.js';
import { enumerate } from '../../base/wording.js';
import type { ApiError } from '../../kube/errors.js';
import { InvalidError } from '../../kube/errors.js';
import { valueAtPath } from '../../kube/field-paths.js';
import { keyOf, nameOf, sameAddress } from '../../kube/identity.js';
import type { Address } from '../../kube/resources.js';
import type { LockTarget } from '../../locks/lockable.js';
import { sameContent, sameData } from '../../release/content.js';
import { differences } from '../../release/drift/differences.js';
import type { HandEdit } from '../../release/drift/drift.js';
import { handEditsOf, isLostIn } from '../../release/drift/drift.js';
import type { Shipped } from '../../release/drift/shipped.js';
import { helmReleaseOf } from '../../release/helm/marks.js';
import { digest } from '../../release/journal/format.js';
import { isUnfinished } from '../../release/journal/journal.js';
import { otherReleasesOf } from '../../release/ownership.js';
import { isConfiguration, podSpecPath } from '../../rollout/pod-spec.js';
import { isJobType, isWorkloadType } from '../../rollout/workloads.js';
import { Refusal } from '../apply/refusal.js';
import { refuseUnusableRoute, stepWarnings } from '../canary/warnings.js';
import { refuseIdleChecks } from '../checks/check.js';
import { reasonAlwaysKept } from '../restore/retention.js';
import { autoscalingOf } from './autoscalers.js';
import { deletesClaimsOnScaleDown, retainingClaims } from './claims.js';
import { clashesWith } from './clashes.js';
import { configConsumersByKey, configConsumersOf } from './config-consumers.js';
import { desiredStateOf } from './desired-state.js';
import { endpointsBeforeOf } from './endpoints.js';
import type { Operation } from './hooks.js';
import { hasExpired, jobResult, mustRerun } from './jobs.js';
import { liftedBy } from './prerequisites.js';
import { mustRoll, newRollToken } from './roll.js';
import { deployStages, workloadsOf } from './stages.js';
import type {
  DeployPlan,
  DesiredState,
  FileObject,
  LiveObject,
  ObjectPatch,
  Plan,
  PlanInputs,
  PlannedObject,
  Preview,
} from './types.js';
import { warningsOf } from './warnings.js';

/** The API server's answers, by an object's key. An object whose kind it does not serve yet has none. */
export type DryRuns = ReadonlyMap<string, { desired: DesiredState; answer: Preview | Refusal | ApiError | undefined }>;

export type ClaimGrowth = ReadonlyMap<string, readonly (ObjectPatch | string)[]>;

function operationOf({ operation, files, live, previous }: PlanInputs): Operation {
  if (operation) return operation;
  if (previous?.point.operation === 'remove') return isUnfinished(previous.point) ? 'upgrade' : 'install';
  if (previous) return isUnfinished(previous.point) ? previous.point.operation : 'upgrade';
  const showsInstall = ({ address, object, timing }: FileObject) => {
    const found = timing.isHook ? undefined : live.get(keyOf(address));
    // What a restore or an uninstall leaves behind, such as a claim, says nothing.
    return found && (isWorkloadType(object) || (helmReleaseOf(found) && !reasonAlwaysKept(found)));
  };
  return files.some(showsInstall) ? 'upgrade' : 'install';
}

function dueFiles(inputs: PlanInputs): FileObject[] {
  const operation = operationOf(inputs);
  return inputs.files.filter(({ timing }) => timing[operation].length > 0);
}

function previewIn(dryRuns: DryRuns, address: Address): Preview | undefined {
  const answer = dryRuns.get(keyOf(address))?.answer;
  return answer instanceof Error ? undefined : answer;
}

/** The ConfigMaps and Secrets that get other data. */
export function changedConfiguration(inputs: PlanInputs, dryRuns: DryRuns): FileObject[] {
  return dueFiles(inputs).filter(({ address, object }) => {
    const found = inputs.live.get(keyOf(address));
    // Someone may have made the same change between our read and the dry run.
    const { live, after } = previewIn(dryRuns, address) ?? { live: found, after: object };
    return isConfiguration(address) && [found, live].some((before) => !before || !sameData(before, after));
  });
}

/** What the API server is to try next. Workloads and Jobs come second, since they depend on what their configuration becomes. */
export function nextDryRuns(inputs: PlanInputs, dryRuns: DryRuns): { file: FileObject; desired: DesiredState }[] {
  const { release, previous, options, outdatedPods } = inputs;
  const untried = dueFiles(inputs).filter(({ address }) => !dryRuns.has(keyOf(address)));
  const others = untried.filter(({ object }) => !isWorkloadType(object) && !isJobType(object));
  const changed = new Set(changedConfiguration(inputs, dryRuns).map(({ address }) => keyOf(address)));
  const entries = groupBy(previous?.body.entries ?? [], ({ address }) => keyOf(address));
  const wasRestoring = previous?.point.state === 'restoring';
  const wasComplete = previous?.point.state === 'complete';
  const isAutoscaled = autoscalingOf(inputs);
  return (others.length > 0 ? others : untried).map((file) => {
    const live = inputs.live.get(keyOf(file.address));
    const earlier = entries.get(keyOf(file.address)) ?? [];
    const rolls = mustRoll({
      direction: 'forward',
      desired: file.object,
      live,
      changed,
      earlier,
      wasRestoring,
      outdatedPods,
    });
    const rollToken = rolls ? newRollToken(inputs.nonce) : undefined;
    const rerun = isJobType(file.object) && mustRerun(file.object, changed, wasComplete ? [] : earlier);
    const last = inputs.lastFiles.get(keyOf(file.address));
    return {
      file,
      desired: desiredStateOf(file, {
        release,
        options,
        live,
        last,
        wasComplete,
        rollToken,
        rerun,
        isAutoscaled: isAutoscaled(live),
      }),
    };
  });
}

/** A scale-down that deleted claims could not be taken back, so the policy that would is applied last of all. */
function sparingClaims(planned: PlannedObject): PlannedObject {
  const { desired, preview } = planned;
  if (!preview || !deletesClaimsOnScaleDown(preview.live, preview.after)) return planned;
  return {
    ...planned,
    desired: { ...desired, object: retainingClaims(desired.object) },
    preview: { ...preview, after: retainingClaims(preview.after) },
    final: { desired, preview },
  };
}

/** A deploy that changes nothing runs no hook, and one that is resumed does not repeat those that have succeeded. */
function withoutIdleHooks(objects: PlannedObject[], { previous }: PlanInputs, filesDigest: string): PlannedObject[] {
  if (previous?.point.filesDigest !== filesDigest) return objects;
  if (isUnfinished(previous.point)) {
    const hasRun = ({ file, preview }: PlannedObject) => {
      const last = previous.body.entries.findLast(({ address }) => sameAddress(address, file.address));
      return last?.succeeded || (last?.confirmed && jobResult(preview?.live) === 'Complete');
    };
    return objects.filter((one) => !(one.file.timing.isHook && one.phases.length === 1 && hasRun(one)));
  }
  const regular = objects.filter(({ file }) => !file.timing.isHook);
  const isUnchanged = regular.every(
    ({ preview }) => preview && preview.action !== 'replaced' && sameContent(preview.live, preview.after),
  );
  return isUnchanged && previous.point.state === 'complete' ? regular : objects;
}

/** Tells whether an object holds what one of the files needs, and does not have yet. */
function isInTheWay(
  { live }: PlanInputs,
  due: readonly FileObject[],
  dryRuns: DryRuns,
): (dropped: LiveObject) => boolean {
  // Most ingress controllers let two Ingresses share a path.
  const arriving = due.filter(
    ({ address, object }) => object.kind !== 'Ingress' || dryRuns.get(keyOf(address))?.answer instanceof Error,
  );
  const clashesWithAny = clashesWith(arriving.map(({ object }) => object));
  return (dropped) => {
    const clashes = clashesWith([dropped.live]);
    return (
      clashesWithAny(dropped.live) &&
      arriving.some(({ address, object }) => clashes(object) && !clashes(live.get(keyOf(address))))
    );
  };
}

/** Throws the first refusal that nothing in this deploy would lift. */
function refuseRefused(
  inputs: PlanInputs,
  due: readonly FileObject[],
  dryRuns: DryRuns,
  inTheWay: readonly LiveObject[],
): void {
  const changing = due.filter(({ address }) => previewIn(dryRuns, address)?.action !== 'unchanged');
  const isLifted = liftedBy(inputs, changing, inTheWay);
  for (const file of due) {
    const answer = dryRuns.get(keyOf(file.address))?.answer;
    if (!(answer instanceof Error) || isLifted(answer, file)) continue;
    throw answer instanceof Refusal ? new InvalidError(answer.message) : answer;
  }
}

/** Files with only a ConfigMap of some release are far more likely one part of it than all that it is to have. */
export function refuseDoubtfulPrune({ files, release }: PlanInputs, { dropped }: Plan): void {
  const running = dropped.filter(({ live }) => podSpecPath(live)).map(({ address }) => nameOf(address));
  if (running.length === 0 || files.some(({ object }) => podSpecPath(object))) return;
  throw new InvalidError(
    `these files hold no workload, and --prune would delete ${enumerate(running)}; if they are all of release/${release.name}, say so with --release ${release.name}`,
  );
}

/** Whether the files now give what the object had come to have. A quantity that is only spelt differently is no such change. */
function catchesUp(last: Shipped | undefined, { object }: FileObject, preview: Preview | undefined): boolean {
  if (!last || preview?.action !== 'unchanged' || !preview.live || sameJson(last.object, object)) return false;
  return differences(last.object, preview.live, last.fieldManager).some(
    ({ path, given, isOurs }) =>
      !sameJson(given, valueAtPath(object, path)) && !(isOurs && path.includes('f:resources')),
  );
}

function driftTakenBack({ shipped, live, release }: PlanInputs, objects: readonly PlannedObject[]): HandEdit[] {
  return objects.flatMap(({ desired: { address, object }, preview }) => {
    const last = preview?.action === 'unchanged' ? undefined : shipped.get(keyOf(address));
    const edits = last ? handEditsOf(last, live.get(keyOf(address)), release) : [];
    return edits.filter((edit) => isLostIn(edit, preview?.after ?? object));
  });
}

/** Decides what changes, and in which order. `pods` are those near the changed configuration and the Services, where they could be listed. */
export function planDeploy(
  inputs: PlanInputs,
  dryRuns: DryRuns,
  pods: readonly Pod[] | undefined,
  growth: ClaimGrowth,
): DeployPlan {
  const { release, options, files, nonce, helm } = inputs;
  const operation = operationOf(inputs);
  const due = dueFiles(inputs);
  const isShared = ({ live }: LiveObject) => otherReleasesOf(live, release).length > 0;
  const dropped = inputs.dropped.filter((one) => !isShared(one));
  const inTheWay = options.prune ? dropped.filter(isInTheWay(inputs, due, dryRuns)) : [];
  refuseRefused(inputs, due, dryRuns, inTheWay);
  const changed = changedConfiguration(inputs, dryRuns);
  const readers = configConsumersByKey(pods ?? []);
  const recorded = new Set(pods ? changed : []);
  const endpointsBefore = endpointsBeforeOf(inputs, pods ?? []);
  const all = due.flatMap((file) => {
    const key = keyOf(file.address);
    const tried = dryRuns.get(key)?.desired;
    if (!tried || hasExpired(file, tried, inputs)) return [];
    const desired = {
      ...tried,
      ...(recorded.has(file) && { readers: configConsumersOf(readers.get(key)) }),
      adoptsDrift: catchesUp(inputs.shipped.get(key), file, previewIn(dryRuns, file.address)),
    };
    return [
      sparingClaims({
        file,
        endpointsBefore: endpointsBefore(file),
        phases: file.timing[operation],
        desired,
        claimGrowth: growth.get(key)?.filter((one) => typeof one !== 'string'),
        preview: previewIn(dryRuns, file.address),
      }),
    ];
  });
  const filesDigest = digest(JSON.stringify(files.map(({ object }) => object)));
  const objects = withoutIdleHooks(all, inputs, filesDigest);
  refuseIdleChecks(options.checks, workloadsOf(objects));
  const stages = deployStages({
    ...{ release, options, objects, dropped, shared: inputs.dropped.filter(isShared), route: inputs.route },
    // The hooks of a removal come before it and after it.
    inTheWay: operation === 'remove' ? dropped : inTheWay,
  });
  refuseUnusableRoute(inputs, stages);
  return {
    ...{ release, options, nonce, operation, filesDigest, objects, dropped, helm },
    stages,
    drift: driftTakenBack(inputs, objects),
    skippedHooks: files.filter(({ timing }) => timing[operation].length === 0).map(({ address }) => address),
    warnings: [
      ...warningsOf(inputs, all, changed, inTheWay),
      ...stepWarnings(inputs, objects, stages),
      ...[...growth.values()].flat().filter((one) => typeof one === 'string'),
    ],
    inventory: [
      ...files
        .filter(({ timing }) => !timing.deleteOn.includes('succeeded') && !(helm && timing.isHook))
        .map(({ address }) => ({ address, dropped: false })),
      ...dropped.map(({ address }) => ({ address, dropped: true })),
    ],
  };
}

/** All that the deploy may write to, also by pruning or by restoring an unfinished deploy before it. */
export function lockTargets({ files, unfinished, options }: PlanInputs, { dropped }: Plan): LockTarget[] {
  return [
    ...files.map(({ address, object }) => ({ ...address, object })),
    ...[...(options.prune ? dropped : []), ...unfinished].map(({ address }) => address),
  ];
}
