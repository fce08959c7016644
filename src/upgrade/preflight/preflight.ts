import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { ConfigMap, Pod, Service } from 'kubernetes-types/core/v1.js';
import type { Client } from '../../kube/client.js';
import { InvalidError } from '../../kube/errors.js';
import { isRejection } from '../../kube/http/retry.js';
import type { KubeObject, Unstructured } from '../../kube/objects.js';
import { KNOWN, type Resource } from '../../kube/resources.js';
import { coveringSelector } from '../../kube/selectors.js';
import { upgradeConflict } from '../../locks/upgrade-lock.js';
import { configurationOf } from '../../rollout/pod-spec.js';
import { labelOf, ownedBy } from '../../verdict/ownership.js';
import { type Blueprint, blueprintOf, readConfigMaps, upgraded } from '../green/manifests.js';
import { cautionsFor } from './warnings.js';
import { type Discovery, discoveryCautions, discoveryObstacles, discoveryOf, spentWith } from '../green/discovery.js';
import { type Driver, EngineError } from '../drivers/driver.js';
import { deployConflicts } from '../locking/deploy-conflicts.js';
import { templateLockErrors } from '../locking/template-policy.js';
import { claimTemplatesOf, isClaimOf, isLink, isPodOf, LONGEST_NAME, linkName, SIDE, successorNames } from '../names.js';
import { blueObstacles, greenObstacles, managerOf, serviceObstacles } from './errors.js';
import { type UpgradeName, WRITER } from '../resource/upgrade.js';
import { describeService, missingLabel, pinsByRevision, servicesOf } from '../routing/selectors.js';
import type { UpgradeRecord, UpgradeSpec } from '../resource/schema.js';
import { sideOf } from '../cluster-state.js';

export interface Preflight {
  /** What the upgrade needs to know, with the obstacles. With any of those the rest may be missing. */
  record: Omit<UpgradeRecord, 'stage'> & { obstacles: string[] };
  warnings: string[];
  /** Of blue, as it was checked. */
  generation?: number | undefined;
  blueprint?: Blueprint;
  /** Whether the data follows the traffic. */
  copiesAfter?: boolean;
}

interface Neighbours {
  statefulSets: KubeObject[];
  services: Service[];
  pods: Pod[];
  claims: KubeObject[];
  configMaps: KubeObject[];
}

async function readNeighbours(client: Client, namespace: string): Promise<Neighbours> {
  const named = async (resource: Resource) =>
    (await client.list<KubeObject>({ resource, namespace }, ({ metadata }) => ({ metadata: { name: metadata?.name } })))
      .items;
  const [statefulSets, claims, configMaps, services, pods] = await Promise.all([
    named(KNOWN.StatefulSet),
    named(KNOWN.PersistentVolumeClaim),
    named(KNOWN.ConfigMap),
    client.list<Service>({ resource: KNOWN.Service, namespace }),
    client.list<Pod>({ resource: KNOWN.Pod, namespace }),
  ]);
  return { statefulSets, claims, configMaps, services: services.items, pods: pods.items };
}

function has(objects: readonly KubeObject[], ...names: (string | undefined)[]): boolean {
  return objects.some(({ metadata }) => names.includes(metadata?.name));
}

/** Green under the next name that nothing in the namespace stands in the way of. */
function firstFree(
  blue: StatefulSet,
  wanted: StatefulSet,
  used: ConfigMap[],
  spec: UpgradeSpec,
  around: Neighbours,
  discovery: readonly Discovery[],
): Blueprint {
  const given = spec.configMaps ?? [];
  const unused = given.find(({ name }) => !configurationOf(wanted as Unstructured, 'ConfigMap').includes(name));
  if (unused)
    throw new InvalidError(`the patch gives configmap/${unused.name}, which green's pods do not use; check its name`);
  for (const name of successorNames(blue)) {
    if (name.length > LONGEST_NAME) break;
    const blueprint = blueprintOf(wanted, used, given, name, discovery);
    const isTaken =
      has(around.statefulSets, name) ||
      has(around.services, name, linkName(name), blueprint.peers.metadata?.name) ||
      has(around.configMaps, linkName(name), ...blueprint.configMaps.map(({ metadata }) => metadata?.name)) ||
      around.pods.some((pod) => isPodOf(pod, name) || labelOf(pod, SIDE) === name) ||
      around.claims.some((claim) => isClaimOf(claim, { name, claimTemplates: claimTemplatesOf(wanted) }));
    if (!isTaken) return blueprint;
  }
  throw new InvalidError(
    `green's name would be longer than the ${LONGEST_NAME} characters that a StatefulSet's may have`,
  );
}

async function serverObstacles(client: Client, green: StatefulSet): Promise<string[]> {
  const collection = { resource: KNOWN.StatefulSet, namespace: green.metadata?.namespace };
  try {
    await client.create(collection, green, { ...WRITER, dryRun: true, strict: true });
    return [];
  } catch (error) {
    if (isRejection(error)) return [`the API server refuses green: ${error.message}`];
    throw error;
  }
}

async function examine(client: Client, driver: Driver, blue: StatefulSet, spec: UpgradeSpec): Promise<Preflight> {
  const { name = '', namespace = '', uid } = blue.metadata ?? {};
  const wanted = upgraded(blue, spec, driver);
  const [around, used, held] = await Promise.all([
    readNeighbours(client, namespace),
    readConfigMaps(client, wanted),
    upgradeConflict(client, [{ resource: KNOWN.StatefulSet, namespace, name }], name),
  ]);
  const pods = ownedBy(blue, around.pods);
  const services = servicesOf(around.services, pods.length > 0 ? pods : [blue.spec?.template ?? {}]);
  const discovery = discoveryOf(wanted, used, around.services, pods, driver);
  const blueprint = firstFree(blue, wanted, used, spec, around, discovery);
  const green = blueprint.statefulSet;
  const unsettled = blueObstacles(blue, pods, spec.syncSuspended ?? false, client.now());
  const side = sideOf(blue, pods, undefined);
  const needsTemplateLock = services.some(({ spec }) => pinsByRevision(spec?.selector ?? {}, blue));
  const [engine, refused, cautions, deploys, unlockable] = await Promise.all([
    side.pods.length > 0 ? driver.inspect(side, green, spec.patch) : undefined,
    serverObstacles(client, green),
    cautionsFor(client, blue, green, services),
    deployConflicts(client, blue, services),
    needsTemplateLock ? templateLockErrors(client, blue, true) : [],
  ]);
  const missed = services.flatMap((service) => {
    const label = missingLabel(service, wanted.spec?.template ?? {});
    const problem = `service/${service.metadata?.name} selects by the label ${label}, which green's pods would not have`;
    return label ? [`${problem}; put it in green's pod template with --patch, or take it out of the selector`] : [];
  });
  const lacksLeader = engine && engine.leader >= (green.spec?.ordinals?.start ?? 0) + (green.spec?.replicas ?? 1);
  const { [SIDE]: _, ...matchLabels } = blue.spec?.selector.matchLabels ?? {};
  return {
    record: {
      obstacles: [
        ...(held ? [held] : []),
        ...deploys,
        ...unlockable,
        ...unsettled,
        ...serviceObstacles(blue, services, around.pods),
        ...greenObstacles(blue, wanted),
        ...missed,
        ...(engine?.isClustered ? discoveryObstacles(discovery, services) : []),
        ...(lacksLeader
          ? [`green needs a pod ${engine.leader} to take the place of blue's primary; give it more replicas`]
          : []),
        ...(has(
          around.services.filter((service) => !isLink(service)),
          linkName(name),
        )
          ? [`service/${linkName(name)} exists, and the upgrade needs that name; remove or rename it`]
          : []),
        ...refused,
        ...(engine?.errors ?? []),
      ],
      blue: {
        name,
        uid,
        claimTemplates: claimTemplatesOf(blue),
        configMaps: spentWith(blue, discovery, used, around.pods),
      },
      green: { name: green.metadata?.name ?? '', claimTemplates: claimTemplatesOf(green) },
      podSelector: coveringSelector([{ ...blue.spec?.selector, matchLabels }]),
      port: engine?.port,
      leader: engine?.leader,
      notes: engine?.notes,
      managedBy: managerOf(blue),
      needsTidy: engine?.needsCleanup,
      services: services.map((service) => ({
        ...describeService(service),
        ...(discovery.some((one) => one.service === service) && { takesClients: false, staysWith: name }),
      })),
    },
    warnings: [...cautions, ...discoveryCautions(discovery, engine?.port), ...(engine?.warnings ?? [])],
    generation: blue.metadata?.generation,
    blueprint,
    copiesAfter: driver.backfill !== undefined,
  };
}

/** Looks at all that an upgrade depends on, and lists every obstacle at once. It changes nothing. */
export async function preflight(
  client: Client,
  driver: Driver,
  { namespace, name }: UpgradeName,
  spec: UpgradeSpec,
): Promise<Preflight> {
  const refusal = (obstacle: string): Preflight => ({ record: { obstacles: [obstacle] }, warnings: [] });
  const blue = await client.get<StatefulSet>({ resource: KNOWN.StatefulSet, namespace, name });
  if (!blue) return refusal(`statefulset/${name} does not exist in namespace ${namespace}`);
  return examine(client, driver, blue, spec).catch((error: unknown) => {
    if (error instanceof InvalidError || error instanceof EngineError) return refusal(error.message);
    // The patch is any JSON, and may put text where a list belongs.
    if (error instanceof TypeError && spec.patch)
      return refusal('the patch does not fit a StatefulSet; check its indentation and its lists');
    throw error;
  });
}
