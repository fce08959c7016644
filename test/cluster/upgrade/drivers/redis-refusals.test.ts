import { expect } from 'vitest';
import { test as base } from '../../../support/fixture.js';
import { secret } from '../../../support/objects.js';
import { cliIn, NEW_REDIS, OLD_REDIS, redisObjects } from '../../../support/upgrade/redis.js';
import { needsImages, start } from '../../../support/upgrade/redis-upgrades.js';
import { refusalOf } from '../../../support/upgrade/scenes.js';

const TOO_OLD = 'redis:6.2.6';

needsImages(OLD_REDIS, NEW_REDIS, TOO_OLD);

const redis = (name: string, options = {}) => redisObjects(name, { volume: false, ...options });

const test = base.extend({
  refused: ({ cluster, rollwright }, use) =>
    use(async (command: string, ...reasons: string[]) => {
      const message = await refusalOf({ cluster, rollwright }, command);
      for (const reason of reasons) expect(message).toContain(reason);
    }),
});

test('versions that cannot load the data are refused', async ({ cluster, refused }) => {
  await cluster.settle(...redis('new', { image: NEW_REDIS }), ...redis('old', { image: TOO_OLD }));
  await refused(start('valkey/valkey:9.0.3', 'new'), 'only Redis 7.2 and earlier can move to Valkey');
  await refused(start(OLD_REDIS, 'new'), 'redis:7.0.12 cannot load the data of Redis 8.6.2');
  await refused(start(NEW_REDIS, 'old'), 'Redis 6.2.6 is too old');
});

test('Sentinel and Cluster mode are refused', async ({ cluster, refused }) => {
  const watch = 'echo "sentinel monitor main $1 6379 1" >s.conf; echo sentinel resolve-hostnames yes >>s.conf';
  const sentinel = (host: string) => [
    'sh',
    '-c',
    `${watch}; exec redis-server s.conf --sentinel --port "$2"`,
    'sh',
    host,
  ];
  const withSidecar = redis('paired');
  const { containers } = withSidecar.at(-1).spec.template.spec;
  containers.push({ name: 'sentinel', image: OLD_REDIS, command: [...sentinel('127.0.0.1'), '26379'] });
  await cluster.settle(
    ...redis('watched'),
    ...redis('sharded', { args: ['--cluster-enabled', 'yes'] }),
    ...withSidecar,
  );
  await cluster.settle(...redis('watcher', { container: { command: sentinel('watched'), args: ['6379'] } }));
  await cluster.until('Sentinel to connect', async () =>
    /sentinel-/.test(await cliIn(cluster, 'watched-0')('client', 'list')),
  );

  await refused(start(NEW_REDIS, 'paired'), 'the container "sentinel" runs Sentinel');
  await refused(start(NEW_REDIS, 'watched'), 'a Sentinel is connected to pod/watched-0');
  await refused(start(NEW_REDIS, 'watcher'), 'pod/watcher-0 is a Sentinel');
  await refused(start(NEW_REDIS, 'sharded'), 'Cluster mode');
});

test('anything but one primary with its own replicas is refused', async ({ cluster, refused }) => {
  await cluster.settle(
    ...redis('main', { replicas: 2 }),
    ...redis('outside', { args: ['--replicaof', 'main', '6379'] }),
  );
  const [primary, replica] = [cliIn(cluster, 'main-0'), cliIn(cluster, 'main-1')];
  // Another StatefulSet can go along with its primary, and a bare Pod cannot.
  await cluster.kubectl([
    'run',
    'stray',
    `--image=${OLD_REDIS}`,
    '--command',
    '--',
    'redis-server',
    '--replicaof',
    'main',
    '6379',
  ]);
  await cluster.until('all replicas', async () => /connected_slaves:3/.test(await primary('info')));

  const podIP = await cluster.until('its address', async () => (await cluster.get('pods', 'stray')).status.podIP);
  await refused(start(NEW_REDIS, 'main'), 'a replica outside statefulset/main', podIP);
  await refused(start(NEW_REDIS, 'outside'), 'has no primary: pod/outside-0 is a replica of main');
  await replica('replicaof', '127.0.0.1', '0');
  await refused(start(NEW_REDIS, 'main'), 'not in sync with pod/main-0');
  await replica('replicaof', 'no', 'one');
  await refused(start(NEW_REDIS, 'main'), 'several primaries (pod/main-0, pod/main-1)');
});

test('a login that fails, and commands that are renamed or forbidden, are refused', async ({ cluster, refused }) => {
  const renamed = ['--rename-command', 'CONFIG', 'hidden', '--rename-command', 'REPLICAOF', 'concealed'];
  await cluster.settle(
    secret('login', { password: 'guess' }),
    ...redis('renamed', { args: renamed }),
    ...redis('cache'),
  );
  const cli = cliIn(cluster, 'cache-0');
  await cli('acl', 'setuser', 'limited', 'on', '>guess', '+@all', '-replicaof', '-client|kill');
  await cli('acl', 'setuser', 'plain', 'on', '>guess', '+@all', '-@admin');
  await cli('config', 'set', 'requirepass', 'set-at-run-time');

  await refused(start(NEW_REDIS, 'renamed'), 'renamed or disabled REPLICAOF, CONFIG GET, CONFIG SET');
  await refused(start(NEW_REDIS), 'pod/cache-0 needs a password', '--auth-secret');
  await refused(`${start(NEW_REDIS)} --auth-secret login`, 'does not take the password in secret/login');
  await refused(`${start(NEW_REDIS)} --auth-secret login:other`, 'has no key "other"');
  await refused(`${start(NEW_REDIS)} --auth-secret login --auth-user limited`, 'grant +replicaof +client|kill');
  await refused(`${start(NEW_REDIS)} --auth-secret login --auth-user plain`, 'needs the ACL command');
});
