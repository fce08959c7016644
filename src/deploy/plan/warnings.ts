import { groupBy } from '../../base/collections.js';
import { sameJson } from '../../base/equality.js';
import { valueAt } from '../../base/json.js';
import { enumerate } from '../../base/wording.js';
import { valueAtPath } from '../../kube/field-paths.js';
import { groupKind, keyOf, nameOf } from '../../kube/identity.js';
import { REPLICAS } from '../../kube/managed-fields.js';
import type { Unstructured } from '../../kube/objects.js';
import { sameContent } from '../../release/content.js';
import { managerOf } from '../../release/managed-by.js';
import { belongsTo, releasesOf } from '../../release/ownership.js';
import { isSecret } from '../../release/secrets.js';
import { hasVolumes, podSpecPath, reads } from '../../rollout/pod-spec.js';
import { isWorkloadType } from '../../rollout/workloads.js';
import { irreversibleChange } from '../restore/irreversible.js';
import { majorVersionWarning } from './databases.js';
import type { FileObject, LiveObject, PlanInputs, PlannedObject } from './types.js';

function ofReplicas({ file, desired }: PlannedObject): string[] {
  return desired.keptFields.includes(REPLICAS) && valueAt(file.object, 'spec', 'replicas') !== undefined
    ? [
        `${nameOf(file.address)} is steered by an autoscaler, so it keeps its live count of replicas, not that in the files`,
      ]
    : [];
}

/** A HorizontalPodAutoscaler leaves a workload at zero, so nothing would end a maintenance. */
function ofZeroReplicas({ file, preview }: PlannedObject): string[] {
  const isLeftAtZero =
    isWorkloadType(file.object) &&
    valueAtPath(preview?.after, REPLICAS) === 0 &&
    valueAtPath(file.object, REPLICAS) !== 0;
  return isLeftAtZero
    ? [`${nameOf(file.address)} has been scaled to zero, and this deploy leaves it so; kubectl scale starts it again`]
    : [];
}

function ofKeptClaims({ file, final }: PlannedObject): string[] {
  return final
    ? [
        `${nameOf(file.address)} scales down, and keeps the volume claims of the pods that go in spite of whenScaled: Delete, ` +
          'so that a restore has their data; delete them once they are not needed',
      ]
    : [];
}

/** The workload need not exist: its claims outlive it. */
function ofPasswords({ file }: PlannedObject, replacedSecrets: readonly FileObject[]): string[] {
  if (!isWorkloadType(file.object) || !hasVolumes(file.object)) return [];
  return replacedSecrets
    .filter(({ address }) => reads(file.object, address))
    .map(
      ({ address }) =>
        `${nameOf(address)} changes, and ${nameOf(file.address)} uses it and keeps data on volumes, which may hold the old password. ` +
        'A chart rendered by helm template invents new passwords each time, unless they are given as values',
    );
}

function ofOtherReleases({ files, live: objects, release }: PlanInputs): string[] {
  const [taken, shared]: [string[], string[]] = [[], []];
  for (const { address, object } of files) {
    const live = objects.get(keyOf(address));
    const [other] = releasesOf(live);
    if (!other || belongsTo(live, release) || groupKind(object) === '/Namespace') continue;
    if (podSpecPath(object)) taken.push(`${nameOf(address)} from release/${other.name}`);
    else shared.push(`${nameOf(address)} with release/${other.name}`);
  }
  return [
    ...(taken.length > 0 ? [`release/${release.name} takes over ${enumerate(taken, 10)}`] : []),
    ...(shared.length > 0
      ? [`release/${release.name} shares ${enumerate(shared, 10)}; the last deploy sets the content`]
      : []),
  ];
}

function ofIrreversible({ file, preview, claimGrowth = [] }: PlannedObject): string[] {
  const writes = [
    { address: file.address, before: preview?.live, after: preview?.after },
    ...claimGrowth.flatMap(({ entry }) => entry ?? []),
  ];
  return writes.flatMap(({ address, before, after }) => {
    const change = before && after && irreversibleChange(before, after);
    return change ? [`${nameOf(address)} ${change}, which no restore can take back`] : [];
  });
}

function ofDatabase({ file, preview }: PlannedObject): string[] {
  return [(preview?.live && majorVersionWarning(file.address, preview.live, preview.after)) ?? []].flat();
}

function ofUnjudged(objects: readonly PlannedObject[]): string[] {
  const podSpecOf = (object: Unstructured | undefined) => object && valueAt(object, ...(podSpecPath(object) ?? []));
  const idle = objects.filter(({ file: { object }, preview }) => {
    const after = preview?.after ?? object;
    const startsNoPod =
      groupKind(after) === 'batch/CronJob' || (isWorkloadType(after) && valueAt(after, 'spec', 'replicas') === 0);
    return startsNoPod && !sameJson(podSpecOf(preview?.live), podSpecOf(after));
  });
  const names = enumerate(
    idle.map(({ file }) => nameOf(file.address)),
    10,
  );
  return idle.length > 0
    ? [`no pod of ${names} starts now, so the new pod template is not judged; a missing image would show only later`]
    : [];
}

function ofGitOps(objects: readonly PlannedObject[]): string[] {
  const changing = objects.filter(({ preview }) => preview?.live && !sameContent(preview.live, preview.after));
  return [...groupBy(changing, ({ preview }) => managerOf(preview?.live ?? {}))].flatMap(([tool, synced]) =>
    tool === 'Argo CD' || tool === 'Flux'
      ? [
          `${tool} has shipped ${enumerate(
            synced.map(({ file }) => nameOf(file.address)),
            10,
          )}; while its sync is on, it will put its own version back`,
        ]
      : [],
  );
}

/** Tells where a plan departs from the files, or may do harm. `changed` is the configuration that gets other data. */
export function warningsOf(
  inputs: PlanInputs,
  objects: readonly PlannedObject[],
  changed: readonly FileObject[],
  inTheWay: readonly LiveObject[],
): string[] {
  const secrets = changed.filter(({ address }) => isSecret(inputs.live.get(keyOf(address))));
  const messages = objects.flatMap((one) => [
    ...ofReplicas(one),
    ...ofZeroReplicas(one),
    ...ofKeptClaims(one),
    ...ofPasswords(one, secrets),
    ...ofIrreversible(one),
    ...ofDatabase(one),
    ...one.file.warnings,
  ]);
  const early = inTheWay.map(
    ({ address }) => `${nameOf(address)} is pruned before its successor is ready, since that needs its port or address`,
  );
  return [...ofOtherReleases(inputs), ...ofGitOps(objects), ...early, ...messages, ...ofUnjudged(objects)];
}
