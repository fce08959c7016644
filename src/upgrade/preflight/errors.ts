import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { Pod, PodSpec, Service } from 'kubernetes-types/core/v1.js';
import { sameJson } from '../../base/equality.js';
import { reference } from '../../base/wording.js';
import { managerOf } from '../../release/managed-by.js';
import { judge } from '../../verdict/judge.js';
import { controllerOf, isControlledBy, labelOf } from '../../verdict/ownership.js';
import { isFinished } from '../../verdict/pods/pod.js';
import { isText } from '../drivers/driver.js';
import type { Group } from '../green/desired.js';
import { selects } from '../routing/selectors.js';

// What forbids an upgrade whatever the engine. Each sentence says how to cure it.

export function blueErrors(blue: StatefulSet, pods: readonly Pod[], syncSuspended: boolean, now: number): string[] {
  const name = reference(blue);
  const owner = controllerOf(blue);
  const manager = managerOf(blue);
  const verdict = judge({ workload: blue, pods, now, limits: { stableFor: 0 } });
  const isSettled = verdict.outcome === 'complete' && verdict.pods.old === 0;
  return [
    owner && `${name} belongs to ${reference(owner)}, whose controller would undo the upgrade; upgrade it through that`,
    manager &&
      manager !== 'Helm' &&
      !syncSuspended &&
      `${manager} syncs ${name}, and would move its Services back; suspend that, and say so with --sync-suspended`,
    verdict.pods.desired === 0 &&
      `${name} has no replicas, so there is nothing to keep serving; change its image directly`,
    !isSettled && `${name} is in mid-rollout or not ready (${verdict.message}); wait for that to end, or undo it`,
  ].filter(isText);
}

export function serviceErrors(group: Group, services: readonly Service[], allPods: readonly Pod[]): string[] {
  const [blue] = group;
  const isBlues = ({ uid }: { uid: string }) => group.some(({ metadata }) => metadata?.uid === uid);
  if (services.length === 0)
    return [
      `no Service selects the pods of ${reference(blue)}, so its clients could not be moved; create one, and point them at it`,
    ];
  return services.flatMap((service) => {
    const name = reference({ ...service, kind: 'Service' });
    const foreign = allPods.find(
      (pod) => selects(service, pod) && !group.some((one) => isControlledBy(pod, one)) && !isFinished(pod),
    );
    const owner = controllerOf(service);
    return [
      ...(foreign
        ? [
            `${name} also selects pod/${foreign.metadata?.name} of another workload, which would lose its traffic; give each its own Service`,
          ]
        : []),
      ...(owner && !isBlues(owner)
        ? [`${name} belongs to ${reference(owner)}, whose controller would move it back`]
        : []),
      ...(service.metadata?.ownerReferences?.some(isBlues)
        ? [`${name} would be deleted with its owner ${reference(blue)}; remove its ownerReferences`]
        : []),
    ];
  });
}

function isWritten(pod: PodSpec, volume: string): boolean {
  return [...pod.containers, ...(pod.initContainers ?? [])].some(
    ({ volumeMounts = [], volumeDevices = [] }) =>
      volumeMounts.some(({ name, readOnly }) => name === volume && !readOnly) ||
      volumeDevices.some(({ name }) => name === volume),
  );
}

/** The storage that a pod writes to and that is not its own. */
export function sharedStorage({ spec }: StatefulSet): { volume: string; place: string }[] {
  const pod = spec?.template.spec ?? { containers: [] };
  const isShadowed = (name: string) => spec?.volumeClaimTemplates?.some(({ metadata }) => metadata?.name === name);
  return (pod.volumes ?? []).flatMap(({ name, persistentVolumeClaim: claim, hostPath, nfs }) => {
    const place =
      (claim && !claim.readOnly && `claim ${claim.claimName}`) ||
      (hostPath && `host path ${hostPath.path}`) ||
      (nfs && !nfs.readOnly && `NFS share ${nfs.server}:${nfs.path}`);
    return place && !isShadowed(name) && isWritten(pod, name) ? [{ volume: name, place }] : [];
  });
}

export function greenErrors(blue: StatefulSet, wanted: StatefulSet): string[] {
  const blues = sharedStorage(blue).map(({ place }) => place);
  const shared = sharedStorage(wanted).filter(({ place }) => blues.includes(place));
  const prefilled = (wanted.spec?.volumeClaimTemplates ?? []).filter(
    ({ spec }) => spec?.volumeName || spec?.dataSource || spec?.dataSourceRef,
  );
  const relabelled = Object.entries(blue.spec?.template.metadata?.labels ?? {}).filter(
    ([key, value]) => labelOf(wanted.spec?.template ?? {}, key) !== value,
  );
  const selectorKeys = Object.keys(blue.spec?.selector.matchLabels ?? {});
  return [
    ...shared.map(
      ({ volume, place }) =>
        `green would write to blue's ${place} (volume ${volume}); give it another with --patch, or mount it read-only`,
    ),
    ...prefilled.map(
      ({ metadata }) =>
        `the claim template ${metadata?.name} would start green with old data; remove its volumeName or dataSource with --patch`,
    ),
    ...(sameJson(wanted.spec?.selector, blue.spec?.selector) && !relabelled.some(([key]) => selectorKeys.includes(key))
      ? []
      : [
          "green would change the selector or its labels, by which both sides' pods are found; leave those as they are",
        ]),
    ...(sameJson(wanted.spec?.ordinals?.start ?? 0, blue.spec?.ordinals?.start ?? 0) && wanted.spec?.replicas !== 0
      ? []
      : ["green would be without a pod in the place of blue's primary; keep ordinals.start, and at least one replica"]),
  ];
}
