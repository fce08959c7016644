import { expect } from 'vitest';
import { namesOf } from '../support/deploy/releases.js';
import { test } from '../support/fixture.js';
import {
  allowStaleEntries,
  GRID_IMAGES,
  gridObjects,
  LARGE,
  NEW_GRID,
  OLD_GRID,
  PASSWORD,
  restIn,
  START_GRID,
  startClients,
} from '../support/upgrade/infinispan.js';
import { killsIn } from '../support/upgrade/kills.js';
import { OPERATOR_IMAGE, withOperator } from '../support/upgrade/operator.js';
import { lifeOf } from '../support/upgrade/redis.js';
import { needsImages } from '../support/upgrade/redis-upgrades.js';
import { expectHarmless, refusalOf } from '../support/upgrade/scenes.js';

needsImages(...GRID_IMAGES, OPERATOR_IMAGE);

const ROLLBACK = 'upgrade rollback grid';
const LINK = '/caches/text/rolling-upgrade/source-connection';
const PUT = ['-X', 'PUT', '-H', 'content-type: text/plain', '-d'];

test('100,000 entries and all writes survive a switch, a rollback, a second upgrade and its commit', async ({
  cluster,
  rollwright,
  sandbox,
  shell,
  files,
  proxy,
}) => {
  const rest = restIn(cluster, sandbox, shell);
  const viewOf = async (pod: string) =>
    JSON.parse(await rest(pod, '/container'))
      .cluster_members.map((node) => node.replace(/-\d+$/, ''))
      .sort();
  await cluster.settle(...gridObjects());
  const clients = await startClients(cluster, 100_000, { idleEntries: 20_000 });
  const lives = () => Promise.all(['grid-0', 'grid-1'].map((pod) => lifeOf(cluster, pod)));
  const before = await lives();

  const refusal = await refusalOf({ cluster, rollwright }, START_GRID);
  expect(refusal).toMatch(/"text" would be copied after the switch.*use REST; copy them/);
  const [longerPause] = /--max-pause \w+/.exec(refusal);
  await allowStaleEntries(cluster);
  const started = await rollwright.json(`${START_GRID} -v 9`);
  expect(started.report.outcome, started.stdout).toBe('complete');
  expect(started.stderr).toMatch(/copying cache "text" \(2 of 2\), \d+ of \d+ entries/);
  expect(
    started.stdout + started.stderr + (await cluster.kubectl(['get', 'upgrades,events', '-o', 'yaml'])),
  ).not.toContain(PASSWORD);
  expect([await viewOf('grid-0'), await viewOf('grid-1-0')]).toEqual([
    ['grid-0', 'grid-1'],
    ['grid-1-0', 'grid-1-1'],
  ]);
  console.log('switch', await clients.check(NEW_GRID));
  // A link must be able to connect anew. This asks for the ways to log in.
  const { podIP } = (await cluster.get('pods', 'grid-0')).status;
  const hello = `(printf '\\240\\1\\36\\41\\0\\0\\1\\0\\0\\0'; sleep 1) | nc ${podIP} 11222 | strings`;
  const greet = (pod: string) => cluster.kubectl(['exec', pod, '--', 'sh', '-c', hello]);
  expect([await greet('grid-1-0'), await greet('clients')]).toEqual([expect.stringContaining('SCRAM'), '']);

  await rest('grid-1-0', '/schemas/late.proto', ...PUT, 'package late; message Late { optional int32 n = 1; }');
  await rest(
    'grid-1-0',
    '/caches/late',
    '-H',
    'content-type: application/json',
    '-d',
    '{"replicated-cache":{"encoding":{"media-type":"text/plain"}}}',
  );
  await rest('grid-1-0', '/caches/late/k', ...PUT, 'made on green');
  await rollwright.ends('complete', ROLLBACK);
  console.log('rollback', await clients.check(OLD_GRID));
  expect([await rest('grid-0', '/caches/late/k'), await rest('grid-0', '/schemas/late.proto')]).toEqual([
    'made on green',
    expect.stringContaining('Late'),
  ]);
  expect(await lives()).toEqual(before);

  // The last pass must see a write that comes just before the fence, also in a cache that was idle until then.
  const order = '/caches/catalogue/last';
  await rest('grid-0', order, ...PUT, 'early');
  await allowStaleEntries(cluster, false);
  const again = await killsIn({ cluster, rollwright, proxy }, 'grid').runTo(
    'prepared',
    `${START_GRID} ${longerPause}`,
    () => rest('grid-0', order, ...PUT, 'late'),
  );
  expect((await again.finished).report.outcome).toBe('complete');
  expect(await rest('grid-2-0', LINK)).toBeUndefined();
  const { stdout, code } = await rollwright.run('upgrade commit grid');
  expect(code).toBe(0);
  console.log('commit', await clients.check(NEW_GRID));
  expect(await rest('grid-2-0', order, '-H', 'accept: text/plain')).toBe('late');
  expect(await namesOf(cluster, 'services')).toEqual(['grid', 'grid-2-peers', 'grid-metrics']);
  await expectHarmless(cluster, files.write('new.yaml', stdout), 'server');
});

test('the operator upgrades it with its own role, and a deleted Upgrade leaves green on its own', async ({
  cluster,
  rollwright,
  files,
  sandbox,
  shell,
}) => {
  await cluster.settle(...gridObjects());
  const clients = await startClients(cluster, LARGE, { usesRest: false });
  const spec = { driver: 'infinispan', images: [{ image: NEW_GRID }], auth: { secretName: 'grid-identities' } };
  await withOperator({ cluster, rollwright, files }, 'grid', spec);
  await cluster.kubectl(['delete', 'statefulset/grid', '--cascade=foreground']);
  await clients.check(NEW_GRID);
  expect(await restIn(cluster, sandbox, shell)('grid-1-0', LINK)).toBeUndefined();
});
