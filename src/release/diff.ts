import type { Service } from 'kubernetes-types/core/v1.js';
import type { JsonMap } from '../base/json.js';
import { isMap, valueAt, withValue } from '../base/json.js';
import { reference } from '../base/wording.js';
import { groupKind } from '../kube/identity.js';
import type { Unstructured } from '../kube/objects.js';
import { yamlDiff } from '../rollout/yaml-diff.js';
import { userContentOf } from './content.js';
import { isSecret } from './secrets.js';

type Side = Unstructured | null | undefined;

/** Shows which values differ from the other side's, and nothing of them. */
function masked(object: Side, other: Side, label: string): Side {
  if (!isSecret(object) || !isMap(object.data)) return object && userContentOf(object);
  const mask = (key: string, value: unknown) =>
    [undefined, value].includes(valueAt(other, 'data', key)) ? '***' : `*** (${label})`;
  const data: JsonMap = Object.fromEntries(Object.entries(object.data).map(([key, value]) => [key, mask(key, value)]));
  return { ...userContentOf(object), data };
}

/** A dry run makes up the addresses and ports that the API server picks for a Service. The real ones will differ. */
export function withoutAllocations(after: Unstructured, given: Unstructured, live: Side): Unstructured {
  if (groupKind(after) !== '/Service') return after;
  const [spec = {}, ...sources] = [after, given, live].map((object) => (object as Service | undefined)?.spec);
  const addresses = sources.flatMap((source) => [source?.clusterIP, ...(source?.clusterIPs ?? [])]);
  const ports = sources.flatMap((source) => [
    source?.healthCheckNodePort,
    ...(source?.ports ?? []).map((port) => port.nodePort),
  ]);
  const real = <T>(value: T, known: T[]) => (known.includes(value) ? value : undefined);
  const certain = {
    ...spec,
    clusterIP: real(spec.clusterIP, addresses),
    clusterIPs: real(spec.clusterIP, addresses) && spec.clusterIPs,
    healthCheckNodePort: real(spec.healthCheckNodePort, ports),
    ports: spec.ports?.map((port) => ({ ...port, nodePort: real(port.nodePort, ports) })),
  };
  return withValue(after, ['spec'], certain);
}

export function objectDiff(before: Side, after: Side, labels: { before: string; after: string }): string {
  const name = reference(after ?? before ?? {});
  return yamlDiff(masked(before, after, 'before'), masked(after, before, 'after'), {
    before: `${name} (${labels.before})`,
    after: `${name} (${labels.after})`,
  });
}
