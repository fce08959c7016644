import { valueAt } from '../../base/json.js';
import type { Client } from '../../kube/client.js';
import { hasCode } from '../../kube/errors.js';
import { asWorkload, groupKind, keyOf } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import { KNOWN } from '../../kube/resources.js';
import type { LiveObjects } from '../../release/release.js';
import type { FileObject } from '../inputs/files.js';

function steers(autoscaler: Unstructured, { kind, metadata }: Unstructured): boolean {
  const target = valueAt(autoscaler, 'spec', 'scaleTargetRef');
  return (
    autoscaler.metadata.namespace === metadata.namespace &&
    valueAt(target, 'kind') === kind &&
    valueAt(target, 'name') === metadata.name
  );
}

function wasAutoscaled({ metadata }: Unstructured): boolean {
  return (
    metadata.managedFields?.some(
      ({ manager, subresource }) => manager === 'kube-controller-manager' && subresource === 'scale',
    ) ?? false
  );
}

/** The keys of the live workloads that an autoscaler steers, or is about to. Those in `leaving` are being pruned. */
export async function autoscaledAmong(
  client: Client,
  items: readonly FileObject[],
  lives: LiveObjects,
  leaving: ReadonlySet<string>,
): Promise<Set<string>> {
  const resource = KNOWN.HorizontalPodAutoscaler;
  const scalable = items.flatMap(({ address }) => {
    const live = lives.get(keyOf(address));
    return live && asWorkload(live) && live.kind !== 'DaemonSet' ? [{ key: keyOf(address), live }] : [];
  });
  const inFiles = items.filter(({ object }) => groupKind(object) === groupKind(resource));
  const replaced = new Set([...leaving, ...inFiles.map(({ address }) => keyOf(address))]);

  const inNamespace = async (namespace: string | undefined) => {
    const here = scalable.filter(({ live }) => live.metadata.namespace === namespace);
    const listed = await client.list<Unstructured>({ resource, namespace }).catch((error: unknown) => {
      if (!hasCode(error, 403)) throw error;
    });
    const staying = (listed?.items ?? []).filter(
      ({ metadata: { name } }) => !replaced.has(keyOf({ resource, namespace, name })),
    );
    const autoscalers = [...staying, ...inFiles.map(({ object }) => object)];
    // A user who may not list them can still see who last scaled.
    return here.filter(
      ({ live }) => autoscalers.some((autoscaler) => steers(autoscaler, live)) || (!listed && wasAutoscaled(live)),
    );
  };
  const found = await Promise.all([...new Set(scalable.map(({ live }) => live.metadata.namespace))].map(inNamespace));
  return new Set(found.flat().map(({ key }) => key));
}
