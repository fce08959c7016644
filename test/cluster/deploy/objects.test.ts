import { existsSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect } from 'vitest';
import { changesOf, deploy, FAILING, idleDeployment, idleStatefulSet } from '../../support/deploy/deploys.js';
import { toYaml } from '../../support/files.js';
import { test } from '../../support/fixture.js';
import { claimTemplate, configMap, daemonSet, deployment, job, secret, service } from '../../support/objects.js';

const inNamespace = (namespace: string, object) => ({ ...object, metadata: { ...object.metadata, namespace } });

test('a fault in the files is invalid at its line, and nothing is applied', async ({
  cluster,
  files,
  rollwright,
  namespace,
}) => {
  await cluster.apply(idleDeployment('old'));
  const web = (container: object) => idleDeployment('web', { container });
  const faults: [object, string, RegExp][] = [
    [web({ imagePullPolice: 'Never' }), 'imagePullPolice', /imagePullPolice: there is no such field/],
    [idleDeployment('old', { replicas: 'two' }), 'replicas: two', /spec\.replicas: expected numeric/],
    [web({ env: [{ name: 'PORT', value: 8123 }] }), '8123', /value: expected string, got 8123/],
    [web({ resources: { limits: { memory: '1GB' } } }), '1GB', /memory.*quantit/],
    [web({ ports: [{ containerPort: 80.5 }] }), '80.5', /containerPort must be a whole number/],
    [web({ ports: [{ containerPort: 70000 }] }), '70000', /containerPort/],
    [{ ...configMap('a', {}), kind: 'ConfigMop' }, 'ConfigMop', /no kind ConfigMop/],
    [configMap('bystander', { again: '' }), 'apiVersion', /given twice, first at .*:1/],
    [inNamespace('elsewhere', configMap('a', {})), 'elsewhere', /but -n says/],
  ];
  for (const [object, text, expected] of faults) {
    const yaml = toYaml([configMap('bystander', {}), object]);
    const file = files.write('fault.yaml', yaml);
    const { message } = await rollwright.ends('invalid', deploy(file, '-n', namespace, '--grace', '2s'));
    expect(message).toMatch(expected);
    expect(message).toContain(`fault.yaml:${yaml.split('\n').findLastIndex((line) => line.includes(text)) + 1}: `);
  }
  expect(await cluster.get('configmaps', 'bystander')).toBeUndefined();
  expect(await cluster.list('secrets')).toEqual([]);
});

test('a namespace that is missing is invalid, also where an object bears its name', async ({
  files,
  rollwright,
  namespace,
}) => {
  const name = `${namespace}-absent`;
  const file = files.manifest(service(name), idleDeployment(name));
  for (const flags of [['--dry-run'], []]) {
    expect((await rollwright.ends('invalid', deploy(file, '-n', name, ...flags))).message).toContain(name);
  }
});

test('stdin, folders, kustomizations and saved objects all deploy', async ({ cluster, files, rollwright }) => {
  await rollwright.ends('complete', deploy('-'), { stdin: toYaml([service('web'), idleDeployment('web')]) });
  await cluster.kubectl(['rollout', 'restart', 'deployment/web']);
  files.write('saved/all.yaml', await cluster.kubectl(['get', 'service,deployment', '--output=yaml']));
  files.write('saved/notes.txt', 'not a manifest');
  const saved = await rollwright.ends('complete', deploy(join(files.dir, 'saved')));
  expect([saved.release.name, saved.changes]).toEqual(['web', []]);

  files.write('built/kustomization.yaml', 'configMapGenerator:\n- {name: made, literals: [a=b]}\n');
  const built = await rollwright.ends('complete', ['deploy', '-k', join(files.dir, 'built')]);
  expect(changesOf(built).join()).toMatch(/^created ConfigMap\/made-\w+$/);
});

test('a Namespace and a CRD arrive with their first users, and outlast a restore', async ({
  cluster,
  files,
  rollwright,
  namespace,
}) => {
  const [home, group] = [`${namespace}-home`, `${namespace}.example.com`];
  const schema = { openAPIV3Schema: { type: 'object', properties: { secretName: { type: 'string' } } } };
  const definition = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `certificates.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind: 'Certificate', plural: 'certificates' },
      versions: [{ name: 'v1', served: true, storage: true, schema }],
    },
  };
  const certificate = { apiVersion: `${group}/v1`, kind: 'Certificate', metadata: { name: 'site' }, secretName: 'tls' };
  const web = deployment('web', { replicas: 1, container: { envFrom: [{ secretRef: { name: 'tls' } }] } });
  const file = files.manifest(inNamespace(home, certificate), inNamespace(home, web), definition, {
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name: home },
  });
  const definitionPath = `/apis/${definition.apiVersion}/customresourcedefinitions/${definition.metadata.name}`;
  try {
    expect((await rollwright.ends('complete', deploy(file, '--dry-run'))).changes).toHaveLength(4);
    expect(await cluster.get('namespaces', home)).toBeUndefined();

    // The Secret that the certificate stands for is waited for past --grace.
    const running = rollwright.start(deploy(file, '--grace', '3s', '--json'));
    await running.printed(/ConfigMissing|"tls"/);
    await new Promise((resolve) => setTimeout(resolve, 5000));
    await cluster.apply(inNamespace(home, secret('tls', {})));
    expect((await running.finished).report).toMatchObject({ outcome: 'complete', release: { namespace: home } });

    const undone = await rollwright.ends('complete', ['undo', 'release/web', '-n', home]);
    expect(changesOf(undone)).toEqual(['deleted Certificate/site', 'deleted Deployment/web']);
    expect((await cluster.get('namespaces', home)).status.phase).toBe('Active');
    expect((await cluster.request('GET', definitionPath)).metadata.deletionTimestamp).toBeUndefined();
  } finally {
    await cluster.delete('namespaces', home);
    await cluster.request('DELETE', definitionPath);
  }
});

test('a dry run shows the changes and writes nothing', async ({ cluster, files, rollwright }) => {
  await rollwright.ends('complete', deploy(files.manifest(idleDeployment('web'), configMap('dropped', { a: 'b' }))));
  const state = () => cluster.kubectl(['get', 'configmaps,secrets,services,leases', '--output=json']);
  const before = await state();
  const file = files.manifest(idleDeployment('web', { image: 'web:2' }), service('web', { type: 'NodePort' }));
  const { stdout, code } = await rollwright.run(deploy(file, '--dry-run', '--prune'));
  expect(code).toBe(0);
  expect(stdout).toMatch(/^ *-.* image: web:1\n *\+.* image: web:2$/m);
  expect(stdout).toMatch(/^ *- +a: b$/m);
  expect(stdout).toMatch(/^ *\+ +type: NodePort$/m);
  expect(stdout).not.toMatch(/managedFields|resourceVersion|clusterIP|nodePort/);
  expect(await state()).toBe(before);
  expect((await cluster.get('deployments', 'web')).spec.template.spec.containers[0].image).toBe('web:1');
});

test('objects of many kinds that kubectl made are adopted unchanged, and restored', async ({
  cluster,
  files,
  rollwright,
}) => {
  const named = (apiVersion: string, kind: string, fields: object) => ({
    apiVersion,
    kind,
    metadata: { name: 'web' },
    ...fields,
  });
  const selector = { matchLabels: { app: 'web' } };
  const objects = [
    // Charts leave fields empty like this.
    idleDeployment('web', {
      metadata: { annotations: null },
      container: { env: null, resources: {} },
      pod: { nodeSelector: null },
    }),
    idleStatefulSet('db', { volumeClaimTemplates: [claimTemplate('data')] }),
    daemonSet('agent', { pod: { nodeSelector: { absent: 'label' } } }),
    service('db', { clusterIP: 'None' }),
    service('web', { type: 'NodePort' }),
    named('v1', 'ServiceAccount', {}),
    named('v1', 'PersistentVolumeClaim', { spec: claimTemplate('').spec }),
    named('v1', 'Pod', { spec: { containers: [{ name: 'app', image: 'pause:1' }] } }),
    named('batch/v1', 'CronJob', { spec: { schedule: '@yearly', jobTemplate: { spec: job('web', 'true').spec } } }),
    named('policy/v1', 'PodDisruptionBudget', { spec: { selector, maxUnavailable: 1 } }),
    named('networking.k8s.io/v1', 'NetworkPolicy', {
      spec: { podSelector: selector, ingress: [{ ports: [{ port: 80 }] }] },
    }),
    named('autoscaling/v2', 'HorizontalPodAutoscaler', {
      spec: { maxReplicas: 2, scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' } },
    }),
  ];
  const file = files.manifest(...objects);
  await cluster.kubectl(['apply', '-f', file]);
  const specs = async () =>
    JSON.parse(await cluster.kubectl(['get', '-f', file, '--output=json'])).items.map(({ spec }) => ({
      ...spec,
      nodeName: undefined,
      volumeName: undefined,
    }));
  const before = await specs();
  const labelled = objects.map((object) => ({ ...object, metadata: { ...object.metadata, labels: { tier: 'new' } } }));
  expect((await rollwright.ends('failed', deploy(files.manifest(...labelled), ...FAILING))).rolledBack).toBe(true);
  expect(await cluster.kubectl(['get', '-f', file, '--show-labels'])).not.toContain('tier=new');
  expect(changesOf(await rollwright.ends('complete', deploy(file)))).toEqual([]);
  expect(await specs()).toEqual(before);
});

test('every string arrives as it was written', async ({ cluster, files, rollwright }) => {
  const awkward = fc.constantFrom(
    ...'\u0085\u2028\u2029\u007f\u0080\u0099\u00a0\ufeff\ufffe\uffff\0\x1b\t\r\n "\\/#:😀',
  );
  const texts = fc.sample(
    fc.string({ unit: fc.oneof(awkward, fc.string({ unit: 'binary', minLength: 1, maxLength: 1 })) }),
    { seed: 1, numRuns: 500 },
  );
  const data = Object.fromEntries(texts.map((text, i) => [`key-${i}`, text]));
  const file = files.write('text.json', JSON.stringify(configMap('text', data)));
  await rollwright.ends('complete', deploy(file));
  expect((await cluster.get('configmaps', 'text')).data).toEqual(data);
  expect((await rollwright.ends('complete', deploy(file))).changed).toBe(false);
});

test('a resource goes back though its definition stops serving its version, and only what reads back is restored', async ({
  cluster,
  files,
  rollwright,
  namespace,
  proxy,
}) => {
  const group = `${namespace}.example.com`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const release = (value: string, ...versions: string[]) =>
    files.manifest(
      {
        apiVersion: 'apiextensions.k8s.io/v1',
        kind: 'CustomResourceDefinition',
        metadata: { name: `things.${group}` },
        spec: {
          group,
          scope: 'Namespaced',
          names: { kind: 'Thing', plural: 'things' },
          versions: versions.map((name) => ({ name, served: true, storage: name === 'v1', schema })),
        },
      },
      { apiVersion: `${group}/${versions.at(-1)}`, kind: 'Thing', metadata: { name: 'one' }, spec: { value } },
    );
  const value = async () =>
    (await cluster.request('GET', `/apis/${group}/v1/namespaces/${namespace}/things/one`)).spec.value;
  try {
    await rollwright.ends('complete', deploy(release('old', 'v1')));
    await rollwright.ends('failed', deploy(release('new', 'v1', 'v2'), ...FAILING));
    expect(await value()).toBe('old');

    const isRestore = ({ headers }) => /json-patch/.test(headers['content-type']);
    const check = files.write('check', '');
    const rule = proxy.inject(
      {
        path: /things\/one/,
        where: (request) => (isRestore(request) || request.method === 'GET') && !existsSync(check),
      },
      { status: 404 },
    );
    const report = await rollwright.ends(
      'rollback-incomplete',
      deploy(release('new', 'v1'), '--check', `rm ${check}; exit 1`),
      proxy.via,
    );
    expect(rule.hits).toBeGreaterThan(0);
    expect(changesOf(report)).toEqual(['configured Thing/one']);
  } finally {
    await cluster.kubectl(['delete', 'crd', `things.${group}`, '--wait=false']);
  }
});
