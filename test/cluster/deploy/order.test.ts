import { expect } from 'vitest';
import { annotated, changesOf, deploy, idleDeployment } from '../../support/deploy/deploys.js';
import { test } from '../../support/fixture.js';
import { configMap, crashing, deployment, job } from '../../support/objects.js';
import { causeOf } from '../../support/verdicts.js';

const inWave = (object, wave: number) => annotated(object, { 'argocd.argoproj.io/sync-wave': `${wave}` });
const hook = (object, policy = 'hook-succeeded') =>
  annotated(object, { 'helm.sh/hook': 'pre-install,pre-upgrade', 'helm.sh/hook-delete-policy': policy });
const account = (name: string) => ({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name } });
const RBAC = 'rbac.authorization.k8s.io';

test('a wave that fails keeps the next from beginning', async ({ cluster, files, rollwright }) => {
  const release = (script: string) =>
    files.manifest(inWave(idleDeployment('web'), 2), inWave(job('migrate', script), -1));
  expect(changesOf(await rollwright.ends('failed', deploy(release('exit 1'))))).toEqual([
    'created Job/migrate',
    'deleted Job/migrate',
  ]);
  await rollwright.ends('complete', deploy(release('true')));
  expect(await cluster.list('deployments')).toHaveLength(1);
});

test('hooks are deleted by their policies, unless they are members too', async ({ cluster, files, rollwright }) => {
  const release = (script: string, policy?: string) =>
    files.manifest(
      hook(account('both')),
      account('both'),
      hook(configMap('for-hook', {})),
      hook(job('migrate', script), policy),
      idleDeployment('web'),
    );
  const left = async () =>
    (
      await cluster.kubectl(['get', 'sa/both', 'cm/for-hook', 'job/migrate', '--ignore-not-found', '-o', 'name'])
    ).trim();
  await rollwright.ends('complete', deploy(release('true')));
  expect(await left()).toBe('serviceaccount/both');
  expect((await rollwright.ends('complete', deploy(release('true')))).changes).toEqual([]);
  await rollwright.ends('failed', deploy(release('exit 1', 'hook-failed'), '--rollback=false'));
  expect(await left()).toBe('serviceaccount/both');
});

test('a Job runs again when its configuration changes, and not because it has expired', async ({
  cluster,
  files,
  rollwright,
}) => {
  const seed = job('seed', 'true', { ttlSecondsAfterFinished: 60 });
  seed.spec.template.spec.containers[0].envFrom = [{ configMapRef: { name: 'settings' } }];
  const ship = async (n: string) =>
    changesOf(await rollwright.ends('complete', deploy(files.manifest(seed, configMap('settings', { n })))));
  await ship('1');
  expect(await ship('2')).toEqual(['configured ConfigMap/settings', 'replaced Job/seed']);
  await cluster.kubectl(['delete', 'job/seed']);
  expect(await ship('2')).toEqual([]);
  expect(await ship('3')).toEqual(['configured ConfigMap/settings', 'created Job/seed']);
});

test('a Job that never ends does not excuse crashes for ever', async ({ files, rollwright }) => {
  const file = files.manifest(
    job('poll', 'trap exit TERM; sleep 3600 & wait'),
    deployment('web', { replicas: 1, container: crashing() }),
  );
  const report = await rollwright.ends('failed', deploy(file, '--progress-deadline', '15s', '--max-restarts', '0'));
  expect(causeOf(report, 'web').code).toBe('CrashLoop');
});

test('a namespace admin ships a Role with its binding, and others learn all that they lack', async ({
  cluster,
  files,
  rollwright,
  namespace,
}) => {
  const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get'] }];
  const file = files.manifest(
    { apiVersion: `${RBAC}/v1`, kind: 'Role', metadata: { name: 'reader' }, rules },
    {
      apiVersion: `${RBAC}/v1`,
      kind: 'RoleBinding',
      metadata: { name: 'readers' },
      roleRef: { apiGroup: RBAC, kind: 'Role', name: 'reader' },
    },
    idleDeployment('web'),
  );
  const user = ['--as', `${namespace}-admin`];
  const { warnings } = await rollwright.ends('unknown', deploy(file, ...user, '--dry-run'));
  for (const resource of ['roles', 'rolebindings', 'deployments', 'leases'])
    expect(warnings.join()).toContain(`resources: [${resource}]`);

  await cluster.kubectl(['create', 'rolebinding', 'admin', '--clusterrole=admin', `--user=${user[1]}`]);
  await cluster.until('the binding to hold', () =>
    cluster.kubectl(['auth', 'can-i', 'create', 'roles', ...user]).catch(() => false),
  );
  expect((await rollwright.ends('complete', deploy(file, ...user, '--dry-run'))).message).toContain(
    '1 could not be checked',
  );
  await rollwright.ends('complete', deploy(file, ...user));
});

test('--create-namespace makes one that is no part of the release, and history has the cause', async ({
  cluster,
  files,
  rollwright,
  namespace,
}) => {
  const fresh = ['-n', `${namespace}-new`];
  const ship = deploy(files.manifest(idleDeployment('web')), ...fresh, '--create-namespace');
  try {
    expect(changesOf(await rollwright.ends('complete', [...ship, '--dry-run']))).toHaveLength(2);
    await rollwright.ends('complete', [...ship, '--change-cause', 'first try']);
    expect(await rollwright.ends('complete', ship)).toMatchObject({ changes: [], dropped: [] });
    expect((await rollwright.ends('complete', ['history', 'release/web', ...fresh])).revisions).toMatchObject([
      { changeCause: 'first try' },
    ]);
  } finally {
    await cluster.kubectl(['delete', 'namespace', `${namespace}-new`, '--wait=false', '--ignore-not-found']);
  }
});
