import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { ConfigMap, Container, PodSpec, Service } from 'kubernetes-types/core/v1.js';
import { sameJson } from '../../base/equality.js';
import { isMap, withValue } from '../../base/json.js';
import type { Client } from '../../kube/client.js';
import { InvalidError } from '../../kube/errors.js';
import type { Unstructured } from '../../kube/objects.js';
import { KNOWN } from '../../kube/resources.js';
import { PART_LABEL, SIDE_LABEL } from '../../locks/upgrade-objects.js';
import { contentOf } from '../../release/content.js';
import { configurationOf } from '../../rollout/pod-spec.js';
import type { Driver } from '../drivers/driver.js';
import { copyName, peersName } from '../names.js';
import type { UpgradeSpec } from '../resource/schema.js';
import type { PeerService } from './discovery.js';
import { strategicMerge } from './strategic-merge.js';

/** The objects that make up green. */
export interface GreenManifests {
  statefulSet: StatefulSet;
  peers: Service;
  configMaps: ConfigMap[];
}

const MOST_REPLICAS = 1000;

/** With these, another tool would take green for its own, and prune it. */
const TRACKING =
  /^(meta\.helm\.sh|argocd\.argoproj\.io|[a-z]+\.toolkit\.fluxcd\.io|kubectl\.kubernetes\.io|rollwright\.dev)\/|^app\.kubernetes\.io\/managed-by$/;

function untracked(map: Record<string, string> | undefined): Record<string, string> {
  return Object.fromEntries(Object.entries(map ?? {}).filter(([key]) => !TRACKING.test(key)));
}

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

/** Blue with the new images and the patch, under its own name: what the user's files are to say. */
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

/** Turns the names of blue's pods in a script or setting into green's, or its replicas would follow blue. */
function peerRenamer({ metadata, spec }: StatefulSet, green: string): (text: string) => string {
  const literal = (name = '') => name.replaceAll('.', '\\.');
  const [first, count] = [spec?.ordinals?.start ?? 0, spec?.replicas ?? 1];
  const ordinals = Array.from({ length: count }, (_, i) => first + i).join('|');
  const pod = `(?<![\\w./-])${literal(metadata?.name)}-(?:${ordinals})`;
  const domain = new RegExp(
    `(${pod}|(?:HOSTNAME|POD_NAME|hostname)[)}\`"]?)\\.${literal(spec?.serviceName)}(?![\\w-])`,
    'g',
  );
  const name = new RegExp(`${pod}(?![\\w-])`, 'g');
  return (text) =>
    text
      .replace(domain, `$1.${peersName(green)}`)
      .replace(name, (found) => green + found.slice(metadata?.name?.length));
}

function mapTexts<T>(
  value: T,
  change: (text: string, path: readonly string[]) => string,
  path: readonly string[] = [],
): T {
  if (typeof value === 'string') return change(value, path) as T;
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change, path)) as T;
  if (!isMap(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([field, inner]) => [field, mapTexts(inner, change, [...path, field])]),
  ) as T;
}

export async function readConfigMaps(client: Client, statefulSet: StatefulSet): Promise<ConfigMap[]> {
  const namespace = statefulSet.metadata?.namespace;
  const names = configurationOf(statefulSet as Unstructured, 'ConfigMap');
  const found = await Promise.all(
    names.map((name) => client.get<ConfigMap>({ resource: KNOWN.ConfigMap, namespace, name })),
  );
  return found.filter((configMap) => configMap !== undefined);
}

/** `wanted` is from `upgradedStatefulSet`, and `used` are the existing ConfigMaps that it reads. */
export function greenManifestsOf(
  wanted: StatefulSet,
  used: readonly ConfigMap[],
  given: UpgradeSpec['configMaps'] = [],
  green: string,
  discovery: readonly PeerService[] = [],
): GreenManifests {
  const { name: blue = '', namespace } = wanted.metadata ?? {};
  const renamePods = peerRenamer(wanted, green);
  const rename = (text: string) =>
    discovery.reduce((renamed, { mention }) => renamed.replace(mention, peersName(green)), renamePods(text));
  // A lookup of SRV records needs them.
  const ports = discovery[0]?.service.spec?.ports;
  const ours = (name: string, part: string) => ({
    name,
    namespace,
    labels: { [SIDE_LABEL]: green, [PART_LABEL]: part },
  });
  const sources = [...new Set([...used.map(({ metadata }) => metadata?.name ?? ''), ...given.map(({ name }) => name)])];
  const copies = new Map(
    sources.flatMap((name): [string, ConfigMap][] => {
      const source = used.find(({ metadata }) => metadata?.name === name);
      const data = mapTexts({ ...source?.data, ...given.find((one) => one.name === name)?.data }, rename);
      if (source && sameJson(data, source.data ?? {})) return [];
      const metadata = ours(source ? copyName(name, blue, green) : name, 'configuration');
      return [[name, { apiVersion: 'v1', kind: 'ConfigMap', metadata, data, binaryData: source?.binaryData }]];
    }),
  );

  const template = mapTexts(wanted.spec?.template, (text, path) => {
    const [parent = '', field = ''] = path.slice(-2);
    if (parent.startsWith('configMap') && field === 'name') return copies.get(text)?.metadata?.name ?? text;
    return field === 'command' || field === 'args' || (parent === 'env' && field === 'value') ? rename(text) : text;
  });
  const selector = withValue(wanted.spec?.selector, ['matchLabels', SIDE_LABEL], green) ?? {};
  return {
    statefulSet: {
      ...wanted,
      metadata: {
        name: green,
        namespace,
        labels: { ...untracked(wanted.metadata?.labels), [SIDE_LABEL]: green },
        annotations: untracked(wanted.metadata?.annotations),
      },
      spec: {
        ...wanted.spec,
        serviceName: peersName(green),
        selector,
        template: withValue(template, ['metadata', 'labels', SIDE_LABEL], green) ?? {},
      },
    },
    peers: {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: ours(peersName(green), 'peers'),
      spec: { clusterIP: 'None', publishNotReadyAddresses: true, selector: { [SIDE_LABEL]: green }, ports },
    },
    configMaps: [...copies.values()],
  };
}
