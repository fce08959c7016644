import type { Container, ContainerStatus, Event, Node, Pod, PodTemplateSpec } from 'kubernetes-types/core/v1.js';
import type { ObjectMeta } from 'kubernetes-types/meta/v1.js';
import { sameJson } from '../../base/equality.js';
import type { KubeObject } from '../../kube/objects.js';
import { controllerOf } from '../../verdict/ownership.js';
import { sameTemplate } from '../../verdict/revisions.js';
import { LAST_APPLIED } from '../last-applied.js';

type Templated = KubeObject & { spec?: { template?: PodTemplateSpec | undefined } };

export function trimMetadata(metadata: ObjectMeta = {}): ObjectMeta {
  const { name, namespace, uid, resourceVersion, creationTimestamp, deletionTimestamp } = metadata;
  return { name, namespace, uid, resourceVersion, creationTimestamp, deletionTimestamp };
}

function trimContainer({
  name,
  image,
  restartPolicy,
  readinessProbe,
  livenessProbe,
  startupProbe,
  resources,
}: Container): Container {
  const memory = resources?.limits?.memory;
  return {
    name,
    image,
    restartPolicy,
    readinessProbe,
    livenessProbe,
    startupProbe,
    resources: memory ? { limits: { memory } } : undefined,
  };
}

function trimContainerStatus({
  name,
  image,
  ready,
  started,
  restartCount,
  state,
  lastState,
}: ContainerStatus): ContainerStatus {
  return { name, image, imageID: '', ready, started, restartCount, state, lastState };
}

export function trimPod({ kind, metadata, spec, status }: Pod): Pod {
  const { labels, ownerReferences, finalizers } = metadata ?? {};
  return {
    kind,
    metadata: { ...trimMetadata(metadata), labels, ownerReferences, finalizers },
    spec: {
      containers: spec?.containers.map(trimContainer) ?? [],
      initContainers: spec?.initContainers?.map(trimContainer),
      nodeName: spec?.nodeName,
      restartPolicy: spec?.restartPolicy,
      terminationGracePeriodSeconds: spec?.terminationGracePeriodSeconds,
      volumes: spec?.volumes?.some((volume) => 'image' in volume) ? spec.volumes : undefined,
      readinessGates: spec?.readinessGates,
      affinity: spec?.nodeName ? undefined : spec?.affinity,
    },
    status: {
      phase: status?.phase,
      reason: status?.reason,
      message: status?.message,
      conditions: status?.conditions,
      containerStatuses: status?.containerStatuses?.map(trimContainerStatus),
      initContainerStatuses: status?.initContainerStatuses?.map(trimContainerStatus),
    },
  };
}

/** A pod as far as it makes an endpoint. */
export function trimEndpoint(pod: Pod): Pod {
  const withPorts = ({ name, ports, restartPolicy }: Container) => ({ name, ports, restartPolicy });
  const { containers = [], initContainers } = pod.spec ?? {};
  return {
    ...trimPod(pod),
    spec: { containers: containers.map(withPorts), initContainers: initContainers?.map(withPorts) },
  };
}

/** For workloads and revisions, whose bulk lies in the records of who wrote what. */
export function trimManagedFields<T extends KubeObject>(object: T): T {
  const { [LAST_APPLIED]: _, ...annotations } = object.metadata?.annotations ?? {};
  const managedFields = object.metadata?.managedFields
    ?.filter(({ fieldsV1 }) => fieldsV1 && 'f:spec' in fieldsV1)
    .map(({ time }) => ({ time, fieldsV1: { 'f:spec': {} } }));
  return { ...object, metadata: { ...object.metadata, annotations, managedFields } };
}

/**
 * For workloads and ReplicaSets, where only verdicts are wanted. A verdict asks of a template only whether it is the one
 * under judgement, so that one is kept once for all who have it, and an old revision's not at all.
 */
export function trimTemplates(judged: readonly Templated[]): <T extends Templated>(object: T) => T {
  const templates = new Map(judged.map(({ metadata, spec }) => [metadata?.uid, spec?.template]));
  return (object) => {
    const template = object.spec?.template;
    const own = templates.get(object.metadata?.uid);
    const owners = templates.get(controllerOf(object)?.uid);
    if (own && !sameJson(own, template)) return trimManagedFields(object);
    const kept = own ?? (owners && sameTemplate(owners, template) ? owners : undefined);
    return trimManagedFields({ ...object, spec: { ...object.spec, template: kept } });
  };
}

export function trimEvent(event: Event): Event {
  const { involvedObject, reason, message, firstTimestamp, lastTimestamp, eventTime, series } = event;
  return {
    metadata: trimMetadata(event.metadata),
    involvedObject: { uid: involvedObject.uid, fieldPath: involvedObject.fieldPath },
    ...{ reason, message, firstTimestamp, lastTimestamp, eventTime, series },
  };
}

export function trimNode({ metadata, status }: Node): Node {
  return {
    metadata: trimMetadata(metadata),
    status: { conditions: status?.conditions?.filter(({ type }) => type === 'Ready') },
  };
}
