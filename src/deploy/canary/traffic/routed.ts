import type { Service } from 'kubernetes-types/core/v1.js';
import { valueAtPath } from '../../../kube/field-paths.js';
import { REPLICAS } from '../../../kube/managed-fields.js';
import { asWorkload } from '../../../rollout/workloads.js';
import { workloadsBehind } from '../../../verdict/resources/service.js';
import type { PlannedObject, Routed, RouteInputs } from '../../plan/types.js';

/** A StatefulSet of one pod has no old pod left to serve beside the new. */
export function routedOf(route: RouteInputs | undefined, stepped: readonly PlannedObject[]): Routed[] {
  return (route?.services ?? []).flatMap((service) => {
    const [workload, second] = stepped.filter(
      ({ preview }) => workloadsBehind(service as Service, [asWorkload(preview?.live) ?? []].flat()).length > 0,
    );
    const count = Number(valueAtPath(workload?.preview?.live, REPLICAS));
    return workload && !second && count > (workload.file.object.kind === 'StatefulSet' ? 1 : 0)
      ? [{ service, workload }]
      : [];
  });
}
