import type { Service } from 'kubernetes-types/core/v1.js';
import { valueAt } from '../../base/json.js';
import { groupKind } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import { asWorkload } from '../../rollout/workloads.js';
import { listAt, textAt } from '../../verdict/health/conditions.js';

/** What only one object can have at a time: a port on a node, an address, a path of a host. */
function exclusiveResources(object: Unstructured): string[] {
  if (groupKind(object) === '/Service') {
    const { clusterIP, ports = [] } = (object as Service).spec ?? {};
    const nodePorts = ports.flatMap(({ nodePort }) => (nodePort ? `nodePort ${nodePort}` : []));
    return [...nodePorts, ...(clusterIP && clusterIP !== 'None' ? [clusterIP] : [])];
  }
  if (groupKind(object) === 'networking.k8s.io/Ingress') {
    return listAt(object, 'spec', 'rules').flatMap((rule) =>
      listAt(rule, 'http', 'paths').map((path) => `http://${textAt(rule, 'host')}${textAt(path, 'path')}`),
    );
  }
  const pod = valueAt(asWorkload(object), 'spec', 'template', 'spec');
  return listAt(pod, 'containers')
    .flatMap((container) => listAt(container, 'ports'))
    .flatMap((port) => {
      const number = valueAt(port, valueAt(pod, 'hostNetwork') ? 'containerPort' : 'hostPort');
      return number ? `hostPort ${number}/${textAt(port, 'protocol') || 'TCP'}` : [];
    });
}

/** Tells whether an object holds something that one of these needs for itself. */
export function clashesWith(objects: readonly Unstructured[]): (other: Unstructured | undefined) => boolean {
  const needed = new Set(objects.flatMap(exclusiveResources));
  return (other) => other !== undefined && exclusiveResources(other).some((one) => needed.has(one));
}
