import { resolve } from 'node:path';
import { describe, expect } from 'vitest';
import { clusterIn } from '../../support/cluster.js';
import { namesOf } from '../../support/deploy/releases.js';
import { test as base } from '../../support/fixture.js';
import { configMap } from '../../support/objects.js';
import {
  INSTALL_CRD,
  installOperator,
  logsIn,
  OPERATOR,
  OPERATOR_IMAGE,
  replicasIn,
  upgradesIn,
} from '../../support/upgrade/operator.js';
import { lifeOf, NEW_REDIS, OLD_REDIS, redisObjects, startWriters } from '../../support/upgrade/redis.js';
import { needsImages } from '../../support/upgrade/redis-upgrades.js';
import { KEEP_NAME, selectorOf } from '../../support/upgrade/scenes.js';

const RBAC = '/apis/rbac.authorization.k8s.io/v1';
const DEFINITION = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions/upgrades.rollwright.dev';
const LEASE = 'rollwright-upgrade.cache';

needsImages(OPERATOR_IMAGE, OLD_REDIS, NEW_REDIS);

const test = base.extend({
  upgrades: ({ cluster }, use) => use(upgradesIn(cluster)),

  async operator({ cluster, sandbox, rollwright, files, upgrades }, use) {
    const { namespace } = cluster;
    await installOperator({ cluster, rollwright, files });
    const replicas = replicasIn(cluster, sandbox);
    await use(replicas);
    const logs = await Promise.all((await replicas.pods()).map((pod) => replicas.logs(pod).catch(() => [])));
    await cluster.request('DELETE', `${RBAC}/clusterrolebindings/${OPERATOR}.${namespace}`);
    if (await upgrades.get())
      await cluster.request('PATCH', `${upgrades.path}/cache`, { metadata: { finalizers: [] } });
    expect(logs.flat().filter(({ level, msg }) => level === 'error' || /forbidden/.test(msg))).toEqual([]);
  },

  async writers({ cluster, operator }, use) {
    await Promise.all([cluster.settle(...redisObjects()), operator.ready()]);
    await use(await startWriters(cluster, { count: 2 }));
  },
});

describe.concurrent('the operator as a pod', { timeout: 300_000 }, () => {
  test('kubectl alone prepares, switches and rolls back', async ({ cluster, operator, upgrades, writers }) => {
    const life = await lifeOf(cluster, 'cache-0');
    const ready = () => cluster.kubectl(['wait', 'upgrade/cache', '--for=condition=Ready', '--timeout=120s']);
    await cluster.kubectl(['apply', '-f', resolve('examples/upgrade.yaml')]);
    await ready();
    expect(await cluster.kubectl(['get', 'upgrades', '-o', 'wide'])).toMatch(
      /^NAME +DRIVER +STATE +PHASE +SERVING +ROLLBACK +AGE +MESSAGE\ncache +redis +Prepared +Prepared +cache +true +\w+ +statefulset/,
    );

    await upgrades.wish({ state: 'Switched' });
    await ready();
    expect((await upgrades.get()).status).toMatchObject({ phase: 'Switched', serving: 'cache-1' });
    await writers.check(NEW_REDIS);
    const metrics = await operator.fetch(await operator.leader(), '/metrics');
    const labels = `namespace="${cluster.namespace}",upgrade="cache"`;
    expect(metrics).toContain(`rollwright_upgrade_phase{${labels},phase="Switched"} 1\n`);
    expect(metrics).toContain(`rollwright_upgrade_rollback_available{${labels}} 1\n`);
    expect(metrics).toContain('rollwright_write_stall_seconds_count 1\n');

    await upgrades.wish({ state: 'RolledBack' });
    await ready();
    await writers.check(OLD_REDIS);
    expect(await lifeOf(cluster, 'cache-0')).toEqual(life);
    expect(await namesOf(cluster, 'statefulsets')).toEqual(['cache']);
    await cluster.until('the Lease to go', async () => !(await operator.holder(LEASE)));
    const events = await cluster.kubectl(['events', '--for', 'upgrade/cache']);
    for (const phase of ['Provisioning', 'Prepared', 'Switched', 'RolledBack'])
      expect(events).toMatch(new RegExp(`Normal +${phase} `));
  });

  test('the commands steer it through a commit that keeps the name', async ({
    cluster,
    rollwright,
    operator,
    writers,
  }) => {
    // So that the operator must take the claims from their owner, and change a ConfigMap of the user's.
    const conf = configMap('conf', { A: 'old' });
    await cluster.apply(conf);
    await cluster.patch('statefulsets', 'cache', {
      spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } },
    });
    const patch = {
      spec: { template: { spec: { containers: [{ name: 'app', envFrom: [{ configMapRef: { name: 'conf' } }] }] } } },
    };
    const stdin = [patch, { ...conf, data: { A: 'new' } }].map((one) => JSON.stringify(one)).join('\n---\n');
    const start = `upgrade start cache --driver redis --image ${NEW_REDIS} --stable-for 1s --until prepared --patch -`;
    await rollwright.ends('complete', start, { stdin });
    await rollwright.ends('complete', 'upgrade switch cache');
    await writers.check(NEW_REDIS);
    await rollwright.ends('complete', KEEP_NAME);
    await writers.check(NEW_REDIS);
    expect(await namesOf(cluster, 'statefulsets')).toEqual(['cache']);
    expect(await namesOf(cluster, 'persistentvolumeclaims')).toEqual(['data-cache-0', 'data-cache-1-0']);
    expect((await cluster.get('configmaps', 'conf')).data).toEqual({ A: 'new' });
    expect((await operator.logs(await operator.leader())).filter(({ msg }) => msg === 'switched')).toHaveLength(2);
  });

  test('deleting an unfinished Upgrade leaves one side serving with all the data', async ({
    cluster,
    upgrades,
    writers,
  }) => {
    const selector = await selectorOf(cluster);
    for (const phase of ['Replicating', 'Prepared']) {
      await upgrades.create({ state: 'Prepared' });
      await upgrades.reach(phase);
      await upgrades.delete();
      await writers.check(OLD_REDIS);
      expect(await namesOf(cluster, 'statefulsets')).toEqual(['cache']);
      expect(await cluster.list('services')).toMatchObject([{ spec: { selector } }]);
    }
    await upgrades.create();
    await upgrades.reach('Switched');
    await upgrades.delete();
    await writers.check(NEW_REDIS);
  });

  test('no write is lost when the leader is stopped or killed', async ({ cluster, operator, upgrades, writers }) => {
    const life = await lifeOf(cluster, 'cache-0');
    const handover = async () => (await upgrades.get()).status.record.handover;
    await upgrades.create({ state: 'Prepared' });
    await upgrades.reach('Replicating');
    const crashed = await operator.leader();
    await operator.crash(crashed);
    await upgrades.reach('Prepared');

    await operator.ready();
    const stopped = await operator.leader();
    const follower = cluster.kubectl(['logs', '--follow', stopped.metadata.name]);
    await upgrades.wish({ state: 'Switched' });
    await cluster.until('the switch', handover);
    await cluster.delete('pods', stopped.metadata.name);
    const told = logsIn(await follower).map(({ msg, phase }) => phase ?? msg);
    expect(told.slice(told.indexOf('shutting down'))).toEqual(expect.arrayContaining(['Switched', 'stopped']));
    await cluster.until(
      'the other replica',
      async () => !(await operator.holder(LEASE)).includes(stopped.metadata.name),
      10,
    );
    await writers.check(NEW_REDIS);

    await operator.ready();
    const lost = await operator.leader();
    await upgrades.wish({ state: 'RolledBack' });
    await cluster.until('the switch back', handover);
    await operator.crash(lost);
    await cluster.delete('pods', lost.metadata.name);
    expect(await handover()).toMatchObject({ to: 'blue' });
    await upgrades.reach('RolledBack');
    await writers.check(OLD_REDIS);
    expect(await lifeOf(cluster, 'cache-0')).toEqual(life);
  });

  test('a leader that is killed with blue fenced, and again in the commit, finishes both', async ({
    cluster,
    operator,
    upgrades,
    writers,
  }) => {
    const policies = '/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic';
    const [path, binding] = [`${policies}ies`, `${policies}ybindings`];
    // The fence lasts some 20 ms. A policy that forbids the next step holds it for the kill.
    const metadata = { name: cluster.namespace };
    const matchConstraints = {
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': cluster.namespace } },
      resourceRules: [
        { apiGroups: ['rollwright.dev'], apiVersions: ['*'], operations: ['UPDATE'], resources: ['upgrades/status'] },
      ],
    };
    const validations = [{ expression: '!has(oldObject.status) || !has(oldObject.status.record.handover)' }];
    await cluster.request('POST', path, { metadata, spec: { matchConstraints, validations } });
    await cluster.request('POST', binding, {
      metadata,
      spec: { policyName: metadata.name, validationActions: ['Deny'] },
    });
    try {
      await upgrades.create({ state: 'Prepared' });
      await upgrades.reach('Prepared');
      const leader = await operator.leader();
      await upgrades.wish({ state: 'Switched' });
      await cluster.until('the fence', async () => (await writers.cli('set', 'probe', '1')).startsWith('READONLY'));
      await operator.crash(leader);
      expect((await upgrades.get()).status.record.handover.stage).toBe('Fencing');
    } finally {
      for (const one of [binding, path]) await cluster.request('DELETE', `${one}/${metadata.name}`);
    }
    await upgrades.reach('Switched');
    await writers.check(NEW_REDIS);

    await operator.ready();
    const leader = await operator.leader();
    await upgrades.wish({ state: 'Committed' });
    await upgrades.reach('Committing');
    await operator.crash(leader);
    await upgrades.reach('Committed');
    await writers.check(NEW_REDIS);
    expect(await namesOf(cluster, 'statefulsets')).toEqual(['cache-1']);
    expect(await namesOf(cluster, 'persistentvolumeclaims')).toEqual(['data-cache-0', 'data-cache-1-0']);
  });

  test('a webhook that is down does not keep blue fenced', async ({ cluster, upgrades, writers }) => {
    await upgrades.create({ state: 'Prepared' });
    await upgrades.reach('Prepared');
    const { namespace } = cluster;
    const path = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';
    const webhook = {
      name: 'down.example.com',
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      clientConfig: { service: { namespace, name: 'absent' } },
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
      rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['services'] }],
    };
    await cluster.request('POST', path, { metadata: { name: namespace }, webhooks: [webhook] });
    try {
      await cluster.until('the webhook', () => cluster.patch('services', 'cache', {}).then(() => false, Boolean));
      await upgrades.wish({ state: 'Switched' });
      await cluster.until('the switch to be called off', async () => (await upgrades.get()).status.record.attempts);
      await writers.check(OLD_REDIS);
    } finally {
      await cluster.request('DELETE', `${path}/${namespace}`);
    }
    await upgrades.reach('Switched');
    await writers.check(NEW_REDIS);
  });
});

test('as installed, it serves every namespace from two restricted pods, of which one leads', async ({
  api,
  shell,
  sandbox,
  signal,
  rollwright,
  upgrades,
}) => {
  const home = clusterIn('rollwright-system', api, shell, signal);
  const install = `install --apply --image ${OPERATOR_IMAGE}`;
  try {
    const { changes, warnings } = await rollwright.ends('complete', install);
    expect(changes).toContainEqual({
      action: 'created',
      kind: 'Deployment',
      namespace: home.namespace,
      name: OPERATOR,
    });
    expect(warnings).toEqual([]);
    const replicas = replicasIn(home, sandbox);
    const pods = await replicas.ready();
    expect((await home.get('namespaces', home.namespace)).metadata.labels).toMatchObject({
      'pod-security.kubernetes.io/enforce': 'restricted',
    });
    const leads = async (pod) => /^rollwright_leader (\d)$/m.exec(await replicas.fetch(pod, '/metrics'))[1];
    expect((await Promise.all(pods.map(leads))).sort()).toEqual(['0', '1']);
    await upgrades.create();
    await upgrades.reach('Refused');
    expect((await rollwright.ends('complete', install)).changes).toEqual([]);
    const account = `--as=system:serviceaccount:${home.namespace}:${OPERATOR}`;
    for (const deed of [
      'patch customresourcedefinitions',
      'list secrets',
      'create pods',
      'create pods --subresource=attach',
    ]) {
      expect((await shell.run(['kubectl', 'auth', 'can-i', account, ...deed.split(' ')])).stdout).toBe('no\n');
    }
  } finally {
    await shell.run(['kubectl', 'delete', 'deployment', OPERATOR, '-n', home.namespace, '--cascade=foreground']);
    await home.delete('namespaces', home.namespace);
    await api.request('DELETE', `${RBAC}/clusterrolebindings/${OPERATOR}.${home.namespace}`);
    await api.request('DELETE', `${RBAC}/clusterroles/${OPERATOR}`);
  }
});

test('an older CRD is replaced, and a newer one is left alone', async ({ api, rollwright }) => {
  const key = 'rollwright.dev/schema-revision';
  const installOver = async (revision: string) => {
    await api.request('PATCH', DEFINITION, { metadata: { annotations: { [key]: revision } } });
    const { changed, manifests } = await rollwright.ends('complete', INSTALL_CRD);
    const found = (await api.request('GET', DEFINITION)).metadata.annotations[key];
    return { changed, isOurs: found === manifests[0].metadata.annotations[key] };
  };
  await rollwright.ends('complete', INSTALL_CRD);
  const [newer, older] = [await installOver('1000'), await installOver('0')];
  expect(newer).toEqual({ changed: false, isOurs: false });
  expect(older).toEqual({ changed: true, isOurs: true });
});
