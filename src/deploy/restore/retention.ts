import type { Pod } from 'kubernetes-types/core/v1.js';
import { reference } from '../../base/wording.js';
import { groupKind, keyOf } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Address, Collection } from '../../kube/resources.js';
import { KNOWN } from '../../kube/resources.js';
import { belongsTo, otherReleasesOf } from '../../release/ownership.js';
import type { Release } from '../../release/release.js';
import { configurationAddresses, hasVolumes, uses } from '../../rollout/pod-spec.js';
import { controllerOf } from '../../verdict/ownership.js';
import { isFinished } from '../../verdict/pods/pod.js';
import { TEMPLATE_HASH } from '../../verdict/revisions.js';
import { holdsData, ownsClaims } from '../plan/claims.js';
import { isCustom } from '../plan/order.js';
import type { LiveObject } from '../plan/types.js';
import { listed } from '../step/reads.js';
import type { ReadResults } from '../step/types.js';

/** How Helm, Argo CD, Flux, kapp and cli-utils are told to leave an object when it goes from the files. */
const KEEP_MARKS: Readonly<Record<string, RegExp>> = {
  'helm.sh/resource-policy': /^keep$/i,
  'argocd.argoproj.io/sync-options': /^(Prune|Delete)=(false|confirm)$/i,
  'kustomize.toolkit.fluxcd.io/prune': /^disabled$/i,
  'kustomize.toolkit.fluxcd.io/reconcile': /^disabled$/i,
  'kustomize.toolkit.fluxcd.io/ssa': /^ignore$/i,
  'kapp.k14s.io/delete-strategy': /^orphan$/i,
  'cli-utils.sigs.k8s.io/on-remove': /^keep$/i,
  'client.lifecycle.config.k8s.io/deletion': /^detach$/i,
};

const USED_BY_PODS = ['/ConfigMap', '/Secret', '/ServiceAccount'];
/** A DaemonSet or a Job that matters has pods. These may have none just now. */
const POD_OWNERS = [KNOWN.Deployment, KNOWN.StatefulSet, KNOWN.CronJob, KNOWN.Pod];

/** Why an object is never deleted, whatever else is in the cluster. */
export function reasonAlwaysKept(live: Unstructured): string | undefined {
  if (holdsData(live)) return 'deleting it could take data with it';
  for (const [key, pattern] of Object.entries(KEEP_MARKS)) {
    const words = [live.metadata.annotations, live.metadata.labels].flatMap((map) => map?.[key]?.split(',') ?? []);
    const mark = words.map((word) => word.trim()).find((word) => pattern.test(word));
    if (mark) return `it is marked ${key}: ${mark}`;
  }
  return undefined;
}

function mayOwnClaims({ address, live }: LiveObject): boolean {
  return isCustom(address) || (hasVolumes(live) && live.kind !== 'StatefulSet');
}

function usersIn({ resource, namespace }: Address): Collection[] {
  return USED_BY_PODS.includes(groupKind(resource)) ? POD_OWNERS.map((owner) => ({ resource: owner, namespace })) : [];
}

/** What has to be listed to tell whether an object may go. */
export function collectionsForRetention(object: LiveObject): Collection[] {
  if (reasonAlwaysKept(object.live)) return [];
  const { namespace } = object.address;
  const claims = [KNOWN.PersistentVolumeClaim, KNOWN.StatefulSet].map((resource) => ({ resource, namespace }));
  return mayOwnClaims(object) ? claims : usersIn(object.address);
}

/** Pods are passed over where their owners speak for them. */
function isOutsider(object: Unstructured, release: Release, own: ReadonlySet<string>): boolean {
  const { kind, metadata } = object;
  const isOwn = (ownerKind?: string, name?: string) => own.has(`${ownerKind}/${metadata.namespace}/${name}`);
  if (metadata.deletionTimestamp || isOwn(kind, metadata.name) || belongsTo(object, release)) return false;
  if (kind !== 'Pod') return true;
  const owner = controllerOf(object);
  const isListed = owner?.kind === 'StatefulSet' || metadata.labels?.[TEMPLATE_HASH] !== undefined;
  const isOfOwnCronJob = owner?.kind === 'Job' && isOwn('CronJob', owner.name.replace(/-\d+$/, ''));
  return !isListed && !isOfOwnCronJob && !isOwn(owner?.kind, owner?.name) && !isFinished(object as Pod);
}

/** Gives the reason why an object must outlive a prune or a restore, if any. `own` is all that the release has or had. */
export function retentionOf(
  release: Release,
  own: readonly Unstructured[],
  seen: Pick<ReadResults, 'lists'>,
): (object: LiveObject) => string | undefined {
  const ownNames = new Set(own.map(({ kind, metadata }) => `${kind}/${metadata.namespace}/${metadata.name}`));
  const passwords = new Set(own.filter(hasVolumes).flatMap(configurationAddresses).map(keyOf));

  function ofClaims({ address: { namespace }, live }: LiveObject): string | undefined {
    const claims = listed(seen, [{ resource: KNOWN.PersistentVolumeClaim, namespace }]);
    const statefulSets = listed(seen, [{ resource: KNOWN.StatefulSet, namespace }]);
    if (Array.isArray(claims) && !claims.some(({ metadata }) => metadata.ownerReferences)) return undefined;
    if (claims instanceof Error || statefulSets instanceof Error)
      return 'it may own volume claims, and this user may not list them';
    return ownsClaims(live, claims, statefulSets) ? 'deleting it would delete volume claims that it owns' : undefined;
  }

  function ofUsers(address: Address): string | undefined {
    if (address.resource.kind === 'Secret' && passwords.has(keyOf(address)))
      return 'it may hold the password to data on volumes that stay';
    const candidates = listed(seen, usersIn(address));
    if (candidates instanceof Error)
      return `something else may use it, and this user cannot look: ${candidates.message}`;
    const user = candidates.find((object) => isOutsider(object, release, ownNames) && uses(object, address));
    return user && `${reference(user)} uses it, and is not part of this release`;
  }

  return (object) => {
    const [other] = otherReleasesOf(object.live, release);
    if (other) return `release/${other.name} holds it too`;
    return reasonAlwaysKept(object.live) ?? (mayOwnClaims(object) ? ofClaims(object) : ofUsers(object.address));
  };
}
