// A Service's endpoints are worked out from its pods, as Kubernetes does. That needs no further permission.
import type { Pod, PodSpec, Service } from 'kubernetes-types/core/v1.js';
import { plural } from '../../base/wording.js';
import type { Unstructured } from '../../kube/objects.js';
import { healthDetail } from '../health/health.js';
import { matches } from '../ownership.js';
import { isActive, isReady, isSidecar } from '../pods/pod.js';
import type { Cause, Workload } from '../types.js';
import type { FormerEndpoints, ResourceAssessment, ResourceInput } from './types.js';
import { warnsAs } from './types.js';

/** Controllers put these on pods, so no template shows them. */
const SET_BY_CONTROLLER =
  /^(statefulset\.kubernetes\.io\/|apps\.kubernetes\.io\/|controller-revision-hash$|pod-template-hash$)/;

export function selectorOf({ spec }: Service): Record<string, string> | undefined {
  return spec?.type !== 'ExternalName' && Object.keys(spec?.selector ?? {}).length > 0 ? spec?.selector : undefined;
}

/** A headless Service may have no port, and still has endpoints. */
function targetPortsOf({ spec }: Service): string[] {
  return spec?.ports?.length
    ? [...new Set(spec.ports.map(({ targetPort, port }) => String(targetPort ?? port)))]
    : ['0'];
}

/** A number reaches any pod, whether or not something listens there. */
function hasPort(spec: PodSpec | undefined, port: string): boolean {
  const containers = [...(spec?.containers ?? []), ...(spec?.initContainers ?? []).filter(isSidecar)];
  return /^\d+$/.test(port) || containers.some(({ ports }) => ports?.some(({ name }) => name === port));
}

function selectedBy(service: Service, pods: readonly Pod[]): Pod[] {
  const matchLabels = selectorOf(service);
  return matchLabels
    ? pods.filter(
        (pod) =>
          pod.metadata?.namespace === service.metadata?.namespace && isActive(pod) && matches({ matchLabels }, pod),
      )
    : [];
}

function endpointsOf(service: Service, selected: readonly Pod[]): { pods: Pod[]; targetPorts: string[] } {
  const pods = selected.filter((pod) => isReady(pod) || service.spec?.publishNotReadyAddresses);
  return { pods, targetPorts: targetPortsOf(service).filter((port) => pods.some(({ spec }) => hasPort(spec, port))) };
}

const isOf = (pod: Pod, workloads: readonly Workload[] = []) =>
  workloads.some(
    ({ metadata, spec }) => metadata?.namespace === pod.metadata?.namespace && matches(spec?.selector, pod),
  );

/** `own` are the release's workloads. */
export function formerEndpoints(service: Service, pods: readonly Pod[], own: readonly Workload[]): FormerEndpoints {
  const { pods: ready, targetPorts } = endpointsOf(service, selectedBy(service, pods));
  return { targetPorts, areOwn: ready.some((pod) => isOf(pod, own)) };
}

/** The workloads whose pods it will select. */
export function workloadsBehind(service: Service, workloads: readonly Workload[] = []): Workload[] {
  const matchLabels = Object.fromEntries(
    Object.entries(selectorOf(service) ?? {}).filter(([key]) => !SET_BY_CONTROLLER.test(key)),
  );
  return workloads.filter(
    ({ metadata, spec }) =>
      metadata?.namespace === service.metadata?.namespace && matches({ matchLabels }, spec?.template ?? {}),
  );
}

function ofAddress(service: Unstructured, message: string): ResourceAssessment {
  const { state, message: why } = healthDetail(service);
  return state === 'ready' ? { outcome: 'complete', message, causes: [] } : warnsAs('progressing', why);
}

export function assessService(input: ResourceInput): ResourceAssessment {
  const { object, context, release, limits, moment, memory } = input;
  const service = object as Service;
  const selector = selectorOf(service);
  if (!selector) return { ...ofAddress(object, 'it has no selector'), isQuiet: true };
  const selected = selectedBy(service, input.pods).filter(
    (pod) => !isOf(pod, context.pruned) || isOf(pod, context.workloads),
  );
  const endpoints = endpointsOf(service, selected);
  const unserved = targetPortsOf(service).filter((port) => !endpoints.targetPorts.includes(port));
  if (unserved.length === 0) return ofAddress(object, plural(endpoints.pods.length, 'ready endpoint'));

  const labels = Object.entries(selector)
    .map((pair) => pair.join('='))
    .join();
  const behind = workloadsBehind(service, context.workloads);
  const specs = [...selected.map(({ spec }) => spec), ...behind.map(({ spec }) => spec?.template?.spec)];
  const unknownPort =
    selected.length > 0 ? unserved.find((port) => !specs.some((spec) => hasPort(spec, port))) : undefined;
  const message = unknownPort
    ? `none of its pods has a port named ${unknownPort}`
    : selected.length > 0
      ? 'none of its pods is ready'
      : `no pod has the labels ${labels}`;

  const { role, endpointsBefore: before = { targetPorts: [], areOwn: false } } = context;
  const isOurDoing = role !== 'unchanged' || before.areOwn;
  const hadEndpoints = before.targetPorts.length > 0;
  const isBroken = unknownPort
    ? role !== 'unchanged' || (before.areOwn && before.targetPorts.includes(unknownPort))
    : // A workload behind it has a verdict of its own, or is meant to have no pods.
      (hadEndpoints && isOurDoing && behind.length === 0) || role === 'named';
  const troubleSince = isBroken && !release.isStarting ? (memory.troubleSince ?? moment.now) : undefined;
  const hasHadGrace = troubleSince !== undefined && moment.reached(troubleSince + limits.grace);
  // Pods can get labels and ports when they start, and an operator can bring pods of its own.
  const mayCome = (release.isBusy || (role === 'named' && !unknownPort)) && !hasHadGrace;
  const cause: Cause = {
    code: 'NoEndpoints',
    message: hadEndpoints && !unknownPort ? `it had endpoints, and has none now: ${message}` : message,
    hint: unknownPort
      ? "Make the Service's targetPort match the name of a container's port, or give the port's number."
      : "Make the Service's selector match the labels in the pod template.",
    fatal: !mayCome,
  };
  if (mayCome)
    return {
      outcome: 'progressing',
      message: 'waiting for a ready endpoint',
      causes: isBroken ? [cause] : [],
      memory: { troubleSince },
    };
  if (isBroken) return { outcome: 'failed', message, causes: [cause], memory: { troubleSince } };
  const hasNoReplicas = selected.length === 0 && behind.length > 0;
  return warnsAs('progressing', `it has no endpoints: ${hasNoReplicas ? 'its workload has no pods' : message}`);
}
