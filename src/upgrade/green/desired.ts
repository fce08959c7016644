// What the user's own objects are to be after the upgrade, under their own names.

import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { ConfigMap, Container, PodSpec } from 'kubernetes-types/core/v1.js';
import { isMap } from '../../base/json.js';
import type { Client } from '../../kube/client.js';
import { InvalidError } from '../../kube/errors.js';
import type { Unstructured } from '../../kube/objects.js';
import { KNOWN } from '../../kube/resources.js';
import { contentOf } from '../../release/content.js';
import { configurationOf } from '../../rollout/pod-spec.js';
import type { Driver } from '../drivers/driver.js';
import type { UpgradeSpec } from '../resource/schema.js';
import type { Files } from './files.js';
import { strategicMerge } from './strategic-merge.js';

/** The StatefulSets of a side, the primary's first. */
export type Group = readonly [StatefulSet, ...StatefulSet[]];

const MOST_REPLICAS = 1000;

function withImages(pod: PodSpec, images: NonNullable<UpgradeSpec['images']>, engine: string | undefined): PodSpec {
  const names = [...pod.containers, ...(pod.initContainers ?? [])].map(({ name }) => name);
  const chosen = new Map(
    images.map(({ container = engine ?? (pod.containers.length === 1 ? names[0] : undefined), image }) => [
      container,
      image,
    ]),
  );
  for (const container of chosen.keys()) {
    if (container !== undefined && names.includes(container)) continue;
    const problem =
      container === undefined
        ? 'it is not clear which container runs the engine'
        : `there is no container ${container}`;
    throw new InvalidError(`${problem}; give --image CONTAINER=IMAGE with one of ${names.join(', ')}`);
  }
  const set = (container: Container) => ({ ...container, image: chosen.get(container.name) ?? container.image });
  return { ...pod, containers: pod.containers.map(set), initContainers: pod.initContainers?.map(set) };
}

/** Patterns are built from these before the API server has seen them, in an operator that serves others too. */
function checkPeerFields({ replicas = 1, ordinals, serviceName = '' }: NonNullable<StatefulSet['spec']>): void {
  if (!Number.isInteger(replicas) || replicas > MOST_REPLICAS)
    throw new InvalidError(`green's spec.replicas must be a whole number, at most ${MOST_REPLICAS}`);
  if (!Number.isInteger(ordinals?.start ?? 0))
    throw new InvalidError("green's spec.ordinals.start must be a whole number");
  if (!/^[-.a-z0-9]*$/.test(serviceName))
    throw new InvalidError("green's spec.serviceName is not the name of a Service");
}

/** Blue with the new images and the patch. */
export function upgradedStatefulSet(
  blue: StatefulSet,
  { images = [], patch = {} }: UpgradeSpec,
  driver: Pick<Driver, 'containerOf' | 'adapt'>,
): StatefulSet {
  const content = contentOf({ apiVersion: 'apps/v1', kind: 'StatefulSet', ...blue } as Unstructured);
  const { spec, metadata } = strategicMerge(content, patch) as StatefulSet;
  const pod = spec?.template?.spec;
  if (!spec || !pod || !Array.isArray(pod.containers) || !pod.containers.every(isMap))
    throw new InvalidError('the patch leaves the StatefulSet without containers');
  checkPeerFields(spec);
  const imaged = withImages(pod, images, driver.containerOf(pod));
  const claimTemplates = spec.volumeClaimTemplates?.map(({ metadata, spec }) => ({
    metadata: { ...metadata, creationTimestamp: undefined },
    spec,
  }));
  return {
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    metadata: {
      name: content.metadata.name,
      namespace: content.metadata.namespace,
      labels: metadata?.labels,
      annotations: metadata?.annotations,
    },
    spec: {
      ...spec,
      template: { ...spec.template, spec: driver.adapt?.(imaged) ?? imaged },
      volumeClaimTemplates: claimTemplates,
    },
  };
}

/** `engine` is the primary's new image, if it has one. */
function imagesFor(
  follower: StatefulSet,
  { images = [] }: UpgradeSpec,
  engine: string | undefined,
  driver: Pick<Driver, 'containerOf'>,
): UpgradeSpec['images'] {
  const pod = follower.spec?.template.spec ?? { containers: [] };
  return [...pod.containers, ...(pod.initContainers ?? [])].flatMap(({ name }) => {
    const image =
      images.find(({ container }) => container === name)?.image ??
      (name === driver.containerOf(pod) ? engine : undefined);
    return image ? [{ container: name, image }] : [];
  });
}

/** As the files give it. What others have put on it stays, as it would in an apply. */
function fromFiles(blue: StatefulSet, { objects }: Files): StatefulSet {
  const { name, namespace, labels, annotations } = blue.metadata ?? {};
  const found = objects.find(({ kind, metadata }) => kind === 'StatefulSet' && metadata.name === name);
  if (!found) throw new InvalidError(`the files have no statefulset/${name} in namespace ${namespace}`);
  // A chart renders an empty block as null, which the API server takes for a missing field.
  const given = JSON.parse(JSON.stringify(found, (_key, value: unknown) => value ?? undefined)) as StatefulSet;
  if (!Array.isArray(given.spec?.template?.spec?.containers))
    throw new InvalidError(`statefulset/${name} has no containers in the files`);
  const spec = { ...given.spec, replicas: given.spec.replicas ?? blue.spec?.replicas ?? 1 };
  checkPeerFields(spec);
  return {
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    metadata: {
      name,
      namespace,
      labels: { ...labels, ...given.metadata?.labels },
      annotations: { ...annotations, ...given.metadata?.annotations },
    },
    spec,
  };
}

/** Blue's StatefulSets as they are to be, the primary's first. A follower gets the primary's new image, and not its patch. */
export function desiredStatefulSets(
  [primary, ...followers]: Group,
  spec: UpgradeSpec,
  files: Files | undefined,
  driver: Pick<Driver, 'containerOf' | 'adapt'>,
): Group {
  if (files) return [fromFiles(primary, files), ...followers.map((one) => fromFiles(one, files))];
  const upgraded = upgradedStatefulSet(primary, spec, driver);
  const [from, to] = [primary, upgraded].map((one) => engineImageOf(one, driver));
  return [
    upgraded,
    ...followers.map((one) =>
      upgradedStatefulSet(
        one,
        { driver: spec.driver, state: spec.state, images: imagesFor(one, spec, to === from ? undefined : to, driver) },
        driver,
      ),
    ),
  ];
}

export function engineImageOf({ spec }: StatefulSet, driver: Pick<Driver, 'containerOf'>): string | undefined {
  const pod = spec?.template.spec;
  return pod?.containers.find(({ name }) => name === driver.containerOf(pod))?.image;
}

/** The ConfigMaps that get other content, of those that the new pods read. `used` are those that exist. */
export function desiredConfigMaps(
  wanted: Group,
  used: readonly ConfigMap[],
  spec: UpgradeSpec,
  files: Files | undefined,
): ConfigMap[] {
  const read = configMapNames(wanted);
  if (files)
    return (files.objects as readonly ConfigMap[])
      .filter(({ kind, metadata }) => kind === 'ConfigMap' && read.includes(metadata?.name ?? ''))
      .map((one) => {
        // Here a null is stored as an empty text.
        const data = one.data && Object.fromEntries(Object.entries(one.data).map(([key, text]) => [key, text ?? '']));
        return { ...one, data };
      });
  return (spec.configMaps ?? []).map(({ name, data }) => {
    if (!read.includes(name))
      throw new InvalidError(`the patch gives configmap/${name}, which green's pods do not use; check its name`);
    const source = used.find(({ metadata }) => metadata?.name === name);
    return { metadata: { name }, data: { ...source?.data, ...data }, binaryData: source?.binaryData };
  });
}

export function configMapNames(statefulSets: readonly StatefulSet[]): string[] {
  return [...new Set(statefulSets.flatMap((one) => configurationOf(one as Unstructured, 'ConfigMap')))];
}

export async function readConfigMaps(client: Client, statefulSets: readonly StatefulSet[]): Promise<ConfigMap[]> {
  const namespace = statefulSets[0]?.metadata?.namespace;
  const found = await Promise.all(
    configMapNames(statefulSets).map((name) => client.get<ConfigMap>({ resource: KNOWN.ConfigMap, namespace, name })),
  );
  return found.filter((configMap) => configMap !== undefined);
}
