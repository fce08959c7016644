import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { Pod, Service } from 'kubernetes-types/core/v1.js';
import { withValue } from '../../base/json.js';
import type { Client } from '../../kube/client.js';
import { InvalidError } from '../../kube/errors.js';
import { isRejection } from '../../kube/http/retry.js';
import type { KubeObject } from '../../kube/objects.js';
import { KNOWN, type Resource } from '../../kube/resources.js';
import { coveringSelector } from '../../kube/selectors.js';
import { upgradeConflict } from '../../locks/upgrade-lock.js';
import { PART_LABEL, SIDE_LABEL } from '../../locks/upgrade-objects.js';
import { managerOf } from '../../release/managed-by.js';
import { labelOf, ownedBy } from '../../verdict/ownership.js';
import { memberOf } from '../cluster-state.js';
import type { Inspection, Side } from '../drivers/driver.js';
import { type Driver, EngineError, isText } from '../drivers/driver.js';
import { replicaCount } from '../drivers/replicas.js';
import type { Group } from '../green/desired.js';
import { configMapsOnlyOf, discoveryErrors, discoveryWarnings } from '../green/discovery.js';
import type { Files } from '../green/files.js';
import type { GreenInputs } from '../green/manifests.js';
import { type GreenManifests, greenInputsOf, greenManifestsOf } from '../green/manifests.js';
import { mentions, podRenamer } from '../green/renaming.js';
import { deployConflicts } from '../locking/deploy-conflicts.js';
import { templateLockErrors } from '../locking/template-policy.js';
import { claimTemplatesOf, isClaimOf, isLink, isPodOf, LONGEST_NAME, linkName, successorNames } from '../names.js';
import type { UpgradePlan } from '../resource/record.js';
import type { MovedService, RecordedMember, RecordedSide, UpgradeSpec } from '../resource/schema.js';
import { type UpgradeName, WRITER } from '../resource/upgrade.js';
import { describeService, describeServiceOf, missingLabel, selectsMember } from '../routing/selectors.js';
import { blueErrors, greenErrors, serviceErrors } from './errors.js';
import { findFollowers } from './followers.js';
import { preflightWarnings, sharedServiceWarnings } from './warnings.js';

export interface Preflight {
  errors: string[];
  /** Only where there are no errors. */
  plan?: UpgradePlan | undefined;
  warnings: string[];
  /** Of blue's StatefulSets, as they were checked. */
  generations?: (number | undefined)[];
  manifests?: GreenManifests;
  /** Whether the data follows the traffic. */
  copiesAfter?: boolean;
}

interface NamespaceObjects {
  statefulSets: StatefulSet[];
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
    client.list<StatefulSet>({ resource: KNOWN.StatefulSet, namespace }),
    named(KNOWN.PersistentVolumeClaim),
    named(KNOWN.ConfigMap),
    client.list<Service>({ resource: KNOWN.Service, namespace }),
    client.list<Pod>({ resource: KNOWN.Pod, namespace }),
  ]);
  return {
    statefulSets: statefulSets.items.map((one) => ({ ...one, apiVersion: 'apps/v1', kind: 'StatefulSet' })),
    claims,
    configMaps,
    services: services.items,
    pods: pods.items,
  };
}

function has(objects: readonly KubeObject[], ...names: (string | undefined)[]): boolean {
  return objects.some(({ metadata }) => names.includes(metadata?.name));
}

function recordedMember(statefulSet: StatefulSet): RecordedMember {
  const { name = '', uid } = statefulSet.metadata ?? {};
  return { name, uid, claimTemplates: claimTemplatesOf(statefulSet) };
}

function recordedSide([primary, ...followers]: Group): RecordedSide {
  return { ...recordedMember(primary), ...(followers.length > 0 && { followers: followers.map(recordedMember) }) };
}

/** Green under the next name that nothing in the namespace stands in the way of. */
function underFirstFreeName(blue: StatefulSet, inputs: GreenInputs, existing: NamespaceObjects): GreenManifests {
  for (const name of successorNames(blue)) {
    const manifests = greenManifestsOf(inputs, name);
    const members = [manifests.statefulSet, ...manifests.followers].map(recordedMember);
    if (members.some((member) => member.name.length > LONGEST_NAME)) break;
    const isTaken =
      has(existing.services, name, linkName(name), manifests.peers.metadata?.name) ||
      has(existing.configMaps, linkName(name), ...manifests.configMaps.map(({ metadata }) => metadata?.name)) ||
      members.some(
        (member) =>
          has(existing.statefulSets, member.name) ||
          existing.pods.some((pod) => isPodOf(pod, member.name) || labelOf(pod, SIDE_LABEL) === name) ||
          existing.claims.some((claim) => isClaimOf(claim, member)),
      );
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

function rolesOf(
  blue: Side,
  services: readonly Service[],
  { discovery, wanted, used }: GreenInputs,
  engine: Inspection | undefined,
): MovedService[] {
  const isHeadless = ({ metadata, spec }: Service) =>
    spec?.clusterIP === 'None' && metadata?.name === blue.statefulSet.spec?.serviceName;
  const hasOther = services.some(
    (service) => !isHeadless(service) && describeService(service).takesClients && selectsMember(service, blue),
  );
  // We cannot tell every replica where else to find its primary, and its probes may look there too.
  const replicas = engine?.clonesReplicas && replicaCount(blue) > 0 ? wanted : wanted.slice(1);
  const keepsName = hasOther && replicas.some((one) => mentions(one, used, podRenamer(wanted[0], '?', '?')));
  return services.map((service) => ({
    ...describeServiceOf(service, blue),
    ...(discovery.some((one) => one.service === service) && { takesClients: false, staysWith: blue.name }),
    ...(keepsName && isHeadless(service) && { takesClients: false, staysWith: blue.name, namesPrimary: true }),
  }));
}

function labelErrors(services: readonly Service[], roles: readonly MovedService[], wanted: Group): string[] {
  return services.flatMap((service, i) => {
    const label = missingLabel(service, wanted[(roles[i]?.follower ?? -1) + 1]?.spec?.template ?? {});
    const problem = `service/${service.metadata?.name} selects by the label ${label}, which green's pods would not have`;
    return label ? [`${problem}; put it in green's pod template with --patch, or take it out of the selector`] : [];
  });
}

async function examine(
  client: Client,
  driver: Driver,
  statefulSet: StatefulSet,
  spec: UpgradeSpec,
  files: Files | undefined,
): Promise<Preflight> {
  const { name = '', namespace = '' } = statefulSet.metadata ?? {};
  const existing = await readNamespace(client, namespace);
  const alone = { ...memberOf(statefulSet, existing.pods), address: undefined, followers: [] };
  const blue = { ...alone, followers: await findFollowers(client, driver, alone, existing) };
  const group: Group = [statefulSet, ...blue.followers.map((one) => one.statefulSet)];
  const inputs = await greenInputsOf(
    client,
    blue,
    { spec, files, services: existing.services, isOurs: () => false },
    driver,
  );
  const { wanted, used, discovery } = inputs;
  const services = existing.services.filter(
    (service) =>
      labelOf(service, PART_LABEL) === undefined &&
      [blue, ...blue.followers].some((one) => selectsMember(service, one)),
  );
  const manifests = underFirstFreeName(statefulSet, inputs, existing);
  const green = manifests.statefulSet;
  const unsettled = group.flatMap((one) =>
    blueErrors(one, ownedBy(one, existing.pods), spec.syncSuspended ?? false, client.now()),
  );
  const targets = group.map(({ metadata }) => ({ resource: KNOWN.StatefulSet, namespace, name: metadata?.name ?? '' }));
  const [engine, held, refused, warnings, deploys, unlockable] = await Promise.all([
    blue.pods.length > 0 ? driver.inspect(blue, green, spec) : undefined,
    upgradeConflict(client, targets, name),
    Promise.all([green, ...manifests.followers].map((one) => dryRunErrors(client, one))),
    preflightWarnings(client, statefulSet, green, services),
    deployConflicts(client, group, services),
    templateLockErrors(
      client,
      group,
      services.map((service) => describeServiceOf(service, blue)),
      true,
    ),
  ]);
  const roles = rolesOf(blue, services, inputs, engine);
  const lacksLeader = engine && engine.leader >= (green.spec?.ordinals?.start ?? 0) + (green.spec?.replicas ?? 1);
  const isLinkTaken = has(
    existing.services.filter((service) => !isLink(service)),
    linkName(name),
  );
  const errors = [
    held,
    ...deploys,
    ...unlockable,
    ...unsettled,
    !engine && unsettled.length === 0 && `statefulset/${name} has no running pod; wait for it to come back`,
    ...serviceErrors(group, services.some((service) => selectsMember(service, blue)) ? services : [], existing.pods),
    ...group.flatMap((one, i) => greenErrors(one, wanted[i] ?? one)),
    ...labelErrors(services, roles, wanted),
    ...(engine?.isClustered ? discoveryErrors(discovery, services) : []),
    lacksLeader && `green needs a pod ${engine.leader} to take the place of blue's primary; give it more replicas`,
    isLinkTaken && `service/${linkName(name)} exists, and the upgrade needs that name; remove or rename it`,
    ...refused.flat(),
    ...(engine?.errors ?? []),
  ].filter(isText);
  const needsVersion2 =
    group.length > 1 || files || engine?.needsVersion2 || roles.some(({ namesPrimary }) => namesPrimary);
  const plan = engine && {
    ...(needsVersion2 && { version: 2 as const, clonesFollowers: engine.clonesReplicas }),
    blue: { ...recordedSide(group), configMaps: configMapsOnlyOf(statefulSet, discovery, used, existing.pods) },
    green: recordedSide([green, ...manifests.followers]),
    podSelector: coveringSelector(
      group.map(({ spec }) => withValue(spec?.selector, ['matchLabels', SIDE_LABEL], undefined)),
    ),
    port: engine.port,
    leader: engine.leader,
    notes: engine.notes,
    managedBy: group.map(managerOf).find(Boolean),
    needsCleanup: engine.needsCleanup,
    services: roles,
  };
  return {
    errors: [...new Set(errors)],
    plan: errors.length === 0 ? plan : undefined,
    warnings: [
      ...warnings,
      ...discoveryWarnings(discovery, engine?.port),
      ...sharedServiceWarnings(blue, services, roles),
      ...(engine?.warnings ?? []),
    ],
    generations: group.map(({ metadata }) => metadata?.generation),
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
  loadFiles: () => Promise<Files | undefined>,
): Promise<Preflight> {
  const refusal = (error: string): Preflight => ({ errors: [error], warnings: [] });
  const blue = await client.get<StatefulSet>({ resource: KNOWN.StatefulSet, namespace, name });
  if (!blue) return refusal(`statefulset/${name} does not exist in namespace ${namespace}`);
  return loadFiles()
    .then((files) => examine(client, driver, blue, spec, files))
    .catch((error: unknown) => {
      if (error instanceof InvalidError || error instanceof EngineError) return refusal(error.message);
      // The patch is any JSON, and may put text where a list belongs.
      if (error instanceof TypeError && (spec.patch || spec.files))
        return refusal(
          `the ${spec.files ? 'manifest' : 'patch'} does not fit a StatefulSet; check its indentation and its lists`,
        );
      throw error;
    });
}
