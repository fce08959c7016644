import { allDone } from '../../base/all-done.js';
import { reference } from '../../base/wording.js';
import type { Client } from '../../kube/client.js';
import { Discovery } from '../../kube/discovery.js';
import { InvalidError } from '../../kube/errors.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Resource } from '../../kube/resources.js';
import { KNOWN } from '../../kube/resources.js';
import type { FollowTarget } from '../follow/follower.js';
import { waitRulesOf } from '../wait-rules.js';
import { asWorkloadOrJob } from '../workloads.js';
import type { Selection } from './find.js';
import { rethrowBadSelector, scopeText } from './find.js';
import type { TargetWord } from './parse.js';
import { findKind, kindAdvice } from './parse.js';

async function objectsOf(
  client: Client,
  resource: Resource,
  name: string | undefined,
  selection: Selection,
): Promise<Unstructured[]> {
  const namespace = resource.namespaced && !selection.allNamespaces ? client.namespace : undefined;
  if (name !== undefined) {
    const object = await client.get<Unstructured>({ resource, namespace, name });
    if (object) return [object];
    throw new InvalidError(
      `${reference({ kind: resource.kind, name })} does not exist${namespace ? ` in namespace ${namespace}` : ''}`,
    );
  }
  const { selector: labelSelector, fieldSelector } = selection;
  const { items } = await client
    .list<Unstructured>({ resource, namespace, labelSelector, fieldSelector })
    .catch(rethrowBadSelector);
  if (items.length > 0) return items;
  throw new InvalidError(`there are no ${resource.plural} ${scopeText(client, selection)}`);
}

/** The targets of `status`, where some are of kinds that only the API server can tell. */
export async function findAnyKind(
  client: Client,
  words: readonly TargetWord<string>[],
  selection: Selection,
): Promise<FollowTarget[]> {
  const discovery = new Discovery(client);
  const resolve = async (word: string): Promise<Resource> => {
    const found = findKind(word) ? undefined : await discovery.findByName(word);
    const kind = found ? undefined : findKind(word);
    if (!found && !kind) throw new InvalidError(`the cluster has no kind "${word}"${kindAdvice(word)}`);
    if (kind === 'Release') throw new InvalidError('a release must be the only target');
    return found ?? KNOWN[kind ?? 'Deployment'];
  };
  const kinds = new Map([...new Set(words.map(({ kind }) => kind))].map((word) => [word, resolve(word)]));
  await allDone([...kinds.values()]);
  const find = async ({ kind, name }: TargetWord<string>) => {
    const resource = await (kinds.get(kind) ?? resolve(kind));
    return (await objectsOf(client, resource, name, selection)).map((object): FollowTarget => {
      const workload = asWorkloadOrJob(object);
      if (workload) return { workload };
      // It was asked for, so `wait: "false"` does not apply.
      const { readyWhen, failedWhen } = waitRulesOf(object);
      const address = { resource, namespace: object.metadata.namespace, name: object.metadata.name };
      return { address, object, context: { role: 'named', readyWhen, failedWhen } };
    });
  };
  return (await allDone(words.map(find))).flat();
}
