import { expect } from 'vitest';
import { changesOf, deploy, FAILING, idleDeployment, uidsOf } from '../../support/deploy/deploys.js';
import { test } from '../../support/fixture.js';
import { claimTemplate, configMap, service, statefulSet } from '../../support/objects.js';

const settings = (n: string, immutable = true) => ({ ...configMap('settings', { n }), immutable });
const undo = ['undo', 'release/web', '--stable-for', '0s'];

test('--force-replace is needed for an immutable field, and is taken back', async ({ cluster, files, rollwright }) => {
  const release = (...args) => files.manifest(settings(...args), idleDeployment('web'));
  const now = async () => (await cluster.get('configmaps', 'settings')).data.n;
  await rollwright.ends('complete', deploy(release('0', false)));
  expect((await rollwright.ends('failed', deploy(release('1'), ...FAILING))).rolledBack).toBe(true);
  expect(await now()).toBe('0');

  await rollwright.ends('complete', deploy(release('1')));
  expect((await rollwright.ends('invalid', deploy(release('2')))).message).toContain('--force-replace');
  await rollwright.ends('failed', deploy(release('2'), '--force-replace', ...FAILING));
  expect(await now()).toBe('1');
  expect(changesOf(await rollwright.ends('complete', deploy(release('2'), '--force-replace')))).toEqual([
    'replaced ConfigMap/settings',
  ]);
  await rollwright.ends('complete', undo);
  expect(await now()).toBe('1');
  await rollwright.ends('complete', [...undo, '--to-revision', '5']);
  expect(await now()).toBe('2');
});

test('a replaced StatefulSet keeps its pods, and its claims grow for good', async ({
  cluster,
  files,
  rollwright,
  namespace,
}) => {
  const storageClass = {
    apiVersion: 'storage.k8s.io/v1',
    kind: 'StorageClass',
    metadata: { name: namespace },
    provisioner: JSON.parse(await cluster.kubectl(['get', 'storageclasses', '-o', 'json'])).items[0].provisioner,
    allowVolumeExpansion: true,
  };
  const release = (storage: string) => {
    const { metadata, spec } = claimTemplate('data');
    const template = { metadata, spec: { ...spec, storageClassName: namespace, resources: { requests: { storage } } } };
    return files.manifest(statefulSet('web', { replicas: 1, volumeClaimTemplates: [template] }));
  };
  await cluster.apply(storageClass);
  try {
    await rollwright.ends('complete', deploy(release('1Mi')));
    const pods = uidsOf(await cluster.list('pods'));
    const rehearsal = await rollwright.ends('complete', deploy(release('2Mi'), '--force-replace', '--dry-run'));
    expect(rehearsal.warnings.join()).toContain('data-web-0 grows to 2Mi, which no restore can take back');

    const failed = await rollwright.ends('failed', deploy(release('2Mi'), '--force-replace', ...FAILING));
    expect(failed.message).toMatch(/is rolled back, except that .*data-web-0 keeps its size of 2Mi/);
    expect(
      (await cluster.get('statefulsets', 'web')).spec.volumeClaimTemplates[0].spec.resources.requests.storage,
    ).toBe('1Mi');
    await rollwright.ends('complete', deploy(release('2Mi'), '--force-replace'));
    expect(uidsOf(await cluster.list('pods'))).toEqual(pods);
  } finally {
    await cluster.kubectl(['delete', 'storageclass', namespace]);
  }
});

test('a claim is never replaced, and its null class is left to the server', async ({ files, rollwright }) => {
  const claim = (accessModes: string[]) => {
    const { metadata, spec } = claimTemplate('data');
    const object = {
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata,
      spec: { ...spec, accessModes, storageClassName: null },
    };
    return files.manifest(object, idleDeployment('web'));
  };
  await rollwright.ends('complete', deploy(claim(['ReadWriteOnce'])));
  expect((await rollwright.ends('complete', deploy(claim(['ReadWriteOnce'])))).changes).toEqual([]);
  expect((await rollwright.ends('invalid', deploy(claim(['ReadWriteMany']), '--force-replace'))).message).not.toContain(
    '--force-replace',
  );
});

test('a renamed Service gets its node port, and gives it back', async ({ cluster, files, rollwright }) => {
  await rollwright.ends(
    'complete',
    deploy(files.manifest(service('old', { type: 'NodePort' }), idleDeployment('web'))),
  );
  const { ports } = (await cluster.get('services', 'old')).spec;
  const renamed = files.manifest(service('new', { type: 'NodePort', ports }), idleDeployment('web'));
  const holders = async () => (await cluster.list('services')).map(({ metadata, spec }) => [metadata.name, spec.ports]);
  const mistaken = files.manifest(
    service('new', { type: 'NodePort', ports, sessionAffinity: 'Typo' }),
    idleDeployment('web'),
  );
  await rollwright.ends('invalid', deploy(mistaken, '--prune'));
  await rollwright.ends('failed', deploy(renamed, '--prune', ...FAILING));
  expect(await holders()).toEqual([['old', ports]]);
  await rollwright.ends('complete', deploy(renamed, '--prune'));
  expect(await holders()).toEqual([['new', ports]]);
});

test('a CRD that goes back keeps its stored version, and a field that others use', async ({
  cluster,
  files,
  rollwright,
  namespace,
}) => {
  const group = `${namespace}.example.com`;
  const version = (name: string, storage: boolean, ...fields: string[]) => {
    const spec = { type: 'object', properties: Object.fromEntries(fields.map((field) => [field, { type: 'string' }])) };
    return { name, served: true, storage, schema: { openAPIV3Schema: { type: 'object', properties: { spec } } } };
  };
  const release = (...versions) =>
    files.manifest(idleDeployment('web'), {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: `things.${group}` },
      spec: { group, scope: 'Namespaced', names: { kind: 'Thing', plural: 'things' }, versions },
    });
  const theirs = files.manifest({
    apiVersion: `${group}/v1`,
    kind: 'Thing',
    metadata: { name: 'theirs' },
    spec: { b: 'precious' },
  });
  try {
    await rollwright.ends('complete', deploy(release(version('v1', true, 'a'))));
    const failed = await rollwright.ends('failed', deploy(release(version('v1', true, 'a', 'b')), ...FAILING));
    expect(failed.message).toMatch(/is rolled back$/);

    await rollwright.ends('complete', deploy(release(version('v1', true, 'a', 'b'))));
    await cluster.until('the new field to be served', () =>
      cluster.kubectl(['create', '-f', theirs]).catch(() => false),
    );
    expect((await rollwright.ends('failed', undo)).message).toContain('thing/theirs would lose spec.b');
    expect(await cluster.kubectl(['get', '-f', theirs, '-o', 'jsonpath={.spec.b}'])).toBe('precious');

    const moved = release(version('v1', false, 'a', 'b'), version('v2', true, 'a', 'b'));
    const { message, warnings } = await rollwright.ends('failed', deploy(moved, ...FAILING));
    expect(warnings.join()).toContain('stores its objects as v2');
    expect(message).toContain('keeps version v2');
  } finally {
    await cluster.kubectl(['delete', 'crd', `things.${group}`, '--ignore-not-found']);
  }
});
