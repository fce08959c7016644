import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';
import type { Cluster } from '../cluster.js';
import { namesOf } from '../deploy/releases.js';
import { claimTemplate } from '../objects.js';
import { NEW_REDIS } from './redis.js';

export const START = `upgrade start statefulset/cache --driver redis --image ${NEW_REDIS} --stable-for 0s`;
export const KEEP_NAME = 'upgrade commit cache --keep-name --delete-volumes';

export const upgradeIn = ({ request, namespace }: Cluster, name = 'cache') =>
  request('GET', `/apis/rollwright.dev/v1alpha1/namespaces/${namespace}/upgrades/${name}`);

export const exampleObjects = (name: string) =>
  parseAllDocuments(readFileSync(`examples/${name}.yaml`, 'utf8')).map((document) => document.toJS());

export const claim = (name: string) => ({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', ...claimTemplate(name) });

export const selectorOf = async ({ get }: Cluster, name = 'cache') => (await get('services', name)).spec.selector;

/** Which objects there are, and all that a user could have written in them. */
export async function userObjects(cluster: Cluster) {
  const kinds = ['statefulsets', 'services', 'configmaps'];
  const lists = await Promise.all(kinds.map((kind) => cluster.list(kind)));
  return lists
    .flat()
    .filter(({ metadata }) => metadata.name !== 'kube-root-ca.crt')
    .map(({ metadata: { name, uid, labels, annotations }, spec, data }) => ({
      name,
      uid,
      labels,
      annotations,
      spec,
      data,
    }));
}

/** Asserts that the command is refused, and that nothing in the namespace has changed. Resolves to its message. */
export async function refusalOf({ cluster, rollwright }, words: string | string[]): Promise<string> {
  const before = await userObjects(cluster);
  const { message } = await rollwright.ends('invalid', words);
  assert.deepEqual(await userObjects(cluster), before);
  return message;
}

/** Applies the file each way in turn, and asserts that no StatefulSet gets a new revision for it. */
export async function expectHarmless(cluster: Cluster, file: string, ...ways: ('client' | 'server')[]) {
  const templates = async () => (await cluster.list('statefulsets')).map(({ spec }) => spec.template);
  const before = [await templates(), await namesOf(cluster, 'controllerrevisions')];
  for (const way of ways) await cluster.kubectl(['apply', `--server-side=${way === 'server'}`, '-f', file]);
  assert.deepEqual([await templates(), await namesOf(cluster, 'controllerrevisions')], before);
}
