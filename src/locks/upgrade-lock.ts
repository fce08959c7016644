import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { Service } from 'kubernetes-types/core/v1.js';
import type { Client } from '../kube/client.js';
import { hasCode, InvalidError } from '../kube/errors.js';
import type { KubeObject } from '../kube/objects.js';
import { KNOWN } from '../kube/resources.js';
import { labelOf, matches } from '../verdict/ownership.js';
import { REVISION_HASH } from '../verdict/revisions.js';
import { type LockTarget, lockableByNamespace, referenceTo } from './lockable.js';
import {
  isFinal,
  LOCKED_BY_UPGRADE,
  LOCKED_SERVICES,
  PART_LABEL,
  POD_NAME,
  SIDE_LABEL,
  UPGRADES,
} from './upgrade-objects.js';

// An open upgrade shows in three places, so that each user can see at least one: the Upgrade, its link Services, and an
// annotation on each object. The garbage collector removes the links with the Upgrade. Nothing removes the annotation if
// the Upgrade is deleted while rollwright is not running, so it decides alone only for a user who can list neither.

/** What one Upgrade, or one of its link Services, says is locked. */
interface UpgradeLock {
  upgrade: string;
  statefulSets: string[];
  /** Undefined for a link that does not list them. */
  services: string[] | undefined;
}

interface StoredSide {
  name: string;
  followers?: { name: string }[];
}

interface StoredRecord {
  blue?: StoredSide;
  green?: StoredSide;
  services?: { name: string }[];
  version2?: StoredRecord;
}

interface StoredUpgrade extends KubeObject {
  status?: { phase?: string; record?: StoredRecord };
}

function unlessForbidden<T>(request: Promise<T>): Promise<T | undefined> {
  return request.catch((error: unknown) => (hasCode(error, 403) ? undefined : Promise.reject(error)));
}

function lockInUpgrade({ metadata, status }: StoredUpgrade): UpgradeLock {
  const upgrade = metadata?.name ?? '';
  const { blue, green, services = [] } = status?.record?.version2 ?? status?.record ?? {};
  const members = [blue, green].flatMap((side) => (side ? [side, ...(side.followers ?? [])] : []));
  return {
    upgrade,
    statefulSets: [upgrade, ...members.map(({ name }) => name)],
    services: services.map(({ name }) => name),
  };
}

function lockInLink(link: Service, open: readonly StoredUpgrade[] | undefined): UpgradeLock[] {
  const owner = link.metadata?.ownerReferences?.find(({ kind }) => kind === UPGRADES.kind);
  if (!owner || (open && !open.some(({ metadata }) => metadata?.uid === owner.uid))) return [];
  const services = link.metadata?.annotations?.[LOCKED_SERVICES]?.split(',');
  return [{ upgrade: owner.name, statefulSets: [labelOf(link, SIDE_LABEL) ?? owner.name], services }];
}

/** Undefined where the user may list neither Upgrades nor Services. */
async function locksIn(client: Client, namespace: string): Promise<UpgradeLock[] | undefined> {
  const upgrades = await unlessForbidden(
    client
      .list<StoredUpgrade>({ resource: UPGRADES, namespace })
      .catch((error: unknown) => (hasCode(error, 404) ? { items: [] } : Promise.reject(error))),
  );
  const open = upgrades?.items.filter(({ status }) => !isFinal(status?.phase));
  if (open?.length === 0) return [];
  // A link lists the Services before the Upgrade's status does.
  const links = await unlessForbidden(
    client.list<Service>({ resource: KNOWN.Service, namespace, labelSelector: `${PART_LABEL}=link` }),
  );
  if (!open && !links) return undefined;
  return [...(open ?? []).map(lockInUpgrade), ...(links?.items ?? []).flatMap((link) => lockInLink(link, open))];
}

/** The StatefulSet that a selector is narrowed to. A pod's name and a revision's both begin with that name. */
function pinnedTo(service: Service | undefined): string | undefined {
  const selector = service?.spec?.selector ?? {};
  return selector[SIDE_LABEL] ?? (selector[POD_NAME] ?? selector[REVISION_HASH])?.replace(/-[^-]+$/, '');
}

export function lockingUpgradeOf(object: KubeObject | undefined): string | undefined {
  return object?.metadata?.annotations?.[LOCKED_BY_UPGRADE];
}

/** Green's pods have all of blue's labels, so a selector that is not narrowed takes in both. */
async function selectsBothSides(
  client: Client,
  { namespace, object }: LockTarget,
  lock: UpgradeLock,
): Promise<boolean> {
  const wanted = object as Service | undefined;
  const matchLabels = wanted?.spec?.selector ?? {};
  if (Object.keys(matchLabels).length === 0 || pinnedTo(wanted) !== undefined) return false;
  const sides = await Promise.all(
    lock.statefulSets.map((name) =>
      unlessForbidden(client.get<StatefulSet>({ resource: KNOWN.StatefulSet, namespace, name })),
    ),
  );
  return sides.some((side) => side?.spec && matches({ matchLabels }, side.spec.template));
}

function howToEnd(upgrade: string, { namespace }: LockTarget): string {
  const where = `${upgrade} -n ${namespace}`;
  return `first end that with "rollwright upgrade commit ${where}" or "rollwright upgrade rollback ${where}"`;
}

async function conflictByAnnotation(client: Client, target: LockTarget): Promise<string | undefined> {
  const upgrade = lockingUpgradeOf(await unlessForbidden(client.get(target)));
  const name = referenceTo(target);
  return (
    upgrade &&
    `${name} is marked as part of an open upgrade; ${howToEnd(upgrade, target)}. If that Upgrade was deleted, run: kubectl annotate ${name} -n ${target.namespace} ${LOCKED_BY_UPGRADE}-`
  );
}

async function conflictWith(client: Client, target: LockTarget, locks: UpgradeLock[]): Promise<string | undefined> {
  const isService = target.resource.kind === 'Service';
  const live = isService ? await unlessForbidden(client.get<Service>(target)) : undefined;
  const holder = locks.find(({ upgrade, statefulSets, services }) => {
    if (!isService) return statefulSets.includes(target.name);
    if (lockingUpgradeOf(live) === upgrade) return true;
    return services ? services.includes(target.name) : statefulSets.includes(pinnedTo(live) ?? '');
  });
  if (holder) return `${referenceTo(target)} is part of an open upgrade; ${howToEnd(holder.upgrade, target)}`;
  for (const lock of isService ? locks : []) {
    if (await selectsBothSides(client, target, lock))
      return `${referenceTo(target)} would select both sides of an open upgrade; ${howToEnd(lock.upgrade, target)}`;
  }
  return undefined;
}

/** Why an open upgrade, other than the one named `except`, forbids writing to one of these, if any does. */
export async function upgradeConflict(
  client: Client,
  targets: readonly LockTarget[],
  except?: string,
): Promise<string | undefined> {
  const inNamespace = async ([namespace, lockable]: [string, LockTarget[]]) => {
    const locks = (await locksIn(client, namespace))?.filter(({ upgrade }) => upgrade !== except);
    if (locks?.length === 0) return [];
    return Promise.all(
      lockable.map((target) => (locks ? conflictWith(client, target, locks) : conflictByAnnotation(client, target))),
    );
  };
  return (await Promise.all([...lockableByNamespace(targets)].map(inNamespace))).flat().find(Boolean);
}

export async function refuseIfUpgrading(client: Client, targets: readonly LockTarget[]): Promise<void> {
  const conflict = await upgradeConflict(client, targets);
  if (conflict) throw new InvalidError(conflict);
}
