// What a deploy's Services had before it, so that it can tell whether it has left one with nothing.

import type { Pod, Service } from 'kubernetes-types/core/v1.js';
import { withValue } from '../../base/json.js';
import { keyOf, sameAddress } from '../../kube/identity.js';
import type { Collection } from '../../kube/resources.js';
import { KNOWN } from '../../kube/resources.js';
import { asWorkload } from '../../rollout/workloads.js';
import { treatmentOf } from '../../verdict/resources/kinds.js';
import { formerEndpoints, selectorOf } from '../../verdict/resources/service.js';
import type { FormerEndpoints } from '../../verdict/resources/types.js';
import type { FileObject, PlanInputs } from './types.js';

/** A deploy that is resumed may have written the Service already, so the journal knows best. */
function serviceBefore({ live, unfinished }: PlanInputs, { address }: FileObject): Service | undefined {
  if (treatmentOf(address.resource) !== 'service') return undefined;
  const entry = unfinished.find((one) => sameAddress(one.address, address));
  return ((entry ? entry.before : live.get(keyOf(address))) ?? undefined) as Service | undefined;
}

/** Where the pods are that these Services select. */
export function endpointCollections(inputs: PlanInputs): Collection[] {
  const services = inputs.files.filter((file) => selectorOf(serviceBefore(inputs, file) ?? {}));
  return services.map(({ address: { namespace } }) => ({ resource: KNOWN.Pod, namespace }));
}

export function endpointsBeforeOf(
  inputs: PlanInputs,
  pods: readonly Pod[],
): (file: FileObject) => FormerEndpoints | undefined {
  const own = [...inputs.live.values(), ...inputs.dropped.map(({ live }) => live)].flatMap(
    (object) => asWorkload(object) ?? [],
  );
  return (file) => {
    const service = serviceBefore(inputs, file);
    return service && formerEndpoints(withValue(service, ['metadata', 'namespace'], file.address.namespace), pods, own);
  };
}
