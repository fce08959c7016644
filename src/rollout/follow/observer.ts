import type { ControllerRevision, ReplicaSet } from 'kubernetes-types/apps/v1.js';
import type { Event, Node, Pod, Service } from 'kubernetes-types/core/v1.js';
import { groupBy } from '../../base/collections.js';
import { withValue } from '../../base/json.js';
import type { Client } from '../../kube/client.js';
import type { ApiError } from '../../kube/errors.js';
import { groupKind } from '../../kube/identity.js';
import type { KubeObject, Unstructured } from '../../kube/objects.js';
import { type Collection, KNOWN } from '../../kube/resources.js';
import { coveringSelector } from '../../kube/selectors.js';
import type { Source } from '../../kube/watch/watch-cache.js';
import { WatchCache, type WatchRequirement } from '../../kube/watch/watch-cache.js';
import { textAt } from '../../verdict/health/conditions.js';
import { controllerOf, labelOf } from '../../verdict/ownership.js';
import { nodeNameOf } from '../../verdict/pods/pod.js';
import { treatmentOf } from '../../verdict/resources/kinds.js';
import { selectorOf } from '../../verdict/resources/service.js';
import { isOnRevision, REVISION_ANNOTATION, TEMPLATE_HASH } from '../../verdict/revisions.js';
import type { Observation } from '../../verdict/types.js';
import type { WorkloadOrJob } from '../workloads.js';
import { addressOf } from '../workloads.js';
import type { ResourceTarget } from './resource-target.js';
import { trimEndpoint, trimEvent, trimManagedFields, trimMetadata, trimNode, trimPod, trimTemplates } from './trim.js';

export type Scope = Omit<Collection, 'resource'>;

/** Past this many namespaces, one list for the cluster is cheaper than one for each. */
const MOST_NAMESPACES = 8;

/** Up to this many objects of a kind are each watched by name, since their neighbours may be many and large, as CRDs are. */
const MOST_BY_NAME = 2;

const KEY = {
  self: (kind: string | undefined, uid: string | undefined) => `${kind}:${uid}`,
  ownedBy: (kind: string, uid: string | undefined) => `${kind} of ${uid}`,
  namedAfter: (namespace: string | undefined, deployment: string | undefined) => `Pod after ${namespace}/${deployment}`,
  about: (uid: string | undefined) => `Event about ${uid}`,
  node: (name: string | undefined) => `Node ${name}`,
  allPods: 'Pod',
  resource: (uid: string | undefined) => `resource ${uid}`,
  labelled: (namespace: string | undefined, label: readonly string[] = []) =>
    `Pod in ${namespace} with ${label.join('=')}`,
};

const sourceKey = ({ resource, namespace }: Collection) => `${groupKind(resource)} in ${namespace}`;

function keysOf(object: KubeObject): string[] {
  return [KEY.self(object.kind, object.metadata?.uid), KEY.ownedBy(object.kind ?? '', controllerOf(object)?.uid)];
}

function keysOfPod(pod: Pod): string[] {
  const suffix = `-${labelOf(pod, TEMPLATE_HASH)}`;
  const owner = controllerOf(pod)?.name ?? '';
  const byName = owner.endsWith(suffix)
    ? [KEY.namedAfter(pod.metadata?.namespace, owner.slice(0, -suffix.length))]
    : [];
  return [KEY.allPods, KEY.ownedBy('Pod', controllerOf(pod)?.uid), ...byName];
}

/** Fills a watch cache with what some workloads need, one list for each kind and namespace, and finds each one's objects in it. */
export class Observer {
  readonly cache: WatchCache;
  readonly #refusals = new Map<string, { collection: Collection; error: ApiError }>();

  constructor(client: Client) {
    this.cache = new WatchCache(client);
  }

  /** `reads.revisions` demands ControllerRevisions and the templates of old ReplicaSets, which a verdict can do without. */
  include(workloads: readonly WorkloadOrJob[], reads: { workloads: boolean; pods: boolean; revisions: boolean }): this {
    const trim = reads.revisions ? trimManagedFields : trimTemplates(workloads);
    const isSpread = new Set(workloads.map(({ metadata }) => metadata?.namespace)).size > MOST_NAMESPACES;
    for (const [namespace, group] of groupBy(workloads, ({ metadata }) =>
      isSpread ? undefined : metadata?.namespace,
    )) {
      const scopeOf = (kinds: (string | undefined)[]): Scope | undefined => {
        const owners = group.filter(({ kind }) => kinds.includes(kind));
        return owners.length > 0
          ? { namespace, labelSelector: coveringSelector(owners.map(({ spec }) => spec?.selector)) }
          : undefined;
      };
      const byKind = groupBy(group, ({ kind }) => kind);
      // Bare ReplicaSets and those of Deployments come from one list.
      const mixed = byKind.has('Deployment') && byKind.has('ReplicaSet');
      if (mixed) byKind.delete('ReplicaSet');
      for (const [first, ...others] of reads.workloads ? byKind.values() : []) {
        if (!first) continue;
        const { resource, name } = addressOf(first);
        const fieldSelector = others.length === 0 ? `metadata.name=${name}` : undefined;
        this.cache.add({ resource, namespace, fieldSelector, trim, keysOf });
      }
      if (reads.pods) this.includePods(scopeOf(group.map(({ kind }) => kind)) ?? {});
      this.includeRevisions('ReplicaSet', mixed ? { namespace } : scopeOf(['Deployment']), 'always', trim);
      this.includeRevisions(
        'ControllerRevision',
        scopeOf(['StatefulSet', 'DaemonSet']),
        reads.revisions ? 'always' : 'if-allowed',
      );
    }
    return this;
  }

  /** Only the kinds that are among them, and the pods that their Services select. */
  includeResources(targets: readonly ResourceTarget[]): this {
    const watched = targets.filter(({ context }) => !context.skipReason);
    for (const group of groupBy(watched, ({ address }) => sourceKey(address)).values()) {
      const uids = new Set(group.map(({ object }) => object.metadata.uid));
      const trim = (object: KubeObject) =>
        uids.has(object.metadata?.uid) ? trimManagedFields(object) : { metadata: trimMetadata(object.metadata) };
      for (const { address } of group.length > MOST_BY_NAME ? group.slice(0, 1) : group) {
        const { resource, namespace, name } = address;
        const fieldSelector =
          group.length > MOST_BY_NAME ? undefined : `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
        this.#addOptional({
          resource,
          namespace,
          fieldSelector,
          trim,
          keysOf: ({ metadata }) => [KEY.resource(metadata?.uid)],
        });
      }
    }
    const services = watched.filter(({ object }) => treatmentOf(object) === 'service' && selectorOf(object as Service));
    for (const [namespace, group] of groupBy(services, ({ address }) => address.namespace)) {
      const selectors = group.map(({ object }) => ({ matchLabels: selectorOf(object as Service) }));
      const keysOf = ({ metadata }: Pod) =>
        Object.entries(metadata?.labels ?? {}).map((label) => KEY.labelled(namespace, label));
      this.#addOptional({
        resource: KNOWN.Pod,
        namespace,
        labelSelector: coveringSelector(selectors),
        trim: trimEndpoint,
        keysOf,
        purpose: 'endpoints',
      });
    }
    return this;
  }

  #addOptional<T extends KubeObject>(source: Source<T>): void {
    const onRefused = (error: ApiError) => {
      this.#refusals.set(sourceKey(source), { collection: source, error });
      return sourceKey(source);
    };
    this.cache.add({ purpose: 'resources', ...source, onRefused });
  }

  observeResource({ address, object: first }: ResourceTarget, keys: Set<string>) {
    const [object] = this.#get<Unstructured>(KEY.resource(first.metadata.uid), keys);
    // The pods are watched by the selector that was deployed. Someone may have changed it since.
    const selector = treatmentOf(first) === 'service' ? selectorOf(first as Service) : undefined;
    const sources = [address, ...(selector ? [{ resource: KNOWN.Pod, namespace: address.namespace }] : [])].map(
      sourceKey,
    );
    for (const source of sources) keys.add(source);
    return {
      object: object && selector ? withValue(object, ['spec', 'selector'], selector) : object,
      refusal: sources.map((source) => this.#refusals.get(source)).find(Boolean),
      pods: selector ? this.#get<Pod>(KEY.labelled(address.namespace, Object.entries(selector)[0]), keys) : [],
      events: this.#get<Event>(KEY.about(first.metadata.uid), keys),
      nodes: this.#get<Node>(KEY.node(textAt(object, 'spec', 'nodeName')), keys),
    };
  }

  includePods(scope: Scope): void {
    this.cache.add({ resource: KNOWN.Pod, ...scope, trim: trimPod, keysOf: keysOfPod });
  }

  includeRevisions(
    kind: 'ReplicaSet' | 'ControllerRevision',
    scope: Scope | undefined,
    need: WatchRequirement,
    trim: (object: KubeObject) => KubeObject = trimManagedFields,
  ): void {
    if (scope) this.cache.add({ resource: KNOWN[kind], ...scope, trim, keysOf, need });
  }

  includeEvents(namespace: string | undefined): void {
    const keysOf = ({ involvedObject }: Event) => [KEY.about(involvedObject.uid)];
    this.cache.add({ resource: KNOWN.Event, namespace, trim: trimEvent, keysOf, need: 'if-served' });
  }

  includeNodes(): void {
    const keysOf = ({ metadata }: Node) => [KEY.node(metadata?.name)];
    this.cache.add({ resource: KNOWN.Node, trim: trimNode, keysOf, need: 'if-served' });
  }

  /** The workload as it is now, unless it is gone. Each key that the answer depends on is added to `keys`. */
  current<W extends WorkloadOrJob>({ kind, metadata }: W, keys?: Set<string>): W | undefined {
    return this.#get<W>(KEY.self(kind, metadata?.uid), keys)[0];
  }

  observe<W extends WorkloadOrJob>(workload: W, keys?: Set<string>): Observation<W> {
    const { uid, name, namespace } = workload.metadata ?? {};
    const isDeployment = workload.kind === 'Deployment';
    const replicaSets = isDeployment ? this.#get<ReplicaSet>(KEY.ownedBy('ReplicaSet', uid), keys) : [];
    const owned = [workload, ...replicaSets].flatMap(({ metadata }) =>
      this.#get<Pod>(KEY.ownedBy('Pod', metadata?.uid), keys),
    );
    const named = isDeployment ? this.#get<Pod>(KEY.namedAfter(namespace, name), keys) : [];
    const pods = [...new Set([...owned, ...named])];
    const foreignSets = named.flatMap((pod) => this.#get<ReplicaSet>(KEY.self('ReplicaSet', controllerOf(pod)?.uid)));
    return {
      workload,
      pods,
      replicaSets: [...new Set([...replicaSets, ...foreignSets])],
      controllerRevisions: this.#get<ControllerRevision>(KEY.ownedBy('ControllerRevision', uid), keys),
      events: [workload, ...pods].flatMap(({ metadata }) => this.#get<Event>(KEY.about(metadata?.uid), keys)),
      nodes: [...new Set(pods.map(nodeNameOf))].flatMap((node) => this.#get<Node>(KEY.node(node), keys)),
    };
  }

  allPods(): Pod[] {
    return this.#get(KEY.allPods);
  }

  revisionOf(pod: Pod): number | null {
    const owner = controllerOf(pod)?.uid;
    if (owner === undefined) return null;
    const [replicaSet] = this.#get<ReplicaSet>(KEY.self('ReplicaSet', owner));
    if (replicaSet) return Number(replicaSet.metadata?.annotations?.[REVISION_ANNOTATION]) || null;
    const revisions = this.#get<ControllerRevision>(KEY.ownedBy('ControllerRevision', owner));
    return revisions.find((revision) => isOnRevision(pod, revision))?.revision ?? null;
  }

  #get<T extends KubeObject>(key: string, keys?: Set<string>): T[] {
    keys?.add(key);
    return this.cache.get<T>(key);
  }
}
