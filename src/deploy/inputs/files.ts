import { allDone } from '../../base/all-done.js';
import { groupBy } from '../../base/collections.js';
import { isPartOf, valueAt, withValue } from '../../base/json.js';
import type { Client } from '../../kube/client.js';
import { Discovery } from '../../kube/discovery.js';
import { InvalidError } from '../../kube/errors.js';
import { groupKind, keyOf, nameOf } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import { groupOf, type Resource } from '../../kube/resources.js';
import type { Manifest } from '../../manifests/read.js';
import { isSecret, withDataOnly } from '../../release/secrets.js';
import { namespaceFor } from '../../rollout/targets/find.js';
import { waitRulesOf } from '../../rollout/wait-rules.js';
import { isJobType } from '../../rollout/workloads.js';
import type { ChartEvent, Operation } from '../plan/hooks.js';
import { asRunnableHook, type HookTiming, timingOf } from '../plan/hooks.js';
import type { FileObject } from '../plan/types.js';
import { normalized } from './normalize.js';

function definitionOf(
  { apiVersion, kind }: Unstructured,
  definitions: readonly Unstructured[],
): Unstructured | undefined {
  return definitions.find(
    (crd) => valueAt(crd, 'spec', 'group') === groupOf(apiVersion) && valueAt(crd, 'spec', 'names', 'kind') === kind,
  );
}

function resourceFrom(crd: Unstructured | undefined, { apiVersion, kind }: Unstructured): Resource | undefined {
  const versions = valueAt(crd, 'spec', 'versions');
  const plural = valueAt(crd, 'spec', 'names', 'plural');
  const hasVersion =
    Array.isArray(versions) && versions.some((version) => apiVersion.endsWith(`/${valueAt(version, 'name')}`));
  if (!hasVersion || typeof plural !== 'string') return undefined;
  return { apiVersion, kind, plural, namespaced: valueAt(crd, 'spec', 'scope') !== 'Cluster' };
}

/** A chart may give one object as a hook and again as a member, or as two hooks. It is then applied in the phases of both. */
function mergeTwins(first: FileObject, second: FileObject): FileObject {
  const [hook, kept] = first.timing.isHook ? [first, second] : [second, first];
  const { metadata: _, ...content } = hook.object;
  if (!hook.timing.isHook || isJobType(hook.object) || !isPartOf(content, kept.object)) {
    throw new InvalidError(
      `${second.manifest.source}: ${nameOf(second.address)} is given twice, first at ${first.manifest.source}; remove one`,
    );
  }
  const phases = (operation: Operation) => [...new Set([...hook.timing[operation], ...kept.timing[operation]])];
  const weight = kept.timing.isHook ? Math.min(hook.timing.weight, kept.timing.weight) : hook.timing.weight;
  return { ...kept, timing: { ...kept.timing, install: phases('install'), upgrade: phases('upgrade'), weight } };
}

/** Finds where each object belongs. Hooks that a deploy never runs, such as tests, are left out. */
export async function resolveManifests(
  client: Client,
  manifests: readonly Manifest[],
  event?: ChartEvent,
): Promise<FileObject[]> {
  const discovery = new Discovery(client);
  const definitions = manifests
    .map(({ object }) => object)
    .filter((object) => groupKind(object) === 'apiextensions.k8s.io/CustomResourceDefinition');

  const place = async (manifest: Manifest, timing: HookTiming): Promise<FileObject> => {
    const given = isSecret(manifest.object) ? withDataOnly(manifest) : manifest.object;
    const { object, warnings } = normalized(timing.isHook ? asRunnableHook(given) : given);
    waitRulesOf(object, () => manifest.locate('metadata.annotations'));
    const definition = definitionOf(object, definitions);
    const served = await discovery.find(object.apiVersion, object.kind);
    const resource = served ?? resourceFrom(definition, object);
    if (!resource) {
      throw new InvalidError(
        `${manifest.locate('kind')}: the cluster has no kind ${object.kind} in ${object.apiVersion}; check both, or install its CustomResourceDefinition first`,
      );
    }
    const stated = object.metadata.namespace;
    // Helm lets a chart name other namespaces, where kubectl takes that for a mistake.
    const namespaceOf = () => (event && stated) || namespaceFor(client, stated, manifest.locate('metadata.namespace'));
    const namespace = resource.namespaced ? namespaceOf() : undefined;
    return {
      address: { resource, namespace, name: object.metadata.name },
      object: withValue(object, ['metadata', 'namespace'], namespace),
      manifest,
      timing,
      definedBy: definition?.metadata.name,
      isServed: served !== undefined,
      warnings,
    };
  };

  const files = await allDone(
    manifests.flatMap((manifest) => {
      const timing = timingOf(manifest.object, event);
      const phases = event === 'delete' ? timing.remove : [...timing.install, ...timing.upgrade];
      return phases.length > 0 ? [place(manifest, timing)] : [];
    }),
  );
  if (files.length === 0 && !event)
    throw new InvalidError('the files hold only hooks that a deploy does not run, such as tests');
  return [...groupBy(files, ({ address }) => keyOf(address)).values()].map((twins) => {
    // A chart may give one name to a hook for an install and to another for an upgrade.
    const isDue = ({ timing }: FileObject) => !event || timing[event === 'install' ? event : 'upgrade'].length > 0;
    return (twins.some(isDue) ? twins.filter(isDue) : twins.slice(0, 1)).reduce(mergeTwins);
  });
}
