import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import type { Cluster } from './cluster.js';
import type { Files } from './files.js';

const PAGE = new URL('../../docs/rbac.md', import.meta.url);

/** The rules of the role `rollwright-NAME` in docs/rbac.md. */
export function documentedRules(name: string) {
  const roles = [...readFileSync(PAGE, 'utf8').matchAll(/^```yaml\n(.*?)^```/gms)].map(([, text]) => parse(text));
  const role = roles.find(({ metadata }) => metadata?.name === `rollwright-${name}`);
  assert.ok(role, `docs/rbac.md has no role rollwright-${name}`);
  return role.rules;
}

/** Makes a service account with exactly these rules in the test's namespace. Resolves to options that run a command as it. */
export async function userWith(cluster: Cluster, files: Files, name: string, rules: object[]) {
  const [apiVersion, metadata] = ['rbac.authorization.k8s.io/v1', { name }];
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name };
  await cluster.apply(
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
    { apiVersion, kind: 'Role', metadata, rules },
    { apiVersion, kind: 'RoleBinding', metadata, roleRef, subjects: [{ kind: 'ServiceAccount', name }] },
  );
  const token = await cluster.kubectl(['create', 'token', name]);
  return { env: { KUBECONFIG: files.kubeconfig(({ user }) => Object.assign(user, { token })) } };
}
