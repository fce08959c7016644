import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { ConfigMap, Service } from 'kubernetes-types/core/v1.js';
import { uniqueBy } from '../../base/collections.js';
import { sameJson } from '../../base/equality.js';
import { withValue } from '../../base/json.js';
import type { Client } from '../../kube/client.js';
import { PART_LABEL, SIDE_LABEL } from '../../locks/upgrade-objects.js';
import type { Driver, Side } from '../drivers/driver.js';
import { replicaCount } from '../drivers/replicas.js';
import { copyName, followerName, peersName } from '../names.js';
import type { UpgradeSpec } from '../resource/schema.js';
import { servicesOf } from '../routing/selectors.js';
import type { Group } from './desired.js';
import { desiredConfigMaps, desiredStatefulSets, readConfigMaps } from './desired.js';
import type { PeerService } from './discovery.js';
import { discoveryOf } from './discovery.js';
import type { Files } from './files.js';
import type { Rename } from './renaming.js';
import { hostRenamer, mapTexts, podRenamer, renamedPod } from './renaming.js';

/** The objects that make up green. */
export interface GreenManifests {
  statefulSet: StatefulSet;
  followers: StatefulSet[];
  peers: Service;
  configMaps: ConfigMap[];
}

/** With these, another tool would take green for its own, and prune it. */
const TRACKING =
  /^(meta\.helm\.sh|argocd\.argoproj\.io|[a-z]+\.toolkit\.fluxcd\.io|kubectl\.kubernetes\.io|rollwright\.dev)\/|^app\.kubernetes\.io\/managed-by$/;

function untracked(map: Record<string, string> | undefined): Record<string, string> {
  return Object.fromEntries(Object.entries(map ?? {}).filter(([key]) => !TRACKING.test(key)));
}

/** What green is made from. */
export interface GreenInputs {
  /** From `desiredStatefulSets`. */
  wanted: Group;
  /** The existing ConfigMaps that those read, and those that get other content. */
  used: readonly ConfigMap[];
  changed: readonly ConfigMap[];
  discovery: readonly PeerService[];
  /** The user's Services by which a replica may find its primary. */
  primaryServices: readonly string[];
}

function renamerOf({ wanted, discovery, primaryServices }: GreenInputs, names: readonly string[]): Rename {
  const [green = ''] = names;
  const peers = peersName(green);
  const renamers = [
    ...wanted.map((one, i) => podRenamer(one, names[i] ?? '', peers)),
    hostRenamer(
      primaryServices,
      wanted[0].metadata?.namespace,
      `${green}-${wanted[0].spec?.ordinals?.start ?? 0}.${peers}`,
    ),
    ...discovery.map(
      ({ mention }): Rename =>
        (text) =>
          text.replace(mention, peers),
    ),
  ];
  return (text) => renamers.reduce((renamed, rename) => rename(renamed), text);
}

/** `green` is the name of the primary's StatefulSet. All of the side's pods carry it as a label, and share one headless Service. */
export function greenManifestsOf(inputs: GreenInputs, green: string): GreenManifests {
  const { wanted, used, changed, discovery } = inputs;
  const { name: blue = '', namespace } = wanted[0].metadata ?? {};
  const names = [green, ...wanted.slice(1).map((follower) => followerName(follower, green))];
  const rename = renamerOf(inputs, names);
  // A lookup of SRV records needs them.
  const ports = discovery[0]?.service.spec?.ports;
  const ours = (name: string, part: string) => ({
    name,
    namespace,
    labels: { [SIDE_LABEL]: green, [PART_LABEL]: part },
  });

  const copies = new Map(
    uniqueBy([...used, ...changed], ({ metadata }) => metadata?.name).flatMap((content): [string, ConfigMap][] => {
      const name = content.metadata?.name ?? '';
      const source = used.find(({ metadata }) => metadata?.name === name);
      const [data, binaryData] = [mapTexts(content.data ?? {}, rename), content.binaryData];
      if (source && sameJson([data, binaryData ?? {}], [source.data ?? {}, source.binaryData ?? {}])) return [];
      const metadata = ours(source ? copyName(name, blue, green) : name, 'configuration');
      return [[name, { apiVersion: 'v1', kind: 'ConfigMap', metadata, data, binaryData }]];
    }),
  );
  const copyOf = (original: StatefulSet, name: string | undefined): StatefulSet => {
    const { metadata, spec: pod = { containers: [] } } = original.spec?.template ?? {};
    const spec = mapTexts(renamedPod(pod, rename), (text, path) =>
      path.at(-2)?.startsWith('configMap') && path.at(-1) === 'name'
        ? (copies.get(text)?.metadata?.name ?? text)
        : text,
    );
    return {
      ...original,
      metadata: {
        name,
        namespace,
        labels: { ...untracked(original.metadata?.labels), [SIDE_LABEL]: green },
        annotations: untracked(original.metadata?.annotations),
      },
      spec: {
        ...original.spec,
        serviceName: peersName(green),
        selector: withValue(original.spec?.selector, ['matchLabels', SIDE_LABEL], green) ?? {},
        template: { metadata: withValue(metadata ?? {}, ['labels', SIDE_LABEL], green), spec },
      },
    };
  };
  return {
    statefulSet: copyOf(wanted[0], green),
    followers: wanted.slice(1).map((follower, i) => copyOf(follower, names[i + 1])),
    peers: {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: ours(peersName(green), 'peers'),
      spec: { clusterIP: 'None', publishNotReadyAddresses: true, selector: { [SIDE_LABEL]: green }, ports },
    },
    configMaps: [...copies.values()],
  };
}

/** Reads what green is made from. `services` are all of the namespace. */
export async function greenInputsOf(
  client: Client,
  blue: Side,
  from: {
    spec: UpgradeSpec;
    files: Files | undefined;
    services: readonly Service[];
    isOurs(object: ConfigMap): boolean;
  },
  driver: Driver,
): Promise<GreenInputs> {
  const { spec, files, services, isOurs } = from;
  const wanted = desiredStatefulSets(
    [blue.statefulSet, ...blue.followers.map((one) => one.statefulSet)],
    spec,
    files,
    driver,
  );
  // Those that an earlier try made under their given names are not blue's, to be copied.
  const used = (await readConfigMaps(client, wanted)).filter((configMap) => !isOurs(configMap));
  const leading = replicaCount(blue) > 0 && driver.isReplica ? servicesOf(services, blue.pods) : [];
  return {
    wanted,
    used,
    changed: desiredConfigMaps(wanted, used, spec, files),
    discovery: discoveryOf(wanted[0], used, services, blue.pods, driver),
    primaryServices: leading.map(({ metadata }) => metadata?.name ?? ''),
  };
}
