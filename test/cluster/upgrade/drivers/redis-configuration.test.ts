import { expect } from 'vitest';
import { test } from '../../../support/fixture.js';
import { secret } from '../../../support/objects.js';
import { cliIn, NEW_REDIS, OLD_REDIS, redisObjects } from '../../../support/upgrade/redis.js';
import { needsImages, start } from '../../../support/upgrade/redis-upgrades.js';
import { KEEP_NAME } from '../../../support/upgrade/scenes.js';

const [LAST_SHARED, VALKEY] = ['redis:7.2.11', 'valkey:9.1.0'];

needsImages(OLD_REDIS, NEW_REDIS, LAST_SHARED, VALKEY);

type Cli = ReturnType<typeof cliIn>;

const settingsOf = async (cli: Cli) => JSON.parse(await cli('-3', '--json', 'config', 'get', '*'));
const configSet = async (cli: Cli, settings: Record<string, string>) =>
  expect(await cli('config', 'set', ...Object.entries(settings).flat())).toBe('OK');
const userList = async (cli: Cli) => (await cli('acl', 'users')).split('\n').sort();

test("what was set at run time reaches green and its successor, except where green's files differ", async ({
  cluster,
  rollwright,
}) => {
  const shared = [
    '--maxmemory 100mb',
    '--user gone on >gone +ping',
    '--user app on >first ~* +@all -@dangerous',
    '--user same on >same ~* +@read +@write -@dangerous',
  ];
  const objectsWith = (own: string) =>
    redisObjects('cache', { replicas: 2, volume: false, args: [...shared, own].join(' ').split(' ') });
  const objects = objectsWith('--timeout 100 --user retired on >retired +ping');
  await cluster.settle(secret('login', { password: 'rotated' }), ...objects);
  const at = (pod: string) => cliIn(cluster, pod, '--no-auth-warning', '--pass', 'rotated');
  await configSet(cliIn(cluster, 'cache-1'), {
    masterauth: 'rotated',
    requirepass: 'rotated',
    'replica-priority': '7',
  });
  await configSet(cliIn(cluster, 'cache-0'), { requirepass: 'rotated' });
  const blue = at('cache-0');
  const chosen = { maxmemory: '209715200', 'maxmemory-policy': 'allkeys-lru', appendonly: 'yes' };
  await configSet(blue, { ...chosen, timeout: '200', 'repl-backlog-size': '2097152' });
  await configSet(blue, { 'client-output-buffer-limit': 'pubsub 1000000 0 0' });
  await blue('acl', 'deluser', 'gone');
  await blue('acl', 'setuser', 'app', 'resetpass', '>second', '-del');

  const [{ args }] = objectsWith('--timeout 300').at(-1).spec.template.spec.containers;
  const patch = JSON.stringify({ spec: { template: { spec: { containers: [{ name: 'app', args }] } } } });
  const words = `${start(NEW_REDIS)} --auth-secret login --until prepared`.split(' ');
  const { warnings } = await rollwright.ends('complete', [...words, '--patch', patch]);
  expect(warnings.join('\n')).toContain('timeout is "200" on pod/cache-0 and "300" on pod/cache-1-0');
  expect(warnings.join('\n')).not.toMatch(/"same"|rotated/);
  await configSet(blue, { 'notify-keyspace-events': 'xE' });
  await rollwright.ends('complete', 'upgrade switch cache');

  async function expectCarried(primary: Cli, replica: Cli, more = {}) {
    const settings = await settingsOf(primary);
    expect(settings).toMatchObject({ ...chosen, timeout: '300', 'notify-keyspace-events': 'xE', ...more });
    expect(settings['client-output-buffer-limit']).toContain('pubsub 1000000 0 0');
    expect(await settingsOf(replica)).toMatchObject({ 'replica-priority': '7', maxmemory: '104857600' });
    expect(await replica('info', 'replication')).toContain('master_link_status:up');
    expect((await userList(primary)).join()).not.toMatch(/gone|retired/);
    expect(await primary('--user', 'app', '--pass', 'second', 'del', 'key')).toContain('NOPERM');
    expect(await primary('acl', 'list')).not.toContain('nopass');
  }
  await expectCarried(at('cache-1-0'), at('cache-1-1'));

  await configSet(at('cache-1-0'), { timeout: '400' });
  await rollwright.ends('complete', KEEP_NAME);
  await expectCarried(at('cache-0'), at('cache-1'), { timeout: '400', 'repl-backlog-size': '2097152' });
}, 300_000);

test("a rollback from Valkey 9.1 brings green's users and settings, or is refused", async ({ cluster, rollwright }) => {
  const command = ['sh', '-c', 'touch users.acl; exec redis-server "$@"', 'sh'];
  const args = ['--aclfile', '/data/users.acl'];
  await cluster.settle(...redisObjects('cache', { image: LAST_SHARED, args, container: { command } }));
  const [blue, green] = [cliIn(cluster, 'cache-0'), cliIn(cluster, 'cache-1-0')];
  const savedUsers = (pod: string) => cluster.kubectl(['exec', pod, '--', 'cut', '-d', ' ', '-f2', 'users.acl']);
  await blue('acl', 'setuser', 'early', 'on', '>early', '+ping');
  await blue('acl', 'setuser', 'leaver', 'on', '>leaver', '+ping');
  await blue('acl', 'save');
  await configSet(blue, { 'maxmemory-policy': 'allkeys-lru' });
  await rollwright.ends('complete', start(VALKEY));
  const savedOnGreen = await savedUsers('cache-1-0');
  const settingsOnGreen = await settingsOf(green);

  await green('acl', 'setuser', 'late', 'on', '>late', '~a*', '+set', '+hsetex', '+client|capa', '(~b* +get)');
  await green('acl', 'setuser', 'early', 'resetpass', '>rotated');
  await green('acl', 'deluser', 'leaver');
  await green('acl', 'setuser', 'tenant', 'on', '>tenant', '~*', 'db=1', '+@all');
  await configSet(green, { 'maxmemory-policy': 'volatile-ttl', 'maxmemory-samples': '7' });
  await configSet(blue, { 'maxmemory-samples': '9' });
  const refused = await rollwright.ends('invalid', 'upgrade rollback cache');
  expect(refused.message).toContain('the ACL user "tenant" cannot be copied');
  expect(await green('-h', 'cache', 'incr', 'counter')).toBe('1');
  expect(savedOnGreen).toBe('default\nearly\nleaver');
  expect(settingsOnGreen).toMatchObject({ 'maxmemory-policy': 'allkeys-lru', 'lazyfree-lazy-expire': 'yes' });

  const { warnings } = await rollwright.ends('complete', 'upgrade rollback cache --force');
  expect(warnings.join('\n')).toContain('the ACL user "tenant" cannot be copied');
  expect(warnings.filter((warning) => warning.includes('keeps its own value'))).toEqual([]);
  const as = (user: string, password: string, ...words: string[]) => blue('--user', user, '--pass', password, ...words);
  expect(await as('late', 'late', 'set', 'a', '1')).toBe('OK');
  expect(await as('late', 'late', 'get', 'b')).toBe('');
  expect(await as('late', 'late', 'get', 'a')).toContain('NOPERM');
  expect(await as('early', 'rotated', 'acl', 'whoami')).toContain('NOPERM');
  expect(await userList(blue)).toEqual(['default', 'early', 'late']);
  expect(await savedUsers('cache-0')).toBe('default\nearly\nlate');
  expect(await settingsOf(blue)).toMatchObject({
    'maxmemory-policy': 'volatile-ttl',
    'maxmemory-samples': '9',
    'lazyfree-lazy-expire': 'no',
  });
  expect(await blue('get', 'counter')).toBe('1');
});
