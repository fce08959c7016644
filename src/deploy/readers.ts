import type { Pod } from 'kubernetes-types/core/v1.js';
import { allDone } from '../base/all-done.js';
import type { Client } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import { groupKind, keyOf } from '../kube/identity.js';
import type { Address } from '../kube/resources.js';
import { KNOWN } from '../kube/resources.js';
import type { Readers } from '../release/journal/format.js';
import { trimPod } from '../rollout/follow/trim.js';
import { containersOf, isFinished } from '../verdict/pods/pod.js';
import { referencedNames } from '../verdict/pods/references.js';

export function isConfiguration({ resource }: Address): boolean {
  return ['/ConfigMap', '/Secret'].includes(groupKind(resource));
}

/** Changes whenever one of the pod's containers starts or ends. Times would not do: they have only seconds, on the node's clock. */
export function containerRuns(pod: Pod): string {
  return containersOf(pod)
    .map(({ status }) => `${Object.keys(status.state ?? {})[0]?.[0]}${status.restartCount}`)
    .join('');
}

/** The pods on a node that read one of these ConfigMaps or Secrets, by the key of each. */
export async function listReaders(client: Client, addresses: readonly Address[]): Promise<Map<string, Pod[]>> {
  const configuration = addresses.filter(isConfiguration);
  const readers = new Map(configuration.map((address): [string, Pod[]] => [keyOf(address), []]));
  const note = (pod: Pod) => {
    if (!pod.spec?.nodeName || pod.metadata?.deletionTimestamp || isFinished(pod)) return {};
    for (const kind of ['ConfigMap', 'Secret'] as const)
      for (const name of referencedNames(pod.spec, kind))
        readers.get(keyOf({ resource: KNOWN[kind], namespace: pod.metadata?.namespace, name }))?.push(trimPod(pod));
    return {};
  };
  const namespaces = new Set(configuration.map(({ namespace }) => namespace));
  await allDone([...namespaces].map((namespace) => client.list<Pod>({ resource: KNOWN.Pod, namespace }, note)));
  return readers;
}

/** How the pods stand before their configuration changes, so that a restore can tell which have started since. */
export async function readersOf(client: Client, addresses: readonly Address[]): Promise<Map<string, Readers>> {
  const readers = await listReaders(client, addresses).catch((error: unknown) =>
    hasCode(error, 403) ? new Map<string, Pod[]>() : Promise.reject(error),
  );
  return new Map(
    [...readers].map(([key, pods]) => [
      key,
      Object.fromEntries(pods.map((pod) => [pod.metadata?.uid, containerRuns(pod)])),
    ]),
  );
}
