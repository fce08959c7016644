import { expect } from 'vitest';
import { changesOf, deploy, idleDeployment } from '../../support/deploy/deploys.js';
import { test } from '../../support/fixture.js';
import { configMap, secret, service } from '../../support/objects.js';

const withEnv = (env) => {
  const web = idleDeployment('web');
  web.spec.template.spec.containers[0].env = env;
  return web;
};
const envOf = async (cluster) => (await cluster.get('deployments', 'web')).spec.template.spec.containers[0].env;

test('a placeholder that was filled in stays until the files change it', async ({ cluster, files, rollwright }) => {
  const release = (key: string, note = 'one') => files.manifest(secret('cert', { key, note }), idleDeployment('web'));
  const keyNow = async () => atob((await cluster.get('secrets', 'cert')).data.key);
  await rollwright.ends('complete', deploy(release('')));
  await cluster.kubectl(['patch', 'secret/cert', '--field-manager=issuer', '-p', '{"stringData":{"key":"issued"}}']);

  expect((await rollwright.ends('complete', deploy(release('')))).changes).toEqual([]);
  await rollwright.ends('complete', deploy(release('', 'two')));
  expect(await keyNow()).toBe('issued');
  await cluster.kubectl(['apply', '-f', files.manifest(secret('cert', { key: 'by hand' }))]);
  for (const note of ['three', 'four']) await rollwright.ends('complete', deploy(release('', note)));
  expect(await keyNow()).toBe('by hand');
  await rollwright.ends('complete', deploy(release('given', 'two')));
  expect(await keyNow()).toBe('given');
});

test('the same files put back what was changed or removed by hand', async ({ cluster, files, rollwright }) => {
  const file = files.manifest(
    configMap('a', { n: '1', m: '1' }),
    configMap('b', { n: '1' }),
    service('web'),
    idleDeployment('web'),
  );
  await rollwright.ends('complete', deploy(file));
  await cluster.kubectl(['patch', 'configmap/a', '-p', '{"data":{"n":null}}']);
  await cluster.kubectl(['patch', 'configmap/b', '-p', '{"data":{"n":"2"}}']);
  await cluster.kubectl(['patch', 'service/web', '-p', '{"spec":{"selector":{"more":"yes"}}}']);
  expect(changesOf(await rollwright.ends('complete', deploy(file)))).toEqual([
    'configured ConfigMap/a',
    'configured ConfigMap/b',
    'configured Service/web',
  ]);
});

test('what the files drop goes, though an earlier tool owns it too', async ({ cluster, files, rollwright }) => {
  const [keep, debug] = ['KEEP', 'DEBUG'].map((name) => ({ name, value: '1' }));
  const first = files.manifest(withEnv([keep, debug]), service('web', { ports: [{ name: 'http', port: 80 }] }));
  await cluster.kubectl(['apply', '--field-manager=argocd-controller', '-f', first]);
  expect((await rollwright.ends('complete', deploy(first))).warnings.join()).toContain('Argo CD has shipped');
  await cluster.kubectl(['set', 'env', 'deployment/web', 'BY_HAND=1']);

  await rollwright.ends(
    'complete',
    deploy(files.manifest(withEnv([keep]), service('web', { ports: [{ name: 'http', port: 81 }] }))),
  );
  expect((await envOf(cluster)).map(({ name }) => name)).toEqual(['KEEP', 'BY_HAND']);
  expect((await cluster.get('services', 'web')).spec.ports).toMatchObject([{ port: 81 }]);
});

test('of a variable that is named twice the last counts, and may build on the first', async ({
  cluster,
  files,
  rollwright,
}) => {
  const env = [
    { name: 'PATH', value: '/bin' },
    { name: 'PATH', value: '$(PATH):/opt:$$(PATH)' },
  ];
  const { warnings } = await rollwright.ends('complete', deploy(files.manifest(withEnv(env))));
  expect(warnings.join()).toContain('has the variable PATH twice');
  expect(await envOf(cluster)).toEqual([{ name: 'PATH', value: '/bin:/opt:$$(PATH)' }]);
});

test('a new KEDA ScaledObject keeps the live replicas', async ({ cluster, files, rollwright }) => {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const definition = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'scaledobjects.keda.sh' },
    spec: {
      group: 'keda.sh',
      scope: 'Namespaced',
      names: { kind: 'ScaledObject', plural: 'scaledobjects' },
      versions: [{ name: 'v1alpha1', served: true, storage: true, schema }],
    },
  };
  const scaler = {
    apiVersion: 'keda.sh/v1alpha1',
    kind: 'ScaledObject',
    metadata: { name: 'web' },
    spec: { scaleTargetRef: { name: 'web' } },
  };
  try {
    await rollwright.ends('complete', deploy(files.manifest(idleDeployment('web'))));
    await rollwright.ends(
      'complete',
      deploy(files.manifest(idleDeployment('web', { replicas: undefined }), definition, scaler)),
    );
    expect((await cluster.get('deployments', 'web')).spec.replicas).toBe(0);
  } finally {
    await cluster.kubectl(['delete', 'crd', definition.metadata.name, '--ignore-not-found']);
  }
});

test('a key that is filled in again during a deploy keeps its newest value', async ({
  cluster,
  files,
  proxy,
  rollwright,
}) => {
  const release = (note: string) => files.manifest(secret('cert', { key: '', note }));
  const fill = (key: string) => cluster.apply(secret('cert', { key }));
  await rollwright.ends('complete', deploy(release('one')));
  await fill('first');
  const rule = proxy.inject(
    { write: true, where: ({ path }) => /secrets\/rollwright/.test(path) },
    {
      async after() {
        rule.lift();
        await fill('second');
      },
    },
  );
  await rollwright.ends('complete', deploy(release('two')), proxy.via);
  expect((await cluster.get('secrets', 'cert')).data).toEqual({ key: btoa('second'), note: btoa('two') });
});
