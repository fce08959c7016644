import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { test } from '../../../support/fixture.js';
import { configMap, secret, service, statefulSet } from '../../../support/objects.js';
import {
  cliIn,
  fromSecret,
  lifeOf,
  NEW_REDIS,
  OLD_REDIS,
  redisObjects,
  startWriters,
} from '../../../support/upgrade/redis.js';
import { needsImages, setupOf, start } from '../../../support/upgrade/redis-upgrades.js';

needsImages(OLD_REDIS, NEW_REDIS);

test("a Helm chart's Redis is upgraded under its own name, and no probe of it is cut off", async ({
  cluster,
  rollwright,
}) => {
  const name = 'shop-redis-master';
  const chart = readFileSync('test/fixtures/redis/standalone-chart.yaml', 'utf8');
  await cluster.kubectl(['apply', '-f', '-'], chart);
  await cluster.kubectl(['rollout', 'status', `statefulset/${name}`, '--timeout=120s']);
  const env = [fromSecret('REDISCLI_AUTH', 'shop-redis', 'redis-password')];
  const writers = await startWriters(cluster, { host: name, count: 2, container: { env } });

  const { warnings } = await rollwright.ends('complete', start(NEW_REDIS, name));
  expect(warnings.join('\n')).not.toContain('keep coming back');
  await writers.check(NEW_REDIS);
  await rollwright.ends('complete', `upgrade commit ${name} --keep-name --delete-volumes`);
  await writers.check(NEW_REDIS);
  expect(await writers.script('config get masterauth', 'acl users')).toBe('masterauth\nchart-password\ndefault');
  const events = await cluster.list('events');
  expect(events.map(({ message }) => message).filter((message) => /failed liveness/.test(message))).toEqual([]);

  const life = await lifeOf(cluster, `${name}-0`);
  await cluster.kubectl(['apply', '-f', '-'], chart.replace(OLD_REDIS, NEW_REDIS));
  await cluster.kubectl(['rollout', 'status', `statefulset/${name}`, '--timeout=60s']);
  expect(await lifeOf(cluster, `${name}-0`)).toEqual(life);
  expect((await cluster.list('statefulsets')).map(({ metadata }) => metadata.name)).toEqual([name]);
}, 300_000);

test('a server behind TLS and ACL users goes there and back, and no password is shown', async ({
  cluster,
  rollwright,
  shell,
  files,
}) => {
  const newKey = 'openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'.split(' ');
  await shell.run([...newKey, ...'-subj /CN=authority -keyout ca.key -out ca.crt'.split(' ')]);
  await shell.run([...newKey, ...'-subj /CN=cache -CA ca.crt -CAkey ca.key -keyout tls.key -out tls.crt'.split(' ')]);
  const pem = (name: string) => [name, readFileSync(`${files.dir}/${name}`, 'utf8')];
  const documented = readFileSync('docs/redis.md', 'utf8')
    .match(/(?<=`)\+[^`]+(?=`)/g)
    .join(' ')
    .replaceAll('\n', ' ');
  const configuration = `port 0
tls-port 6379
tls-cert-file /tls/tls.crt
tls-key-file /tls/tls.key
tls-ca-cert-file /tls/ca.crt
user default off
user admin on >admin-secret ${documented}
`;
  const tls = { name: 'tls', mountPath: '/tls' };
  const pod = {
    volumes: [
      { name: 'tls', secret: { secretName: 'tls' } },
      { name: 'config', secret: { secretName: 'config' } },
    ],
  };
  const container = {
    command: ['redis-server', '/etc/redis/redis.conf'],
    volumeMounts: [tls, { name: 'config', mountPath: '/etc/redis/redis.conf', subPath: 'redis.conf' }],
  };
  await cluster.settle(
    secret('tls', Object.fromEntries(['ca.crt', 'tls.crt', 'tls.key'].map(pem))),
    secret('config', { 'redis.conf': configuration }),
    secret('logins', { admin: 'admin-secret\n', app: 'app-secret' }),
    ...redisObjects('cache', { container, pod }),
  );
  const flags = '--tls --cacert /tls/ca.crt --cert /tls/tls.crt --key /tls/tls.key'.split(' ');
  const blue = cliIn(cluster, 'cache-0', ...flags, '--user', 'admin', '--pass', 'admin-secret');
  await blue('acl', 'setuser', 'app', 'on', '>app-secret', '~w*', '+incr', '+info', '+mget', '(~other:* +get)');
  const setup = await setupOf(blue);
  const writers = await startWriters(cluster, {
    count: 2,
    flags: [...flags, '--user', 'app'],
    container: { env: [fromSecret('REDISCLI_AUTH', 'logins', 'app')], volumeMounts: [tls] },
    pod,
  });

  const started = await rollwright.json(`${start(NEW_REDIS)} --auth-user admin --auth-secret logins:admin`, {
    env: { DEBUG: 'ioredis:*' },
  });
  expect(started.report.outcome, started.stdout).toBe('complete');
  expect(started.report.warnings.join('\n')).toContain('the ACL user "app" was copied');
  expect(started.report.warnings.join('\n')).not.toContain('cannot prove');
  expect(started.stderr).toContain('AUTH');
  const stored = await cluster.kubectl(['get', 'upgrades,events', '-o', 'yaml']);
  expect(started.stdout + started.stderr + stored).not.toMatch(/(admin|app)-secret/);
  await writers.check(NEW_REDIS);

  await rollwright.ends('complete', 'upgrade rollback cache');
  await writers.check(OLD_REDIS);
  expect(await setupOf(blue)).toEqual(setup);
});

test('a green that cannot hold what blue has is given up before blue is touched', async ({ cluster, rollwright }) => {
  const ports = [{ name: 'redis', port: 7000 }];
  const container = {
    command: ['redis-server', '/etc/redis/redis.conf'],
    volumeMounts: [{ name: 'config', mountPath: '/etc/redis' }],
    readinessProbe: { tcpSocket: { port: 7000 }, periodSeconds: 1 },
  };
  const pod = { volumes: [{ name: 'config', configMap: { name: 'config' } }] };
  const base = 'port 7000\nrequirepass "two words"\n';
  await cluster.settle(
    configMap('config', { 'redis.conf': base }),
    service('cache', { ports }),
    statefulSet('cache', { image: NEW_REDIS, replicas: 1, container, pod }),
  );
  const blue = cliIn(cluster, 'cache-0', '-p', '7000', '--pass', 'two words');
  await blue('hsetex', 'cart', 'fields', '1', 'item', 'book');
  const setup = await setupOf(blue);

  const smaller = `${base}databases 4\nmaxmemory 100kb\nmin-replicas-to-write 1\nrename-command HSETEX ""\n`;
  const patch = JSON.stringify(configMap('config', { 'redis.conf': smaller }));
  const report = await rollwright.ends('failed', [...start(NEW_REDIS).split(' '), '--patch', patch]);
  for (const cause of ['has 4 databases', 'room for 102400 bytes', 'min-replicas-to-write', 'does not know HSETEX'])
    expect(JSON.stringify(report.workloads)).toContain(cause);
  expect(await setupOf(blue)).toEqual(setup);
});
