import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { test } from '../support/fixture.js';
import { secret } from '../support/objects.js';
import {
  GRID_IMAGES,
  gridObjects,
  LARGE,
  OLD_GRID,
  PASSWORD,
  restIn,
  START_GRID,
  singlePodGrid,
  startClients,
} from '../support/upgrade/infinispan.js';
import { killsIn } from '../support/upgrade/kills.js';
import { needsImages } from '../support/upgrade/redis-upgrades.js';
import { refusalOf, userObjects } from '../support/upgrade/scenes.js';

needsImages(...GRID_IMAGES);

const JSON_BODY = ['-H', 'content-type: application/json', '-d'];

test('every obstacle is listed at once, and nothing is changed', async ({ cluster, rollwright, sandbox, shell }) => {
  const rest = restIn(cluster, sandbox, shell);
  await cluster.settle(...gridObjects(), secret('wrong', { password: 'not-the-password' }));
  await rest('grid-0', '/caches/mine', ...JSON_BODY, '{"local-cache":{}}');
  await rest(
    'grid-0',
    '/caches/objects',
    ...JSON_BODY,
    '{"replicated-cache":{"encoding":{"media-type":"application/x-java-object"}}}',
  );
  await rest(
    'grid-0',
    '/server/connectors/HotRod-hotrod-default/ip-filter',
    ...JSON_BODY,
    '[{"type":"REJECT","cidr":"192.0.2.0/24"}]',
  );
  const before = await userObjects(cluster);

  const multicast = {
    spec: { template: { spec: { containers: [{ name: 'infinispan', args: ['-c', 'other.xml'] }] } } },
  };
  const { message } = await rollwright.ends('invalid', [
    ...START_GRID.split(' '),
    '--patch',
    JSON.stringify(multicast),
  ]);
  for (const obstacle of [
    'use DNS discovery',
    'has an IP filter',
    '"mine" has other entries on each pod',
    '"objects" holds Java objects',
  ])
    expect(message).toContain(obstacle);

  const refused = await rollwright.json(`${START_GRID} --auth-secret wrong`);
  expect(refused.report).toMatchObject({
    outcome: 'invalid',
    message: expect.stringContaining('does not let us in with the user "developer"'),
  });
  expect(refused.stdout + refused.stderr).not.toContain('not-the-password');
  expect((await rollwright.ends('invalid', `${START_GRID} --auth-user monitor`)).message).toContain('--auth-user');
  expect(await userObjects(cluster)).toEqual(before);
});

test('a server that is used over RESP or Memcached, or for a multimap, is refused', async ({
  cluster,
  rollwright,
  sandbox,
  shell,
}) => {
  await cluster.settle(
    ...singlePodGrid((server) => {
      server.endpoints[0].connectors.resp = { respConnector: null };
      server.endpoints[0].connectors.memcached = { memcachedConnector: null };
    }),
  );
  const java = `cat > /tmp/Multimap.java && java -cp '/opt/infinispan/lib/*' /tmp/Multimap.java ${PASSWORD}`;
  await cluster.kubectl(
    ['exec', '-i', 'grid-0', '--', 'sh', '-c', java],
    readFileSync('test/fixtures/infinispan/Multimap.java', 'utf8'),
  );
  const { podIP } = (await cluster.get('pods', 'grid-0')).status;
  const hello = ['*5', '$5', 'HELLO', '$1', '3', '$4', 'AUTH', '$9', 'developer', '$9', PASSWORD, ''].join('\\r\\n');
  const client = shell.start([
    'kubectl',
    'run',
    'resp',
    '--image=busybox:1',
    '--attach',
    '--',
    'sh',
    '-c',
    `(sleep 2; printf '${hello}'; sleep 60) | nc ${podIP} 11222`,
  ]);
  await client.printed(/proto/);
  const rest = restIn(cluster, sandbox, shell);
  for (const cache of ['respCache', 'memcachedCache'])
    await rest('grid-0', `/caches/${cache}/k`, '-X', 'PUT', '-H', 'content-type: application/octet-stream', '-d', 'v');

  const message = await refusalOf({ cluster, rollwright }, START_GRID);
  for (const obstacle of [
    '"tags" is used as a multimap',
    'speak RESP',
    '"respCache" serves RESP',
    '"memcachedCache" serves Memcached',
  ])
    expect(message).toContain(obstacle);
});

test('a green that restarts before the switch is given up, and blue has every write', async ({
  cluster,
  rollwright,
  proxy,
}) => {
  await cluster.settle(...gridObjects());
  const clients = await startClients(cluster, LARGE, { usesRest: false });
  await rollwright.ends('complete', `${START_GRID} --until prepared`);
  await killsIn({ cluster, rollwright, proxy }, 'grid').killPod('grid-1-1');
  const report = await rollwright.ends('failed', 'upgrade switch grid');
  expect(report.message).toContain('lost its remote store');
  await clients.check(OLD_GRID);
});
