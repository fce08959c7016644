import { valueAt } from '../../base/json.js';
import { groupKind, keyOf } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import { KNOWN } from '../../kube/resources.js';
import { asWorkload } from '../../rollout/workloads.js';
import type { PlanInputs } from './types.js';

function targetOf(autoscaler: Unstructured): string {
  const target = valueAt(autoscaler, 'spec', 'scaleTargetRef');
  return `${valueAt(target, 'kind') ?? 'Deployment'}/${autoscaler.metadata.namespace}/${valueAt(target, 'name')}`;
}

function wasAutoscaled({ metadata }: Unstructured): boolean {
  return (
    metadata.managedFields?.some(
      ({ manager, subresource }) => manager === 'kube-controller-manager' && subresource === 'scale',
    ) ?? false
  );
}

export function isScalable(live: Unstructured | undefined): live is Unstructured {
  return asWorkload(live) !== undefined && live?.kind !== 'DaemonSet';
}

/** Tells whether an autoscaler steers a live workload, or will once this deploy has applied and pruned. */
export function autoscalingOf({
  files,
  dropped,
  autoscalers,
  options,
}: PlanInputs): (live: Unstructured | undefined) => boolean {
  const resource = KNOWN.HorizontalPodAutoscaler;
  const inFiles = files.filter(({ object }) =>
    [groupKind(resource), 'keda.sh/ScaledObject'].includes(groupKind(object)),
  );
  const replaced = new Set([...(options.prune ? dropped : []), ...inFiles].map(({ address }) => keyOf(address)));
  const staying = [...autoscalers]
    .flatMap(([, listed = []]) => listed)
    .filter(({ metadata: { namespace, name } }) => !replaced.has(keyOf({ resource, namespace, name })));
  const steered = new Set([...staying, ...inFiles.map(({ object }) => object)].map(targetOf));
  // A user who may not list them can still see who last scaled.
  return (live) =>
    isScalable(live) &&
    (steered.has(`${live.kind}/${live.metadata.namespace}/${live.metadata.name}`) ||
      (!autoscalers.get(live.metadata.namespace) && wasAutoscaled(live)));
}
