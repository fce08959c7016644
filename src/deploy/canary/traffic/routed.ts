import type { Pod, Service } from 'kubernetes-types/core/v1.js';
import { valueAtPath } from '../../../kube/field-paths.js';
import { REPLICAS } from '../../../kube/managed-fields.js';
import { asWorkload } from '../../../rollout/workloads.js';
import { matches } from '../../../verdict/ownership.js';
import { isFinished } from '../../../verdict/pods/pod.js';
import { selectorOf, workloadsBehind } from '../../../verdict/resources/service.js';
import type { PlannedObject, Routed, RouteInputs } from '../../plan/types.js';

/** A StatefulSet of one pod has no old pod left to serve beside the new. */
export function routedOf(route: RouteInputs | undefined, stepped: readonly PlannedObject[]): Routed[] {
  return (route?.services ?? []).flatMap((service) => {
    const [workload, second] = stepped.filter(
      ({ preview }) => workloadsBehind(service as Service, [asWorkload(preview?.live) ?? []].flat()).length > 0,
    );
    const count = Number(valueAtPath(workload?.preview?.live, REPLICAS));
    const isStranger = (pod: Pod) =>
      !isFinished(pod) &&
      matches({ matchLabels: selectorOf(service as Service) ?? {} }, pod) &&
      !matches(asWorkload(workload?.preview?.live)?.spec?.selector, pod);
    return workload &&
      !second &&
      !route?.pods.some(isStranger) &&
      count > (workload.file.object.kind === 'StatefulSet' ? 1 : 0)
      ? [{ service, workload }]
      : [];
  });
}
