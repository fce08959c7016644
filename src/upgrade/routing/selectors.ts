import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { Pod, Service } from 'kubernetes-types/core/v1.js';
import { fieldSetAt, fieldsOf } from '../../kube/managed-fields.js';
import { PART_LABEL, POD_NAME, SIDE_LABEL } from '../../locks/upgrade-objects.js';
import { labelOf, matches } from '../../verdict/ownership.js';
import { REVISION_HASH } from '../../verdict/revisions.js';
import type { Identified } from '../../verdict/types.js';
import type { Member, Side } from '../drivers/driver.js';
import type { MovedService } from '../resource/schema.js';

export type Selector = Record<string, string>;

export const SELECTOR_FIELD = ['f:spec', 'f:selector'];
const SET_BY_CONTROLLER = [POD_NAME, REVISION_HASH, 'apps.kubernetes.io/pod-index'];

export function selects({ spec }: Service, pod: Identified): boolean {
  return (
    spec?.type !== 'ExternalName' &&
    Object.keys(spec?.selector ?? {}).length > 0 &&
    matches({ matchLabels: spec?.selector }, pod)
  );
}

/** The user's Services that select any of these pods. */
export function servicesOf(services: readonly Service[], pods: readonly Identified[]): Service[] {
  return services.filter(
    (service) => labelOf(service, PART_LABEL) === undefined && pods.some((pod) => selects(service, pod)),
  );
}

/** A label that the Service selects by, and that pods made from this template would not get. */
export function missingLabel({ spec }: Service, template: Identified): string | undefined {
  return Object.entries(spec?.selector ?? {}).find(
    ([key, value]) => !SET_BY_CONTROLLER.includes(key) && labelOf(template, key) !== value,
  )?.[0];
}

/** Whether it selects the pods of a StatefulSet, also while there are none. */
export function selectsMember(service: Service, { statefulSet, pods }: Member): boolean {
  return (pods.length > 0 ? pods : [statefulSet.spec?.template ?? {}]).some((pod) => selects(service, pod));
}

/** A Service with its role in a side. */
export function describeServiceOf(service: Service, side: Side): MovedService {
  const follower = selectsMember(service, side) ? -1 : side.followers.findIndex((one) => selectsMember(service, one));
  return { ...describeService(service), ...(follower >= 0 && { follower }) };
}

export function describeService({ metadata, spec }: Service): MovedService {
  const owners = (metadata?.managedFields ?? []).filter((entry) => fieldSetAt(fieldsOf(entry), SELECTOR_FIELD));
  const ports = spec?.ports ?? [];
  return {
    name: metadata?.name ?? '',
    selector: spec?.selector ?? {},
    owners: owners.map(({ manager = '', operation = '' }) => ({ manager, operation })),
    takesClients: ports.length === 0 || !ports.every(({ name = '' }) => /metrics|exporter|prometheus/.test(name)),
  };
}

/** Whether the pods' revision is the only label that tells this side from the other. */
function pinsByRevision(original: Selector, { spec }: StatefulSet): boolean {
  const hasSideLabel = labelOf(spec?.template ?? {}, SIDE_LABEL) !== undefined;
  return !hasSideLabel && original[POD_NAME] === undefined && (spec?.replicas ?? 1) !== 1;
}

/** Whether any of the Services is pinned to the revision of a side's StatefulSet. `follower` is its place, if it is one. */
export function needsTemplateLock(
  services: readonly MovedService[],
  statefulSet: StatefulSet,
  follower?: number,
): boolean {
  return services.some((one) => one.follower === follower && pinsByRevision(one.selector, statefulSet));
}

/**
 * The user's selector, narrowed to one side by a label that its pods already carry, so that none is restarted for it.
 * There is none while the label is a revision's hash and no pod shows it.
 */
export function pinnedSelector(
  original: Selector,
  side: StatefulSet,
  pods: readonly Pod[],
  leader: number,
): Selector | undefined {
  const name = side.metadata?.name ?? '';
  const { [SIDE_LABEL]: _, [REVISION_HASH]: __, [POD_NAME]: podName, ...shared } = original;
  const onePod: Selector = podName === undefined ? {} : { [POD_NAME]: `${name}-${/\d+$/.exec(podName)?.[0]}` };
  const sideLabel = labelOf(side.spec?.template ?? {}, SIDE_LABEL);
  if (sideLabel !== undefined) return { ...shared, ...onePod, [SIDE_LABEL]: sideLabel };
  if (podName !== undefined) return { ...shared, ...onePod };
  if (!pinsByRevision(original, side)) return { ...shared, [POD_NAME]: `${name}-${side.spec?.ordinals?.start ?? 0}` };
  const pod = pods.find(({ metadata }) => metadata?.name === `${name}-${leader}`) ?? pods[0];
  const hash = pod && labelOf(pod, REVISION_HASH);
  return hash === undefined ? undefined : { ...shared, [REVISION_HASH]: hash };
}
