import { describe, expect } from 'vitest';
import {
  changesOf,
  contentsOf,
  deploy,
  FAILING,
  idleDeployment,
  idleStatefulSet,
  uidsOf,
} from '../../support/deploy/deploys.js';
import { test } from '../../support/fixture.js';
import { claimTemplate, configMap, deployment, secret, service } from '../../support/objects.js';

const DNS_PORTS = [
  { name: 'tcp', port: 53, protocol: 'TCP' },
  { name: 'udp', port: 53, protocol: 'UDP' },
];
const containerPorts = DNS_PORTS.map(({ port, protocol }) => ({ containerPort: port, protocol }));

const OLD = [
  configMap('settings', { kept: '1', dropped: '1' }),
  secret('login', { kept: 'first-value', dropped: 'other-value' }),
  service('web', { type: 'NodePort', ports: [...DNS_PORTS, { name: 'dropped', port: 80 }] }),
  idleDeployment('web', {
    container: {
      env: [
        { name: 'DROPPED', value: '1' },
        { name: 'MODE', value: 'a' },
      ],
      ports: containerPorts,
    },
    pod: { serviceAccountName: 'dropped', volumes: [{ name: 'files', emptyDir: {} }] },
  }),
];
const NEW = [
  configMap('settings', { kept: '2' }),
  secret('login', { kept: 'second-value' }),
  service('web', { ports: DNS_PORTS }),
  idleDeployment('web', {
    strategy: { type: 'Recreate' },
    container: {
      env: [{ name: 'MODE', valueFrom: { configMapKeyRef: { name: 'settings', key: 'kept' } } }],
      ports: containerPorts,
      readinessProbe: { tcpSocket: { port: 8080 } },
    },
    pod: { volumes: [{ name: 'files', configMap: { name: 'settings' } }] },
  }),
];
const ALL = ['configmaps/settings', 'secrets/login', 'services/web', 'deployments/web'];

describe('a first deploy over objects made by', () => {
  for (const apply of [['apply'], ['apply', '--server-side']]) {
    test(`kubectl ${apply.join(' ')} can fail and hand them back, or drop what the files dropped`, async ({
      cluster,
      files,
      rollwright,
    }) => {
      const [older, newer] = [files.manifest(...OLD), files.manifest(...NEW)];
      await cluster.kubectl([...apply, '-f', older]);
      await cluster.patch('configmaps', 'settings', { data: { theirs: '1' } });
      await cluster.kubectl(['set', 'env', 'deployment/web', 'THEIRS=1']);
      const before = await contentsOf(cluster, ...ALL);

      const broken = files.manifest(...NEW, deployment('zz', { image: 'web:404', replicas: 1 }));
      expect((await rollwright.ends('failed', deploy(broken))).rolledBack).toBe(true);
      expect(await contentsOf(cluster, ...ALL)).toEqual(before);
      await cluster.kubectl([
        ...apply,
        '-f',
        files.manifest(
          NEW[0],
          idleDeployment('web', { image: 'web:2', container: { env: [{ name: 'MODE', value: 'b' }] } }),
        ),
      ]);
      expect((await cluster.get('configmaps', 'settings')).data).toEqual({ kept: '2', theirs: '1' });
      await cluster.kubectl([...apply, '-f', older]);

      const rehearsal = await rollwright.ends('complete', deploy(newer, '--dry-run'));
      expect(rehearsal.changes.find(({ kind }) => kind === 'Secret').diff).toMatch(/^- +dropped: /m);
      expect(changesOf(await rollwright.ends('complete', deploy(newer)))).toEqual(changesOf(rehearsal));
      const [settings, login, { spec: exposed }, { spec }] = await contentsOf(cluster, ...ALL);
      expect(settings.data).toEqual({ kept: '2', theirs: '1' });
      expect(login.data).toEqual({ kept: btoa('second-value') });
      expect(exposed).toMatchObject({ type: 'ClusterIP', clusterIP: before[2].spec.clusterIP, ports: DNS_PORTS });
      expect(spec.strategy).toEqual({ type: 'Recreate' });
      expect(spec.template.spec.serviceAccountName).toBeUndefined();
      const [{ env, ports, readinessProbe }] = spec.template.spec.containers;
      expect(env.map(({ name }) => name).sort()).toEqual(['MODE', 'THEIRS']);
      expect([ports, readinessProbe.httpGet]).toEqual([containerPorts, undefined]);
    });
  }

  test('kubectl create changes the kind of a probe, a variable, a volume and the strategy', async ({
    cluster,
    files,
    rollwright,
  }) => {
    await cluster.kubectl(['create', '-f', files.manifest(OLD[3])]);
    await rollwright.ends('complete', deploy(files.manifest(NEW[3])));
    const { volumes, containers } = (await cluster.get('deployments', 'web')).spec.template.spec;
    expect(Object.keys(volumes[0])).toEqual(['name', 'configMap']);
    expect(containers[0].readinessProbe).toHaveProperty('tcpSocket');
  });
});

describe('fields that others set', () => {
  test('a scale and a restart stay through deploy and restore, and no change writes nothing', async ({
    cluster,
    files,
    rollwright,
  }) => {
    const release = (image: string) =>
      files.manifest(configMap('settings', {}), service('web'), deployment('web', { image, replicas: undefined }));
    await cluster.kubectl(['apply', '-f', release('web:1')]);
    await cluster.kubectl(['scale', 'deployment/web', '--replicas=2']);
    await cluster.kubectl(['rollout', 'restart', 'deployment/web']);
    const before = (await cluster.get('deployments', 'web')).spec;
    await rollwright.ends('complete', deploy(release('web:1')));
    await rollwright.ends('failed', deploy(release('web:404')));
    expect((await cluster.get('deployments', 'web')).spec).toEqual(before);

    const versions = async () =>
      (await Promise.all(['configmaps', 'services', 'secrets', 'deployments'].map((kind) => cluster.list(kind))))
        .flat()
        .map(({ metadata }) => `${metadata.name} ${metadata.generation ?? metadata.resourceVersion}`);
    const [written, pods] = [await versions(), uidsOf(await cluster.pods('web'))];
    expect((await rollwright.ends('complete', deploy(release('web:1')))).changes).toEqual([]);
    expect([await versions(), uidsOf(await cluster.pods('web'))]).toEqual([written, pods]);
  });

  test("an autoscaler's count wins over the files'", async ({ cluster, files, rollwright }) => {
    await rollwright.ends('complete', deploy(files.manifest(deployment('web', { replicas: 2 }))));
    await cluster.kubectl(['autoscale', 'deployment/web', '--min=1', '--max=3']);
    const { warnings } = await rollwright.ends('complete', deploy(files.manifest(deployment('web', { replicas: 1 }))));
    expect(warnings.join()).toMatch(/autoscaler/);
    expect((await cluster.get('deployments', 'web')).spec.replicas).toBe(2);
  });

  test('a change made during the deploy outlives the restore', async ({ cluster, files, rollwright }) => {
    const release = (value: string) => [configMap('apart', { ours: value }), configMap('same', { ours: value })];
    await cluster.apply(...release('old'));
    const patch = (name: string, key: string) => `kubectl patch configmap ${name} -p '{"data":{"${key}":"theirs"}}'`;
    const meddle = `${patch('apart', 'other')}; ${patch('same', 'ours')}; ${patch('made', 'other')}; exit 1`;
    const file = files.manifest(...release('new'), configMap('made', {}));
    const { message } = await rollwright.ends('rollback-incomplete', deploy(file, '--check', meddle));
    expect(message).toMatch(/configmap\/same is left as it is/);
    const found = await contentsOf(cluster, 'configmaps/apart', 'configmaps/same', 'configmaps/made');
    expect(found.map(({ data }) => data)).toEqual([
      { ours: 'old', other: 'theirs' },
      { ours: 'theirs' },
      { other: 'theirs' },
    ]);
  });
});

test('a Service changes its type, and gets its address and ports back', async ({ cluster, files, rollwright }) => {
  const external = { type: 'ExternalName', externalName: 'db.invalid', selector: undefined };
  const specs = [{}, { type: 'NodePort' }, { type: 'LoadBalancer', externalTrafficPolicy: 'Local' }, external];
  const shifted = (by: number) => files.manifest(...specs.map((_, i) => service(`s${i}`, specs[(i + by) % 4])));
  const names = specs.map((_, i) => `services/s${i}`);
  await cluster.kubectl(['apply', '-f', shifted(0)]);
  for (const by of [1, 3]) {
    const before = await contentsOf(cluster, ...names);
    expect((await rollwright.ends('failed', deploy(shifted(by), ...FAILING))).rolledBack).toBe(true);
    expect(await contentsOf(cluster, ...names)).toEqual(before);
    await rollwright.ends('complete', deploy(shifted(by)));
  }
  const types = (await contentsOf(cluster, ...names)).map(({ spec }) => spec.type);
  expect(types).toEqual(['ExternalName', 'ClusterIP', 'NodePort', 'LoadBalancer']);
});

test('a field that cannot be changed is refused by name before anything is applied', async ({
  cluster,
  files,
  rollwright,
}) => {
  const claim = (spec = {}) => ({
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { name: 'data' },
    spec: { ...claimTemplate('').spec, ...spec },
  });
  const binding = (name: string) => ({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'RoleBinding',
    metadata: { name: 'readers' },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name },
  });
  const frozen = (mode: string) => ({ ...configMap('frozen', { mode }), immutable: true });
  const selector = { matchExpressions: [{ key: 'app', operator: 'Exists' }] };
  await cluster.apply(
    idleDeployment('web'),
    idleStatefulSet('db'),
    service('web'),
    claim(),
    frozen('a'),
    binding('a'),
    secret('login', {}),
  );
  const refusals: [object, RegExp][] = [
    [idleDeployment('web', { selector }), /spec\.selector cannot be changed/],
    [service('web', { clusterIP: 'None' }), /spec\.clusterIP cannot be changed/],
    [claim({ accessModes: ['ReadWriteMany'] }), /spec\.accessModes cannot be changed/],
    [frozen('b'), /data\.mode cannot be changed/],
    [{ ...secret('login', {}), type: 'example.com/other' }, /type cannot be changed/],
    [binding('b'), /roleRef\S* cannot be changed/],
    [idleStatefulSet('db', { serviceName: 'other' }), /spec\.serviceName cannot .* rollwright upgrade/],
    [
      idleStatefulSet('db', { volumeClaimTemplates: [claimTemplate('data')] }),
      /spec\.volumeClaimTemplates cannot .* upgrade/,
    ],
  ];
  for (const [object, expected] of refusals) {
    const { message } = await rollwright.ends('invalid', deploy(files.manifest(configMap('bystander', {}), object)));
    expect(message).toMatch(expected);
    expect(message).toMatch(/manifest-\d+\.yaml:\d+: /);
  }
  expect(await cluster.get('configmaps', 'bystander')).toBeUndefined();
});
