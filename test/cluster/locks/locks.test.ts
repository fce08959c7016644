import { expect } from 'vitest';
import { namesOf } from '../../support/deploy/releases.js';
import { test } from '../../support/fixture.js';
import { configMap, deployment, service } from '../../support/objects.js';
import { documentedRules, userWith } from '../../support/roles.js';
import { INSTALL_CRD, upgradesIn } from '../../support/upgrade/operator.js';
import { cliIn, NEW_REDIS, OLD_REDIS, redisObjects } from '../../support/upgrade/redis.js';
import { needsImages } from '../../support/upgrade/redis-upgrades.js';
import { KEEP_NAME, refusalOf, START, selectorOf, upgradeIn, userObjects } from '../../support/upgrade/scenes.js';

needsImages(OLD_REDIS, NEW_REDIS);

const PREPARE = `${START} --until prepared`;
const MARK = 'rollwright.dev/locked-by-upgrade';
const ROLLBACK = 'upgrade rollback cache';
const APPLY_SERVICE = {
  path: /services\/cache$/,
  write: true,
  where: ({ headers }) => headers['content-type'].includes('apply'),
};

const labelled = (object, version: string) => ({ ...object, metadata: { ...object.metadata, labels: { version } } });
const withoutUpgrades = (role: string) =>
  documentedRules(role).filter(({ resources }) => !resources.includes('upgrades'));

/** Starts the command, and resolves once one of its requests is held back. `resume` resolves to its report. */
async function holdAt({ cluster, rollwright, proxy }, match, words: string, when: 'before' | 'after' = 'before') {
  let isHeld = false;
  let letThrough = () => {};
  const hold = () =>
    new Promise<void>((resolve) => {
      isHeld = true;
      letThrough = resolve;
    });
  proxy.inject(match, { [when]: hold }, 1);
  const running = rollwright.start(`${words} --json`, proxy.via);
  await cluster.until(`"${words}" to be held`, () => isHeld);
  return {
    ...running,
    async resume() {
      letThrough();
      return (await running.finished).report;
    },
  };
}

test('a deploy of only the Service and an upgrade refuse each other, also when they start at once or one is killed', async ({
  cluster,
  rollwright,
  files,
  proxy,
}) => {
  const parts = { cluster, rollwright, proxy };
  const [main, set] = redisObjects('cache', { volume: false });
  await cluster.settle(main, set);
  const deploy = (version: string) => `deploy --release front -f ${files.manifest(labelled(main, version))}`;

  // The Service does not name a release yet. The upgrade has passed its preflight when the deploy begins.
  const overtaken = await holdAt(parts, { method: 'POST', path: /upgrades$/ }, PREPARE);
  const first = await holdAt(parts, APPLY_SERVICE, deploy('1'));
  const locked = /service\/cache is locked for release\/front by a deploy/;
  expect(await overtaken.resume()).toMatchObject({ outcome: 'invalid', message: expect.stringMatching(locked) });
  expect(await refusalOf(parts, PREPARE)).toMatch(locked);
  expect((await first.resume()).outcome).toBe('complete');

  // A whole deploy comes between the preflight and the upgrade's lock, which would put the old selector back.
  const stale = await holdAt(parts, { method: 'POST', path: /services$/, write: true }, PREPARE);
  const narrowed = { ...main, spec: { ...main.spec, selector: { app: 'cache', 'apps.kubernetes.io/pod-index': '0' } } };
  await rollwright.ends('complete', `deploy --release front -f ${files.manifest(narrowed)}`);
  expect((await stale.resume()).message).toContain('changed during the preflight');
  expect([await namesOf(cluster, 'services'), await selectorOf(cluster)]).toEqual([['cache'], narrowed.spec.selector]);

  const killed = await holdAt(parts, APPLY_SERVICE, deploy('2'), 'after');
  killed.kill('SIGKILL');
  await killed.resume();
  expect(await refusalOf(parts, PREPARE)).toMatch(locked);
  await cluster.delete('leases', 'rollwright.front');
  expect(await refusalOf(parts, PREPARE)).toContain('release/front changed service/cache and did not finish');
  const undo = await holdAt(parts, { method: 'PATCH', path: /services\/cache$/ }, 'undo release/front');
  expect(await refusalOf(parts, PREPARE)).toContain('by an undo');
  expect((await undo.resume()).outcome).toBe('complete');

  // The deploy has looked for an upgrade, and has yet to take its Lease.
  const late = await holdAt(parts, { method: 'POST', path: /leases$/ }, deploy('3'));
  await rollwright.ends('complete', PREPARE);
  const prepared = await userObjects(cluster);
  expect(await late.resume()).toMatchObject({ outcome: 'invalid', message: expect.stringContaining('open upgrade') });
  expect(await userObjects(cluster)).toEqual(prepared);
}, 300_000);

test("the operator refuses an Upgrade during the hold of another namespace's release", async ({
  cluster,
  rollwright,
  files,
}) => {
  const [main, set] = redisObjects('cache', { volume: false });
  const home = `${cluster.namespace}-home`;
  const deploy = (image: string) => {
    const web = deployment('web', { image, metadata: { namespace: home } });
    return `deploy --stable-for 0s -f ${files.manifest(web, labelled(main, image.slice(-1)))}`;
  };
  await Promise.all([cluster.settle(main, set), rollwright.ends('complete', INSTALL_CRD)]);
  await cluster.kubectl(['create', 'namespace', home]);
  try {
    await rollwright.ends('complete', deploy('web:1'));
    const holding = rollwright.start(`${deploy('web:2')} --steps 1 --hold 170s --json`);
    await cluster.until('the canary', async () =>
      (await cluster.kubectl(['get', 'deployments', '-n', home])).includes('canary'),
    );
    rollwright.start(`operator -n ${cluster.namespace} --listen 127.0.0.1:0`);
    const upgrades = upgradesIn(cluster);
    await upgrades.create({ state: 'Prepared' });
    expect((await upgrades.reach('Refused')).status.message).toContain('service/cache is locked for release/web');
    await upgrades.delete();

    holding.kill('SIGINT');
    expect((await holding.finished).report.rolledBack).toBe(true);
    await upgrades.create({ state: 'Prepared' });
    await upgrades.reach('Prepared');
    await upgrades.delete();
    expect((await cluster.get('services', 'cache')).metadata.annotations).not.toHaveProperty([MARK]);
  } finally {
    await cluster.delete('namespaces', home);
  }
}, 300_000);

test('a user who may not list Upgrades is kept off an open one, with or without its marks, and only so long', async ({
  cluster,
  rollwright,
  files,
}) => {
  const [main, set] = redisObjects('cache', { volume: false });
  const [deployer, restarter] = await Promise.all(
    ['deploy', 'restart'].map((role) => userWith(cluster, files, role, withoutUpgrades(role))),
  );
  const deploy = (...objects) => `deploy --release shop --stable-for 0s -f ${files.manifest(...objects)}`;
  await rollwright.ends('complete', deploy(main, set), deployer);
  const before = await userObjects(cluster);
  const expectRefused = async (user, ...commands: string[]) => {
    for (const words of commands)
      expect((await rollwright.ends('invalid', words, user)).message).toContain('open upgrade');
  };

  await rollwright.ends('complete', START);
  const switched = await userObjects(cluster);
  const writes = [deploy(main), deploy(set), 'undo release/shop', 'restart statefulset/cache-1'];
  const pruning = `${deploy(configMap('other', {}))} --prune`;
  await expectRefused(deployer, ...writes, pruning, deploy(service('second', main.spec)));
  await expectRefused(undefined, pruning, `${pruning} --dry-run`);
  await expectRefused(restarter, 'restart statefulset/cache', 'restart statefulset/cache-1');
  expect(await userObjects(cluster)).toEqual(switched);
  await rollwright.ends('complete', `deploy --release other -f ${files.manifest(service('other'))}`, deployer);
  await cluster.delete('services', 'other');

  // So an Upgrade of version 0.1.0 stands.
  await cluster.kubectl(['annotate', 'statefulsets,services', '--all', `${MARK}-`, 'rollwright.dev/locked-services-']);
  await expectRefused(deployer, ...writes);
  await rollwright.ends('complete', 'upgrade status cache');
  await expectRefused(restarter, 'restart statefulset/cache');

  await rollwright.ends('complete', ROLLBACK);
  expect(await userObjects(cluster)).toEqual(before);

  await rollwright.ends('complete', PREPARE);
  await cluster.kubectl(['delete', 'upgrade/cache', 'statefulset/cache-1']);
  await cluster.until(
    'the links to go',
    async () => !(await namesOf(cluster, 'services')).includes('cache-rollwright'),
    90,
  );
  await rollwright.ends('complete', deploy(main, set), deployer);
  const { message } = await rollwright.ends('invalid', 'restart statefulset/cache', restarter);
  await cluster.kubectl(message.split('run: kubectl ')[1].split(' '));
  await rollwright.ends('complete', 'restart statefulset/cache', restarter);
}, 300_000);

test("blue's pod template cannot change while Services are pinned to its revision", async ({
  cluster,
  rollwright,
  files,
  shell,
  proxy,
}) => {
  const objects = redisObjects('cache', { replicas: 2, volume: false });
  await cluster.settle(...objects);
  await cluster.until('the replica to follow', async () =>
    (await cliIn(cluster, 'cache-1')('info', 'replication')).includes('master_link_status:up'),
  );
  const before = await userObjects(cluster);

  // For this command the cluster has no such policy, and lets no one create it.
  proxy.inject({ method: 'PATCH', path: /statefulsets/, write: false }, { status: 200 });
  proxy.inject({ path: /admissionregistration/ }, { status: 403 });
  const { message } = await rollwright.ends('invalid', PREPARE, proxy.via);
  expect(message).toContain('rollwright install --crd-only --apply');
  expect([await userObjects(cluster), await upgradeIn(cluster)]).toEqual([before, undefined]);

  await rollwright.ends('complete', PREPARE);
  expect(await selectorOf(cluster, 'cache-pods')).toHaveProperty(['controller-revision-hash']);
  const changed = files.manifest(redisObjects('cache', { replicas: 2, volume: false, args: ['--hz', '20'] }).at(-1));
  const restart = ['rollout', 'restart', 'statefulset/cache'];
  for (const words of [restart, ['apply', '-f', changed], ['replace', '-f', changed]])
    expect((await shell.run(['kubectl', ...words])).stderr).toContain('would leave them without pods');
  await cluster.kubectl(['apply', '-f', files.manifest(objects.at(-1))]);

  await rollwright.ends('complete', ROLLBACK);
  expect(await userObjects(cluster)).toEqual(before);

  await rollwright.ends('complete', START);
  await rollwright.ends('complete', KEEP_NAME);
  const { labels, annotations } = (await cluster.get('statefulsets', 'cache')).metadata;
  expect([labels, annotations[MARK]]).toEqual([{ app: 'cache' }, undefined]);
  await cluster.kubectl(restart);
}, 400_000);
