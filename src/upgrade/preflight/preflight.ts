import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { ConfigMap, Pod, Service } from 'kubernetes-types/core/v1.js';
import type { Client } from '../../kube/client.js';
import { InvalidError } from '../../kube/errors.js';
import { isRejection } from '../../kube/http/retry.js';
import type { KubeObject, Unstructured } from '../../kube/objects.js';
import { KNOWN, type Resource } from '../../kube/resources.js';
import { coveringSelector } from '../../kube/selectors.js';
import { upgradeConflict } from '../../locks/upgrade-lock.js';
import { SIDE_LABEL } from '../../locks/upgrade-objects.js';
import { managerOf } from '../../release/managed-by.js';
import { configurationOf } from '../../rollout/pod-spec.js';
import { labelOf, ownedBy } from '../../verdict/ownership.js';
import { sideOf } from '../cluster-state.js';
import { type Driver, EngineError } from '../drivers/driver.js';
import {
  configMapsOnlyOf,
  discoveryErrors,
  discoveryOf,
  discoveryWarnings,
  type PeerService,
} from '../green/discovery.js';
import { type GreenManifests, greenManifestsOf, readConfigMaps, upgradedStatefulSet } from '../green/manifests.js';
import { deployConflicts } from '../locking/deploy-conflicts.js';
import { templateLockErrors } from '../locking/template-policy.js';
import { claimTemplatesOf, isClaimOf, isLink, isPodOf, LONGEST_NAME, linkName, successorNames } from '../names.js';
import type { UpgradePlan } from '../resource/record.js';
import type { UpgradeSpec } from '../resource/schema.js';
import { type UpgradeName, WRITER } from '../resource/upgrade.js';
import { describeService, missingLabel, pinsByRevision, servicesOf } from '../routing/selectors.js';
import { blueErrors, greenErrors, serviceErrors } from './errors.js';
import { preflightWarnings } from './warnings.js';

export interface Preflight {
  errors: string[];
  /** Only where there are no errors. */
  plan?: UpgradePlan | undefined;
  warnings: string[];
  /** Of blue, as it was checked. */
  generation?: number | undefined;
  manifests?: GreenManifests;
  /** Whether the data follows the traffic. */
  copiesAfter?: boolean;
}

interface NamespaceObjects {
  statefulSets: KubeObject[];
  services: Service[];
  pods: Pod[];
  claims: KubeObject[];
  configMaps: KubeObject[];
}

async function readNamespace(client: Client, namespace: string): Promise<NamespaceObjects> {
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
function underFirstFreeName(
  blue: StatefulSet,
  wanted: StatefulSet,
  used: ConfigMap[],
  spec: UpgradeSpec,
  existing: NamespaceObjects,
  discovery: readonly PeerService[],
): GreenManifests {
  const given = spec.configMaps ?? [];
  const unused = given.find(({ name }) => !configurationOf(wanted as Unstructured, 'ConfigMap').includes(name));
  if (unused)
    throw new InvalidError(`the patch gives configmap/${unused.name}, which green's pods do not use; check its name`);
  for (const name of successorNames(blue)) {
    if (name.length > LONGEST_NAME) break;
    const manifests = greenManifestsOf(wanted, used, given, name, discovery);
    const isTaken =
      has(existing.statefulSets, name) ||
      has(existing.services, name, linkName(name), manifests.peers.metadata?.name) ||
      has(existing.configMaps, linkName(name), ...manifests.configMaps.map(({ metadata }) => metadata?.name)) ||
      existing.pods.some((pod) => isPodOf(pod, name) || labelOf(pod, SIDE_LABEL) === name) ||
      existing.claims.some((claim) => isClaimOf(claim, { name, claimTemplates: claimTemplatesOf(wanted) }));
    if (!isTaken) return manifests;
  }
  throw new InvalidError(
    `green's name would be longer than the ${LONGEST_NAME} characters that a StatefulSet's may have`,
  );
}

async function dryRunErrors(client: Client, green: StatefulSet): Promise<string[]> {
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
  const wanted = upgradedStatefulSet(blue, spec, driver);
  const [existing, used, held] = await Promise.all([
    readNamespace(client, namespace),
    readConfigMaps(client, wanted),
    upgradeConflict(client, [{ resource: KNOWN.StatefulSet, namespace, name }], name),
  ]);
  const pods = ownedBy(blue, existing.pods);
  const services = servicesOf(existing.services, pods.length > 0 ? pods : [blue.spec?.template ?? {}]);
  const discovery = discoveryOf(wanted, used, existing.services, pods, driver);
  const manifests = underFirstFreeName(blue, wanted, used, spec, existing, discovery);
  const green = manifests.statefulSet;
  const unsettled = blueErrors(blue, pods, spec.syncSuspended ?? false, client.now());
  const side = sideOf(blue, pods, undefined);
  const needsTemplateLock = services.some(({ spec }) => pinsByRevision(spec?.selector ?? {}, blue));
  const [engine, refused, warnings, deploys, unlockable] = await Promise.all([
    side.pods.length > 0 ? driver.inspect(side, green, spec.patch) : undefined,
    dryRunErrors(client, green),
    preflightWarnings(client, blue, green, services),
    deployConflicts(client, blue, services),
    needsTemplateLock ? templateLockErrors(client, blue, true) : [],
  ]);
  const missed = services.flatMap((service) => {
    const label = missingLabel(service, wanted.spec?.template ?? {});
    const problem = `service/${service.metadata?.name} selects by the label ${label}, which green's pods would not have`;
    return label ? [`${problem}; put it in green's pod template with --patch, or take it out of the selector`] : [];
  });
  const lacksLeader = engine && engine.leader >= (green.spec?.ordinals?.start ?? 0) + (green.spec?.replicas ?? 1);
  const { [SIDE_LABEL]: _, ...matchLabels } = blue.spec?.selector.matchLabels ?? {};
  const errors = [
    ...(held ? [held] : []),
    ...deploys,
    ...unlockable,
    ...unsettled,
    ...(!engine && unsettled.length === 0 ? [`statefulset/${name} has no running pod; wait for it to come back`] : []),
    ...serviceErrors(blue, services, existing.pods),
    ...greenErrors(blue, wanted),
    ...missed,
    ...(engine?.isClustered ? discoveryErrors(discovery, services) : []),
    ...(lacksLeader
      ? [`green needs a pod ${engine.leader} to take the place of blue's primary; give it more replicas`]
      : []),
    ...(has(
      existing.services.filter((service) => !isLink(service)),
      linkName(name),
    )
      ? [`service/${linkName(name)} exists, and the upgrade needs that name; remove or rename it`]
      : []),
    ...refused,
    ...(engine?.errors ?? []),
  ];
  const plan = engine && {
    blue: {
      name,
      uid,
      claimTemplates: claimTemplatesOf(blue),
      configMaps: configMapsOnlyOf(blue, discovery, used, existing.pods),
    },
    green: { name: green.metadata?.name ?? '', claimTemplates: claimTemplatesOf(green) },
    podSelector: coveringSelector([{ ...blue.spec?.selector, matchLabels }]),
    port: engine.port,
    leader: engine.leader,
    notes: engine.notes,
    managedBy: managerOf(blue),
    needsCleanup: engine.needsCleanup,
    services: services.map((service) => ({
      ...describeService(service),
      ...(discovery.some((one) => one.service === service) && { takesClients: false, staysWith: name }),
    })),
  };
  return {
    errors,
    plan: errors.length === 0 ? plan : undefined,
    warnings: [...warnings, ...discoveryWarnings(discovery, engine?.port), ...(engine?.warnings ?? [])],
    generation: blue.metadata?.generation,
    manifests,
    copiesAfter: driver.backfill !== undefined,
  };
}

/** Looks at all that an upgrade depends on, and lists every error at once. It changes nothing. */
export async function preflight(
  client: Client,
  driver: Driver,
  { namespace, name }: UpgradeName,
  spec: UpgradeSpec,
): Promise<Preflight> {
  const refusal = (error: string): Preflight => ({ errors: [error], warnings: [] });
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
