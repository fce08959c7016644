import { expect } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { test as base } from '../../support/fixture.js';
import { userWith } from '../../support/roles.js';
import { INSTALL_CRD, logsIn, OPERATOR, upgradesIn } from '../../support/upgrade/operator.js';
import { NEW_REDIS, OLD_REDIS, redisObjects } from '../../support/upgrade/redis.js';

// The operator as a process on this machine, serving only the test's namespace.

const test = base.extend({
  async upgrades({ cluster, rollwright }, use) {
    await rollwright.ends('complete', INSTALL_CRD);
    await use(upgradesIn(cluster));
  },
});

async function startOperator(rollwright, namespace: string, options?) {
  const running = rollwright.start(`operator -n ${namespace} --listen 127.0.0.1:0 --json`, options);
  await running.printed(/"started"/);
  const logs = () => logsIn(running.output.stderr.replace(/[^\n]*$/, ''));
  const { port } = logs().find(({ msg }) => msg === 'started').listen;
  return { ...running, logs, port, fetch: (path: string) => fetch(`http://127.0.0.1:${port}${path}`) };
}

const heldLease = (name: string) => ({
  apiVersion: 'coordination.k8s.io/v1',
  kind: 'Lease',
  metadata: { name },
  spec: {
    holderIdentity: 'someone else',
    leaseDurationSeconds: 600,
    renewTime: new Date().toISOString().replace('Z', '000Z'),
  },
});

test('outside the cluster it works by port-forward, and a namespace that is deleted does not wait for it', async ({
  sandbox,
  cluster,
  rollwright,
  upgrades,
}) => {
  await sandbox.load(OLD_REDIS, NEW_REDIS);
  await cluster.settle(...redisObjects('cache', { volume: false }));
  const operator = await startOperator(rollwright, cluster.namespace);
  await upgrades.create();
  expect((await upgrades.reach('Switched')).metadata.finalizers).toEqual(['rollwright.dev/upgrade']);
  expect(operator.logs()[0]).toMatchObject({ level: 'info', reachesPods: 'by port-forward' });
  await cluster.delete('namespaces', cluster.namespace);
  await cluster.until('the Upgrade to go', async () => !(await upgrades.get()));
});

test('an operator that starts in a namespace being deleted takes its finalizer off', async ({
  cluster,
  rollwright,
  upgrades,
}) => {
  await upgrades.create({}, { finalizers: ['rollwright.dev/upgrade'] });
  await cluster.delete('namespaces', cluster.namespace);
  await cluster.until('the deletion', async () => (await upgrades.get()).metadata.deletionTimestamp);
  await startOperator(rollwright, cluster.namespace);
  await cluster.until('the Upgrade to go', async () => !(await upgrades.get()));
});

test('it waits for a Lease that a command holds, and serves the other Upgrades meanwhile', async ({
  cluster,
  rollwright,
  upgrades,
}) => {
  const names = Array.from({ length: 9 }, (_, i) => `held${i}`);
  await cluster.apply(...names.map((name) => heldLease(`rollwright-upgrade.${name}`)));
  for (const name of names) await upgrades.create({}, { name });
  await startOperator(rollwright, cluster.namespace);
  await upgrades.create();
  expect((await upgrades.reach('Refused')).status.message).toContain('statefulset/cache does not exist');
  await cluster.until('its Lease to go', async () => !(await cluster.get('leases', 'rollwright-upgrade.cache')));
  expect((await upgrades.get('held0')).status).toBeUndefined();
  await cluster.delete('leases', 'rollwright-upgrade.held0');
  await upgrades.reach('Refused', 'held0');
});

test('it stands by once another has taken the lead, and SIGTERM ends it with its Lease given up', async ({
  cluster,
  rollwright,
  upgrades,
}) => {
  const operator = await startOperator(rollwright, cluster.namespace);
  await operator.printed(/"leading"/);
  await cluster.patch('leases', OPERATOR, { spec: heldLease(OPERATOR).spec });
  await operator.printed(/"standing by"/);
  await upgrades.create();
  expect(await (await operator.fetch('/metrics')).text()).toContain('\nrollwright_leader 0\n');
  expect((await operator.fetch('/readyz')).status).toBe(200);
  expect((await upgrades.get()).status).toBeUndefined();

  await cluster.delete('leases', OPERATOR);
  await upgrades.reach('Refused');
  operator.kill('SIGTERM');
  expect((await operator.finished).report.outcome).toBe('complete');
  expect(await cluster.list('leases')).toEqual([]);
});

test('it says why it cannot start, or is not ready', async ({ cluster, files, rollwright, upgrades }) => {
  const rules = [{ apiGroups: ['rollwright.dev'], resources: ['upgrades'], verbs: ['list', 'watch'] }];
  const watcher = await userWith(cluster, files, 'watcher', rules);
  const everywhere = await rollwright.ends('unknown', 'operator --listen 127.0.0.1:0', watcher);
  expect(everywhere.message).toContain('cannot list resource "upgrades"');

  await upgrades.create();
  const operator = await startOperator(rollwright, cluster.namespace, watcher);
  await operator.printed(/cannot stand for leader.*forbidden/);
  const unready = await operator.fetch('/readyz');
  expect([unready.status, await unready.text()]).toEqual([503, "cannot read or write the leader's Lease\n"]);
  expect((await operator.fetch('/healthz')).status).toBe(200);

  const taken = `operator -n ${cluster.namespace} --listen 127.0.0.1:${operator.port}`;
  expect((await rollwright.ends('invalid', taken)).message).toContain('choose another --listen');
  expect((await rollwright.ends('invalid', 'operator --listen 8080')).message).toContain('--listen takes an address');
});

test('a patch that is out of all proportion is refused, and does not bring it down', async ({
  cluster,
  rollwright,
  upgrades,
}) => {
  await cluster.apply(...redisObjects('cache', { volume: false, image: 'pause:1' }));
  await startOperator(rollwright, cluster.namespace);
  for (const spec of [{ replicas: 2e9 }, { ordinals: { start: '(' } }, { serviceName: '(' }]) {
    await upgrades.create({ patch: { spec } });
    expect((await upgrades.reach('Refused')).status.message).toContain(`spec.${Object.keys(spec)}`);
    await upgrades.delete();
  }
});

test('install prints its manifests with no cluster, and refuses bad names', async ({ rollwright }) => {
  const nowhere = { env: { KUBECONFIG: 'missing' } };
  const { stdout } = await rollwright.run('install -n ops --image example.com/rollwright:2', nowhere);
  const printed = parseAllDocuments(stdout).map((document) => document.toJS());
  const report = await rollwright.ends('complete', 'install -n ops --image example.com/rollwright:2', nowhere);
  expect(report).toMatchObject({ changed: false, manifests: printed });
  expect(printed[1]).toEqual({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'ops' } });
  expect(printed.at(-1).spec.template.spec.containers[0].image).toBe('example.com/rollwright:2');
  await rollwright.ends('invalid', 'install -n Ops');
  await rollwright.ends('invalid', ['install', '--image', 'two words']);
});

test('install --apply changes nothing where it may not do it all', async ({ cluster, files, rollwright, upgrades }) => {
  const rules = [{ apiGroups: [''], resources: ['namespaces', 'serviceaccounts'], verbs: ['get', 'create', 'patch'] }];
  const tenant = await userWith(cluster, files, 'tenant', rules);
  const report = await rollwright.ends('unknown', `install --apply -n ${cluster.namespace}`, tenant);
  expect(report).toMatchObject({ changed: false, message: expect.stringContaining('clusterroles') });
  expect(await cluster.get('serviceaccounts', OPERATOR)).toBeUndefined();

  const { warnings } = await rollwright.ends('complete', 'install --apply --crd-only', tenant);
  expect(warnings).toEqual([expect.stringContaining('stays as it is')]);
  await upgrades.create();
});
