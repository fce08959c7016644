// An upgrade replaces its StatefulSets and the ConfigMaps that they read. This says what becomes of the files' other objects.

import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import { allDone } from '../../base/all-done.js';
import { uniqueBy } from '../../base/collections.js';
import { sameJson } from '../../base/equality.js';
import { isMap, isPartOf, withValue } from '../../base/json.js';
import { enumerate, reference } from '../../base/wording.js';
import type { Client } from '../../kube/client.js';
import { Discovery } from '../../kube/discovery.js';
import { hasCode } from '../../kube/errors.js';
import { nameOf } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Address } from '../../kube/resources.js';
import { parseRendered, splitRendered } from '../../manifests/chart/rendered.js';
import type { Manifest } from '../../manifests/objects.js';
import type { HelmRecord } from '../../release/helm/record.js';
import { recordSecret } from '../../release/helm/record.js';
import { encodedValuesOf, isSecret, withDataOnly } from '../../release/secrets.js';
import { uses } from '../../rollout/pod-spec.js';
import { textAt } from '../../verdict/health/conditions.js';
import { configMapNames } from '../green/desired.js';
import type { Files } from '../green/files.js';
import type { UpgradePlan } from '../resource/record.js';
import { membersOf } from '../resource/record.js';

/** What the user gave. */
export interface FilesSource {
  files: Files;
  /** All of the objects, without hooks. */
  manifests: readonly Manifest[];
  /** For a chart: its record as Helm has rendered it, and the one that is deployed. */
  helm?: { next: HelmRecord; current: HelmRecord } | undefined;
}

/** Helm's record says what is in the cluster. So it keeps the old text of what we leave, for `helm upgrade` to go on from. */
function recordAfter(
  { next, current }: NonNullable<FilesSource['helm']>,
  isReplaced: (object: Unstructured) => boolean,
): HelmRecord {
  const documents = ({ manifest = '' }: HelmRecord) =>
    splitRendered(manifest).flatMap((file) => {
      const [object] = parseRendered([file]).map((one) => one.object);
      return object
        ? [{ ...file, object, key: `${object.metadata.namespace ?? next.namespace}/${reference(object)}` }]
        : [];
    });
  const replaced = documents(next).filter(({ object }) => isReplaced(object));
  const all = uniqueBy([...documents(current), ...replaced], ({ key }) => key).map(
    (old) => replaced.find(({ key }) => key === old.key) ?? old,
  );
  return {
    ...next,
    manifest: all.map(({ path, manifest }) => `---\n# Source: ${path}\n${manifest.replace(/\n?$/, '\n')}`).join(''),
  };
}

/** The server leaves out what is empty. */
function withoutBlanks(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutBlanks);
  if (!isMap(value)) return value;
  const entries = Object.entries(value).map(([key, inner]) => [key, withoutBlanks(inner)] as const);
  return Object.fromEntries(entries.filter(([, inner]) => !sameJson(inner, {}) && !sameJson(inner, [])));
}

async function compareWithLive(
  client: Client,
  manifest: Manifest,
): Promise<{ address: Address; isSame: boolean; exists: boolean }[]> {
  const object = isSecret(manifest.object) ? withDataOnly(manifest) : manifest.object;
  client.redactor.allow([object.metadata.name]);
  client.redactor.add(encodedValuesOf([object]));
  const resource = await new Discovery(client).find(object.apiVersion, object.kind);
  if (!resource) return [];
  const namespace = resource.namespaced ? (object.metadata.namespace ?? client.namespace) : undefined;
  const address = { resource, namespace, name: object.metadata.name };
  try {
    const live = await client.get<Unstructured>(address);
    const given = isSecret(object) ? { data: object.data } : object;
    return [{ address, exists: live !== undefined, isSame: isPartOf(withoutBlanks(given), live) }];
  } catch (error) {
    if (hasCode(error, 403)) return [];
    throw error;
  }
}

export async function reviewFiles(
  client: Client,
  { files, manifests, helm }: FilesSource,
  plan: UpgradePlan,
): Promise<{ files: Files; errors: string[]; warnings: string[] }> {
  const names = membersOf(plan.blue).map(({ name }) => name);
  const statefulSets = files.objects.filter(
    ({ kind, metadata }) => kind === 'StatefulSet' && names.includes(metadata.name),
  );
  const configMaps = configMapNames(statefulSets as StatefulSet[]);
  const isReplaced = ({ kind, metadata: { name, namespace = client.namespace } }: Unstructured) =>
    namespace === client.namespace &&
    ((kind === 'StatefulSet' && names.includes(name)) || (kind === 'ConfigMap' && configMaps.includes(name)));
  const compared = await allDone(
    manifests.filter(({ object }) => !isReplaced(object)).map((one) => compareWithLive(client, one)),
  );
  const changed = compared.flat().filter(({ isSame }) => !isSame);
  const isNeeded = ({ address, exists }: (typeof changed)[number]) =>
    (!exists || address.resource.kind === 'Secret') &&
    statefulSets.some((one) => uses(withValue(one, ['metadata', 'namespace'], client.namespace), address));
  const left = changed.filter((one) => !isNeeded(one)).map(({ address }) => nameOf(address));
  const record = helm && recordSecret(recordAfter(helm, isReplaced), undefined);
  return {
    files: { objects: files.objects.filter(isReplaced), helmRecord: textAt(record, 'data', 'release') },
    errors: changed
      .filter(isNeeded)
      .map(({ address, exists }) =>
        exists
          ? `the files change ${nameOf(address)}, which both sides would read; change it before or after the upgrade`
          : `green needs ${nameOf(address)}, which only the files have; create it first`,
      ),
    warnings:
      left.length > 0
        ? [
            `the files also change ${enumerate(left, 10)}; the upgrade leaves that to your next ${helm ? 'helm upgrade' : 'apply'}`,
          ]
        : [],
  };
}
