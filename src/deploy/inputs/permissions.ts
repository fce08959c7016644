import { allDone } from '../../base/all-done.js';
import { groupBy, uniqueBy } from '../../base/collections.js';
import { valueAt } from '../../base/json.js';
import type { Client } from '../../kube/client.js';
import { ApiError } from '../../kube/errors.js';
import { UPDATE_MANAGER } from '../../kube/managed-fields.js';
import type { Address, Collection, Resource } from '../../kube/resources.js';
import { groupOf, KNOWN } from '../../kube/resources.js';
import type { Release } from '../../release/release.js';
import { leaseNameOf } from '../../release/release.js';
import { isJobType, isWorkloadType } from '../../rollout/workloads.js';
import type { FileObject } from '../plan/types.js';

type Need = Collection & { verbs: readonly string[]; name?: string };

const REVIEWS = {
  apiVersion: 'authorization.k8s.io/v1',
  kind: 'SelfSubjectAccessReview',
  plural: 'selfsubjectaccessreviews',
  namespaced: false,
};

/** For the Lease, the journal and the verdict, none of which a dry run gets to. */
export function needsOfRelease(release: Release, files: readonly FileObject[]): Need[] {
  const { namespace, name } = leaseNameOf(release);
  const watched = files.flatMap(({ address: { resource, namespace } }) => {
    if (!isWorkloadType(resource) && !isJobType(resource)) return [];
    const kinds = [resource, KNOWN.Pod, ...(resource.kind === 'Deployment' ? [KNOWN.ReplicaSet] : [])];
    return kinds.map((one) => ({ resource: one, namespace, verbs: ['list', 'watch'] }));
  });
  return [
    { resource: KNOWN.Lease, namespace, name, verbs: ['get', 'create', 'patch'] },
    { resource: KNOWN.Secret, namespace, name, verbs: ['get', 'create', 'patch'] },
    ...watched,
  ];
}

export const ENDPOINT_SLICES: Resource = {
  apiVersion: 'discovery.k8s.io/v1',
  kind: 'EndpointSlice',
  plural: 'endpointslices',
  namespaced: true,
};

/** For `--route`. A refusal halfway would leave the route divided. */
export function needsOfRoute(route: Address): Need[] {
  const { namespace } = route;
  return [
    { ...route, verbs: ['get', 'patch'] },
    { resource: KNOWN.Service, namespace, verbs: ['get', 'create', 'patch', 'delete'] },
    { resource: ENDPOINT_SLICES, namespace, verbs: ['list'] },
  ];
}

/** `delete` is for the restore. */
export function needsOfFiles(files: readonly FileObject[]): Need[] {
  return files.map(({ address }) => ({ ...address, verbs: ['get', 'create', 'patch', 'delete'] }));
}

/** What this user lacks, as rules to paste: one message for each Role. None where the server will not say. */
export async function missingPermissions(client: Client, needs: readonly Need[]): Promise<string[]> {
  const questions = uniqueBy(
    needs.flatMap(({ resource: { apiVersion, plural }, namespace, name, verbs }) =>
      verbs.map((verb) => ({ group: groupOf(apiVersion), resource: plural, namespace, name, verb })),
    ),
    ({ group, resource, namespace, verb }) => `${namespace}/${group}/${resource}/${verb}`,
  );
  const ask = async (resourceAttributes: (typeof questions)[number]) => {
    const review = { apiVersion: REVIEWS.apiVersion, kind: REVIEWS.kind, metadata: {}, spec: { resourceAttributes } };
    const answer = await client
      .create({ resource: REVIEWS }, review, { fieldManager: UPDATE_MANAGER })
      .catch((error: unknown) => (error instanceof ApiError ? undefined : Promise.reject(error)));
    return valueAt(answer, 'status', 'allowed') === false ? [resourceAttributes] : [];
  };
  const denied = (await allDone(questions.map(ask))).flat();
  return [...groupBy(denied, ({ namespace }) => namespace)].map(([namespace, inRole]) => {
    const rules = [
      ...groupBy(inRole, ({ group, resource }) => `apiGroups: ["${group}"], resources: [${resource}]`),
    ].map(([what, same]) => `{${what}, verbs: [${same.map(({ verb }) => verb).join(', ')}]}`);
    return `this user needs more in ${namespace ? `a Role in namespace ${namespace}` : 'a ClusterRole'}; rules: [${rules.join(', ')}]`;
  });
}
