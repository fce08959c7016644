import type { Pod } from 'kubernetes-types/core/v1.js';
import { allDone } from '../../base/all-done.js';
import { reference } from '../../base/wording.js';
import type { Client } from '../../kube/client.js';
import { ApiError, hasCode } from '../../kube/errors.js';
import { groupKind } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Address, Resource } from '../../kube/resources.js';
import { KNOWN } from '../../kube/resources.js';
import type { Release } from '../../release/release.js';
import { belongsTo, otherReleasesOf } from '../../release/release.js';
import { hasVolumes, reads, uses } from '../../rollout/pod-spec.js';
import { controllerOf } from '../../verdict/ownership.js';
import { isFinished } from '../../verdict/pods/pod.js';
import { TEMPLATE_HASH } from '../../verdict/revisions.js';
import { ownsClaims } from '../plan/claims.js';
import { isCustom } from '../removal.js';

const HOLDS_DATA = [
  '/PersistentVolumeClaim',
  '/PersistentVolume',
  '/Namespace',
  'apiextensions.k8s.io/CustomResourceDefinition',
];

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
export function standingReason(live: Unstructured): string | undefined {
  if (HOLDS_DATA.includes(groupKind(live))) return 'deleting it could take data with it';
  for (const [key, pattern] of Object.entries(KEEP_MARKS)) {
    const words = [live.metadata.annotations, live.metadata.labels].flatMap((map) => map?.[key]?.split(',') ?? []);
    const mark = words.map((word) => word.trim()).find((word) => pattern.test(word));
    if (mark) return `it is marked ${key}: ${mark}`;
  }
  return undefined;
}

/** Decides which of a release's objects must outlive a prune or a restore. Each namespace is looked through once. */
export class Retention {
  readonly #outsiders = new Map<string | undefined, Promise<Unstructured[] | ApiError>>();
  readonly #own: Set<string>;

  /** `objects` are all that the release has or had. */
  constructor(
    private readonly client: Client,
    private readonly release: Release,
    private readonly objects: readonly Unstructured[],
  ) {
    this.#own = new Set(objects.map(({ kind, metadata }) => `${kind}/${metadata.namespace}/${metadata.name}`));
  }

  async reasonToKeep(address: Address, live: Unstructured): Promise<string | undefined> {
    const [other] = otherReleasesOf(live, this.release);
    if (other) return `release/${other.name} holds it too`;
    return standingReason(live) ?? (await this.#usersOf(address)) ?? (await this.#claimsOf(address, live));
  }

  async #usersOf(address: Address): Promise<string | undefined> {
    if (!USED_BY_PODS.includes(groupKind(address.resource))) return undefined;
    const guardsData = (object: Unstructured) => hasVolumes(object) && reads(object, address);
    if (address.resource.kind === 'Secret' && this.objects.some(guardsData))
      return 'it may hold the password to data on volumes that stay';
    const listing = this.#outsiders.get(address.namespace) ?? this.#listOutsiders(address.namespace);
    this.#outsiders.set(address.namespace, listing);
    const outsiders = await listing;
    if (outsiders instanceof ApiError)
      return `something else may use it, and this user cannot look: ${outsiders.message}`;
    const user = outsiders.find((object) => uses(object, address));
    return user && `${reference(user)} uses it, and is not part of this release`;
  }

  async #listOutsiders(namespace: string | undefined): Promise<Unstructured[] | ApiError> {
    const isOwn = (kind: string | undefined, name: string | undefined) => this.#own.has(`${kind}/${namespace}/${name}`);
    const isOutsider = (object: Unstructured) => {
      const { kind, metadata } = object;
      if (metadata.deletionTimestamp || isOwn(kind, metadata.name) || belongsTo(object, this.release)) return false;
      if (kind !== 'Pod') return true;
      const owner = controllerOf(object);
      const isListed = owner?.kind === 'StatefulSet' || metadata.labels?.[TEMPLATE_HASH] !== undefined;
      const isOfOwnCronJob = owner?.kind === 'Job' && isOwn('CronJob', owner.name.replace(/-\d+$/, ''));
      return !isListed && !isOfOwnCronJob && !isOwn(owner?.kind, owner?.name) && !isFinished(object as Pod);
    };
    const list = async (resource: Resource) => (await this.client.list<Unstructured>({ resource, namespace })).items;
    return allDone(POD_OWNERS.map(list)).then(
      (lists) => lists.flat().filter(isOutsider),
      (error: unknown) => (hasCode(error, 403) ? error : Promise.reject(error)),
    );
  }

  async #claimsOf(address: Address, live: Unstructured): Promise<string | undefined> {
    if (!isCustom(address) && (!hasVolumes(live) || live.kind === 'StatefulSet')) return undefined;
    return ownsClaims(this.client, live).then(
      (owns) => (owns ? 'deleting it would delete volume claims that it owns' : undefined),
      (error: unknown) =>
        hasCode(error, 403) ? 'it may own volume claims, and this user may not list them' : Promise.reject(error),
    );
  }
}
