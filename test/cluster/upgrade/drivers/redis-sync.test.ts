import { expect } from 'vitest';
import { test } from '../../../support/fixture.js';
import { cliIn, NEW_REDIS, OLD_REDIS, redisObjects } from '../../../support/upgrade/redis.js';
import { needsImages, start } from '../../../support/upgrade/redis-upgrades.js';
import { upgradeIn } from '../../../support/upgrade/scenes.js';

const [OLD_SEARCH, NEW_SEARCH] = [`${OLD_REDIS}-search`, `${NEW_REDIS}-search`];

needsImages(OLD_REDIS, NEW_REDIS, OLD_SEARCH, NEW_SEARCH);

const fullSyncsOf = async (cli: (...words: string[]) => Promise<string>) =>
  Number((await cli('info', 'stats')).match(/^sync_full:(\d+)/m)[1]);

test('a blue with modules is never sent a snapshot that it cannot read, and is not gone back to once it is empty', async ({
  cluster,
  rollwright,
  shell,
}) => {
  const args = ['--loadmodule', '/lib/redisearch.so'];
  await cluster.settle(...redisObjects('cache', { image: OLD_SEARCH, volume: false, args }));
  const [blue, green] = [cliIn(cluster, 'cache-0'), cliIn(cluster, 'cache-1-0')];
  const dump = () => cluster.kubectl(['exec', 'cache-0', '--', 'md5sum', 'dump.rdb']);
  await blue('set', 'precious', 'data');
  await blue('save');
  const saved = await dump();
  await rollwright.ends('complete', start(NEW_SEARCH));

  await green('client', 'kill', 'type', 'replica');
  await green('set', 'meanwhile', 'written');
  expect((await rollwright.ends('complete', 'upgrade status cache')).upgrade.rollbackAvailable).toBe(true);
  await cluster.until('blue to resume', async () => (await blue('get', 'meanwhile')) === 'written');

  await green('config', 'set', 'repl-backlog-size', '16384');
  await green('acl', 'log', 'reset');
  const flood = `eval "for i = 1, 8 do redis.call('set', 'big', string.rep('x', 1e6)) end" 0`;
  await cluster.kubectl(
    ['exec', '-i', 'cache-1-0', '--', 'redis-cli'],
    `multi\nclient kill type replica\n${flood}\nexec\n`,
  );
  await cluster.until(
    'blue to come back',
    async () => (await fullSyncsOf(green)) > 0 || /rollwright-link/.test(await green('acl', 'log')),
  );
  expect((await rollwright.ends('invalid', 'upgrade rollback cache')).message).toContain('no longer follows');
  await rollwright.ends('complete', 'upgrade status cache');
  expect([await blue('get', 'precious'), await dump(), await fullSyncsOf(green)]).toEqual(['data', saved, 0]);

  await shell.run(['kubectl', 'exec', 'cache-0', '--', 'redis-cli', 'shutdown', 'nosave']);
  await cluster.until('blue to come back empty', async () => (await blue('dbsize').catch(() => '')) === '0');
  await cluster.until('the kubelet to say so', async () => {
    const [status] = (await cluster.get('pods', 'cache-0')).status.containerStatuses;
    return status.restartCount > 0 && status.ready;
  });
  const refused = await rollwright.ends('invalid', 'upgrade rollback cache --force');
  expect(refused.message).toContain('statefulset/cache has lost its data');
  expect(await green('-h', 'cache', 'append', 'precious', '!')).toBe('5');
  await rollwright.ends('complete', 'upgrade commit cache');
});

test("a copy that fails again and again ends at the progress deadline, with green's log line and few forks", async ({
  cluster,
  rollwright,
}) => {
  // A source that syncs through its disk does not wait before it forks.
  const args = ['--enable-debug-command', 'yes', '--repl-diskless-sync', 'no'];
  await cluster.settle(...redisObjects('cache', { args }));
  const blue = cliIn(cluster, 'cache-0');
  await blue('debug', 'populate', '50000', 'key', '200');
  // A limit on the size of files stands in for a volume that is too small.
  const command = ['sh', '-c', 'ulimit -f 100; exec redis-server "$@"', 'sh'];
  const patch = JSON.stringify({ spec: { template: { spec: { containers: [{ name: 'app', command }] } } } });

  const words = `${start(NEW_REDIS)} --progress-deadline 15s --timeout 75s`.split(' ');
  const report = await rollwright.ends('failed', [...words, '--patch', patch]);
  const [cause] = report.workloads[0].causes;
  expect(cause.code).toBe('ProgressDeadlineExceeded');
  expect(cause.message).toMatch(/pod\/cache-1-0 logs "Write error or short write/);
  expect((await upgradeIn(cluster)).status.failure[0].message).toBe(cause.message);
  expect(await fullSyncsOf(blue)).toBeLessThan(12);
  expect(await blue('config', 'get', 'repl-diskless-sync')).toBe('repl-diskless-sync\nno');
});

test('CONFIG RESETSTAT ends the promise of a lossless rollback on the side that follows, and only there', async ({
  cluster,
  rollwright,
}) => {
  await cluster.settle(...redisObjects('cache', { volume: false }));
  const [blue, green] = [cliIn(cluster, 'cache-0'), cliIn(cluster, 'cache-1-0')];
  await rollwright.ends('complete', `${start(NEW_REDIS)} --until prepared`);
  await blue('config', 'resetstat');
  await rollwright.ends('complete', 'upgrade switch cache');
  await green('config', 'resetstat');
  expect((await rollwright.ends('complete', 'upgrade status cache')).upgrade.rollbackAvailable).toBe(true);

  await green('hsetex', 'cart', 'fields', '1', 'item', 'book');
  await cluster.until('blue to fail at it', async () => /unexpected_error_replies:1/.test(await blue('info')));
  await blue('config', 'resetstat');
  const refused = await rollwright.ends('invalid', 'upgrade rollback cache');
  expect(refused.message).toContain('CONFIG RESETSTAT');
  expect(refused.upgrade.rollbackAvailable).toBe(false);

  // A rollback that gives up writes still brings the settings and users along.
  await green('config', 'set', 'timeout', '900');
  await green('acl', 'setuser', 'late', 'on', '>secret', '+ping');
  await rollwright.ends('complete', 'upgrade rollback cache --force');
  expect(await blue('config', 'get', 'timeout')).toBe('timeout\n900');
  expect(await blue('--user', 'late', '--pass', 'secret', 'ping')).toBe('PONG');
});
