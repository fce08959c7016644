import { allDone } from '../../base/all-done.js';
import { withValue } from '../../base/json.js';
import type { Client } from '../../kube/client.js';
import { Discovery } from '../../kube/discovery.js';
import { parseRendered, splitRendered } from '../../manifests/chart/rendered.js';
import type { Manifest } from '../../manifests/objects.js';
import type { StoredFile } from '../journal/format.js';
import { encodedValuesOf, isSecret, withDataOnly } from '../secrets.js';
import { HELM_MANAGER, withHelmMarks } from './marks.js';
import type { HelmRecord } from './record.js';

/** The objects of a record as Helm applies them, without the hooks. */
export function manifestsOf(record: HelmRecord): Manifest[] {
  return parseRendered(splitRendered(record.manifest ?? '')).map((one) => ({
    ...one,
    object: withHelmMarks(one.object, record),
  }));
}

export function hooksOf({ hooks = [] }: HelmRecord): Manifest[] {
  return parseRendered(hooks);
}

/** The same with their places in the cluster. A kind that it no longer serves has no objects. */
export async function filesOfRecord(client: Client, record: HelmRecord): Promise<StoredFile[]> {
  const discovery = new Discovery(client);
  const place = async (manifest: Manifest): Promise<StoredFile[]> => {
    const object = isSecret(manifest.object) ? withDataOnly(manifest) : manifest.object;
    const resource = await discovery.find(object.apiVersion, object.kind);
    const namespace = resource?.namespaced ? (object.metadata.namespace ?? record.namespace) : undefined;
    const address = resource && { resource, namespace, name: object.metadata.name };
    return address
      ? [{ address, object: withValue(object, ['metadata', 'namespace'], namespace), fieldManager: HELM_MANAGER }]
      : [];
  };
  const files = (await allDone(manifestsOf(record).map(place))).flat();
  client.redactor.allow(files.map(({ address }) => address.name));
  client.redactor.add(encodedValuesOf(files.map(({ object }) => object)));
  return files;
}
