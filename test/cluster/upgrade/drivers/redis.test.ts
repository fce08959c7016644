import { expect } from 'vitest';
import { linkName } from '../../../../src/upgrade/names.js';
import { test } from '../../../support/fixture.js';
import {
  cliIn,
  lifeOf,
  NEW_REDIS,
  OLD_REDIS,
  redisObjects,
  startWriters,
  type Writers,
} from '../../../support/upgrade/redis.js';
import { needsImages, setupOf, start } from '../../../support/upgrade/redis-upgrades.js';

const [LAST_SHARED, VALKEY] = ['redis:7.2.11', 'valkey:9.0.3'];

needsImages(OLD_REDIS, NEW_REDIS, LAST_SHARED, VALKEY);

/** One of each thing that is more than a plain key, under names that begin with the prefix. */
const addOddities = (writers: Writers, prefix: string) =>
  writers.script(
    `function load "#!lua name=${prefix}\\nredis.register_function('${prefix}', function() return 'called' end)"`,
    `set ${prefix}:brief x pxat 4102444800000`,
    `eval "return redis.call('set', KEYS[1], 'scripted')" 1 ${prefix}:effect`,
    'select 15',
    `xadd ${prefix}:stream 1-1 field value`,
    `xgroup create ${prefix}:stream readers 0`,
    `xreadgroup group readers reader streams ${prefix}:stream >`,
  );

async function expectOddities(writers: Writers, ...prefixes: string[]) {
  const questions = prefixes.flatMap((prefix) => [
    'select 0',
    `fcall ${prefix} 0`,
    `pexpiretime ${prefix}:brief`,
    `get ${prefix}:effect`,
    'select 15',
    `xpending ${prefix}:stream readers`,
  ]);
  const answers = ['OK', 'called', '4102444800000', 'scripted', 'OK', '1', '1-1', '1-1', 'reader', '1'];
  expect((await writers.script(...questions)).split('\n')).toEqual(prefixes.flatMap(() => answers));
}

test('Redis 7.0 goes to 8, back and there again with every write, and blue never restarts', async ({
  cluster,
  rollwright,
  annotate,
}) => {
  await cluster.settle(...redisObjects());
  const [life, setup, writers] = await Promise.all([
    lifeOf(cluster, 'cache-0'),
    setupOf(cliIn(cluster, 'cache-0')),
    startWriters(cluster),
  ]);
  await addOddities(writers, 'before');
  const filled = await writers.fill(300_000);

  const { upgrade } = await rollwright.ends('complete', start(NEW_REDIS));
  expect(upgrade).toMatchObject({ phase: 'Switched', serving: 'cache-1', rollbackAvailable: true });
  await writers.check(NEW_REDIS);
  await expectOddities(writers, 'before');
  await addOddities(writers, 'after');

  await rollwright.ends('complete', 'upgrade rollback cache');
  await writers.check(OLD_REDIS);
  await expectOddities(writers, 'before', 'after');
  expect(await setupOf(cliIn(cluster, 'cache-0'))).toEqual(setup);

  await rollwright.ends('complete', start(NEW_REDIS));
  expect(await lifeOf(cluster, 'cache-0')).toEqual(life);
  await rollwright.ends('complete', 'upgrade commit cache');
  const { writes, longestStall } = await writers.check(NEW_REDIS, filled);
  await expectOddities(writers, 'before', 'after');
  expect(Number(await writers.cli('dbsize'))).toBe(300_000 + 4 + 4);
  expect(await writers.cli('acl', 'users')).toBe('default');
  await annotate(`${writes} writes, longest stall ${longestStall} ms`);
}, 300_000);

test('Redis 7.2 with no volume goes to Valkey, and a command that only Valkey knows stops the rollback until forced', async ({
  cluster,
  rollwright,
}) => {
  const args = ['--replica-read-only', 'no', '--propagation-error-behavior', 'panic'];
  await cluster.settle(...redisObjects('cache', { image: LAST_SHARED, volume: false, args }));
  const [life, writers] = await Promise.all([lifeOf(cluster, 'cache-0'), startWriters(cluster, { count: 2 })]);

  const { warnings } = await rollwright.ends('complete', start(VALKEY));
  expect(warnings.join('\n')).toContain('keeps no data on a volume');
  await writers.check(VALKEY);

  await writers.cli('hsetex', 'cart', 'ex', '3600', 'fields', '1', 'item', 'book');
  const refused = await rollwright.ends('invalid', 'upgrade rollback cache');
  expect(refused.message).toContain('1 write (Redis 7.2.11 does not know HSETEX)');
  expect(refused.upgrade.rollbackAvailable).toBe(false);
  await writers.check(VALKEY);

  await writers.cli('set', 'later', 'kept');
  await rollwright.ends('complete', 'upgrade rollback cache --force');
  await writers.writing();
  expect(await writers.script('exists cart', 'get later')).toBe('0\nkept');
  expect(await lifeOf(cluster, 'cache-0')).toEqual(life);
});

test("blue's waiting clients are ended, and a restart of green then leaves its data and dump as they were", async ({
  cluster,
  rollwright,
  shell,
}) => {
  // Blue can load a snapshot of this green, so only the forgotten login keeps it from taking an empty one.
  await cluster.settle(...redisObjects('cache', { volume: false }));
  const [blue, green] = [cliIn(cluster, 'cache-0'), cliIn(cluster, 'cache-1-0')];
  const dump = () => cluster.kubectl(['exec', 'cache-0', '--', 'md5sum', 'dump.rdb']);
  await blue('set', 'precious', 'data');
  await blue('save');
  const saved = await dump();
  const waiters = [
    ['subscribe', 'news'],
    ['blpop', 'jobs', '120'],
    ['-r', '2', '-i', '120', 'client', 'setname', 'rollwright-driver:holder:former:1'],
  ];
  for (const words of waiters) shell.start(['kubectl', 'exec', 'cache-0', '--', 'redis-cli', ...words]);
  const waiting = async () =>
    (await blue('client', 'list')).match(/cmd=(subscribe|blpop)|holder:former/g)?.sort() ?? [];
  await cluster.until('the clients to connect', async () => (await waiting()).length === waiters.length);

  await rollwright.ends('complete', `${start(OLD_REDIS)} --until prepared`);
  expect(await waiting()).toEqual(['cmd=blpop', 'cmd=subscribe']);
  await rollwright.ends('complete', 'upgrade switch cache');
  expect(await waiting()).toEqual([]);

  await shell.run(['kubectl', 'exec', 'cache-1-0', '--', 'redis-cli', 'shutdown', 'nosave']);
  await cluster.until('blue to be turned away', async () => /rollwright-link/.test(await green('acl', 'log')));
  expect([await green('dbsize'), await blue('get', 'precious'), await dump()]).toEqual(['0', 'data', saved]);

  const refused = await rollwright.ends('invalid', 'upgrade rollback cache');
  expect(refused.message).toContain('has restarted since the switch');
  await rollwright.ends('complete', 'upgrade rollback cache --force');
  expect(await blue('-h', 'cache', 'append', 'precious', '!')).toBe('5');
});

test("each side's replicas stay behind their own primary, and end on a name that lasts", async ({
  cluster,
  rollwright,
}) => {
  await cluster.settle(...redisObjects('cache', { replicas: 2, args: ['--min-replicas-to-write', '1'] }));
  const writers = await startWriters(cluster, { count: 2 });
  async function expectReplica(pod: string, upstream: string) {
    const replica = cliIn(cluster, pod);
    await writers.cli('set', 'last', upstream);
    await cluster.until(`${pod} to have the last write`, async () => (await replica('get', 'last')) === upstream);
    expect(await replica('config', 'get', 'replicaof')).toBe(`replicaof\n${upstream} 6379`);
  }
  const link = async (side: string) => (await cluster.get('services', linkName(side))).spec.clusterIP;

  await rollwright.ends('complete', start(NEW_REDIS));
  await writers.check(NEW_REDIS);
  await expectReplica('cache-1-1', await link('cache-1'));
  await expectReplica('cache-1', await link('cache'));

  await rollwright.ends('complete', 'upgrade rollback cache');
  await writers.check(OLD_REDIS);
  await expectReplica('cache-1', 'cache-0.cache-pods');

  await rollwright.ends('complete', start(NEW_REDIS));
  await rollwright.ends('complete', 'upgrade commit cache');
  await writers.check(NEW_REDIS);
  await expectReplica('cache-2-1', `cache-2-0.${(await cluster.get('statefulsets', 'cache-2')).spec.serviceName}`);
}, 300_000);

test('there is no switch to a green that blue could not follow', async ({ cluster, rollwright, shell }) => {
  await cluster.settle(...redisObjects('cache', { volume: false }));
  await rollwright.ends('complete', `${start(NEW_REDIS)} --until prepared`);
  await cluster.patch('services', linkName('cache-1'), { spec: { selector: { leads: 'nowhere' } } });
  const { clusterIP } = (await cluster.get('services', linkName('cache-1'))).spec;
  const ping = ['kubectl', 'exec', 'cache-0', '--', 'timeout', '1', 'redis-cli', '-h', clusterIP, 'ping'];
  await cluster.until('the Service to lead nowhere', async () => (await shell.run(ping)).code !== 0);
  // Blue keeps the connection of the first rehearsal for some seconds.
  await cliIn(cluster, 'cache-1-0')('client', 'kill', 'type', 'normal');

  const report = await rollwright.ends('failed', 'upgrade switch cache');
  expect(JSON.stringify(report.workloads)).toContain('pod/cache-0 cannot connect to port 6379 of statefulset/cache-1');
  expect(await cliIn(cluster, 'cache-0', '-h', 'cache')('incr', 'counter')).toBe('1');
  expect(await cliIn(cluster, 'cache-0')('keys', '*')).toBe('counter');
});
