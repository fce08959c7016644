import { expect } from 'vitest';
import {
  annotated,
  changesOf,
  contentsOf,
  deploy,
  FAILING,
  idleDeployment,
  uidsOf,
} from '../../support/deploy/deploys.js';
import { test } from '../../support/fixture.js';
import { claimTemplate, configMap, secret, service, statefulSet } from '../../support/objects.js';

const database = (replicas: number) =>
  statefulSet('db', {
    replicas,
    podManagementPolicy: 'Parallel',
    container: { envFrom: [{ secretRef: { name: 'login' } }] },
    volumeClaimTemplates: [claimTemplate('data')],
    persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete', whenScaled: 'Delete' },
  });
const LOGIN = secret('login', { PASSWORD: 'the-password' });

/** The claims that nothing is deleting, and that no pod or missing StatefulSet will take along. */
async function safeClaims(cluster) {
  const owners = uidsOf(await cluster.list('statefulsets'));
  return (await cluster.list('persistentvolumeclaims')).filter(
    ({ metadata }) =>
      !metadata.deletionTimestamp && (metadata.ownerReferences ?? []).every(({ uid }) => owners.includes(uid)),
  );
}

test('dropped objects are reported, pruned on request, and brought back by undo', async ({
  cluster,
  files,
  rollwright,
}) => {
  const claim = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', ...claimTemplate('data') };
  const kept = annotated(configMap('kept', {}), { 'helm.sh/resource-policy': 'keep' });
  const extras = [configMap('extra', { a: 'b' }), service('extra'), idleDeployment('worker'), configMap('moved', {})];
  await rollwright.ends('complete', deploy(files.manifest(idleDeployment('web'), ...extras, claim, kept)));
  const moved = await rollwright.ends('complete', deploy(files.manifest(configMap('moved', {})), '--release', 'other'));
  expect(moved.warnings.join()).toMatch(/shares configmap\/moved with release\/web/);
  const contents = () => contentsOf(cluster, 'configmaps/extra', 'services/extra', 'deployments/worker');
  const before = await contents();

  const file = files.manifest(idleDeployment('web'));
  const { dropped, changes } = await rollwright.ends('complete', deploy(file));
  expect([dropped.map(({ name }) => name).sort(), changes]).toEqual([['data', 'extra', 'extra', 'kept', 'worker'], []]);
  expect((await rollwright.ends('failed', deploy(file, '--prune', ...FAILING))).changes).toEqual([]);
  const pruned = await rollwright.ends('complete', deploy(file, '--prune'));
  expect(changesOf(pruned)).toEqual(['deleted ConfigMap/extra', 'deleted Deployment/worker', 'deleted Service/extra']);
  expect(await cluster.get('deployments', 'worker')).toBeUndefined();

  await rollwright.ends('complete', 'undo release/web');
  expect(await contents()).toEqual(before);
});

test("neither restore nor prune takes a StatefulSet's claims or its password along", async ({
  cluster,
  files,
  rollwright,
}) => {
  const file = files.manifest(idleDeployment('app'), database(1), LOGIN);
  const expectOnlyDataLeft = async () => {
    expect(await cluster.get('statefulsets', 'db')).toBeUndefined();
    expect(await cluster.get('secrets', 'login')).toBeDefined();
    expect(await safeClaims(cluster)).toHaveLength(1);
  };
  expect((await rollwright.ends('failed', deploy(file, ...FAILING))).rolledBack).toBe(true);
  await expectOnlyDataLeft();
  await rollwright.ends('complete', deploy(file));
  await rollwright.ends('complete', deploy(files.manifest(idleDeployment('app')), '--prune'));
  await expectOnlyDataLeft();
});

test("a Secret stays for another release's volumes", async ({ cluster, files, rollwright }) => {
  await cluster.apply(database(0));
  await rollwright.ends('failed', deploy(files.manifest(LOGIN), ...FAILING));
  expect(await cluster.get('secrets', 'login')).toBeDefined();
});

test('scaling down keeps the claims, on the way back and on the way forward', async ({
  cluster,
  files,
  rollwright,
}) => {
  await cluster.settle(LOGIN, database(1));
  const policy = async () =>
    (await cluster.get('statefulsets', 'db')).spec.persistentVolumeClaimRetentionPolicy.whenScaled;
  expect((await rollwright.ends('failed', deploy(files.manifest(database(2)), ...FAILING))).rolledBack).toBe(true);
  const claims = uidsOf(await safeClaims(cluster));
  expect([claims.length, await policy()]).toEqual([2, 'Delete']);

  expect((await rollwright.ends('failed', deploy(files.manifest(database(0)), ...FAILING))).rolledBack).toBe(true);
  expect([uidsOf(await safeClaims(cluster)), await policy()]).toEqual([claims, 'Delete']);
  const { warnings } = await rollwright.ends('complete', deploy(files.manifest(database(0))));
  expect(warnings.join()).toMatch(/keeps the volume claims/);
  expect([uidsOf(await safeClaims(cluster)), await policy()]).toEqual([claims, 'Delete']);
});

test('apps that share objects stay two releases, and the last to drop an object prunes it', async ({
  cluster,
  files,
  rollwright,
}) => {
  const ship = (name: string, ...more: object[]) =>
    rollwright.ends('complete', deploy(files.manifest(idleDeployment(name), ...more), '--prune'));
  const common = configMap('common', {});
  for (const name of ['a', 'b']) expect((await ship(name, common)).release.name).toBe(name);
  expect(await cluster.list('deployments')).toHaveLength(2);
  expect((await ship('a', common)).message).toMatch(/unchanged/);
  await ship('b');
  expect(await cluster.get('configmaps', 'common')).toBeDefined();
  const { message } = await rollwright.ends('invalid', deploy(files.manifest(common), '--prune'));
  expect(message).toMatch(/would delete deployment\/a.*--release a/);
  expect(changesOf(await ship('a'))).toEqual(['deleted ConfigMap/common']);
});

test("a prune keeps what other tools' marks protect, what others use, and what it may not look into", async ({
  cluster,
  files,
  rollwright,
  proxy,
}) => {
  const extras = [
    annotated(configMap('argo', {}), { 'argocd.argoproj.io/sync-options': 'Validate=false, Prune=false' }),
    {
      ...configMap('flux', {}),
      metadata: { name: 'flux', labels: { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' } },
    },
    configMap('read', {}),
    configMap('unused', {}),
  ];
  await cluster.apply(idleDeployment('stranger', { container: { envFrom: [{ configMapRef: { name: 'read' } }] } }));
  const ship = (objects: object[], options?) =>
    rollwright.ends('complete', deploy(files.manifest(idleDeployment('web'), ...objects), '--prune'), options);
  await ship([...extras, LOGIN]);
  expect(changesOf(await ship([LOGIN]))).toEqual(['deleted ConfigMap/unused']);
  proxy.inject({ path: /statefulsets$/ }, { status: 403, message: 'User "ci" cannot list resource "statefulsets"' });
  expect((await ship([], proxy.via)).warnings.join()).toMatch(/secret\/login is kept.*cannot list/);
  expect(await cluster.get('secrets', 'login')).toBeDefined();
});
