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
import { expectHarmless, refusalOf, selectorOf } from '../support/upgrade/scenes.js';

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
  expect(refusal).toMatch(/"text" cannot be copied in a pause of 1s.*use REST; allow/);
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

test('a command that is killed at each step is carried on, up to a commit under the old name', async ({
  cluster,
  rollwright,
  proxy,
  files,
}) => {
  // The discovery name stands in the ConfigMap, as the operator's manifests have it.
  const objectsOf = (image: string) => {
    const objects = gridObjects();
    const [container] = objects.at(-1).spec.template.spec.containers;
    objects[1].data['discovery.properties'] = `jgroups.dns.query=grid-ping.${cluster.namespace}.svc.cluster.local\n`;
    Object.assign(container, { image, args: container.args.with(-1, '--properties=/etc/config/discovery.properties') });
    return objects;
  };
  await cluster.settle(...objectsOf(OLD_GRID));
  await allowStaleEntries(cluster);
  const clients = await startClients(cluster, 30_000, { image: NEW_GRID });
  const { killAt } = killsIn({ cluster, rollwright, proxy }, 'grid');

  await killAt(
    START_GRID,
    'pinned',
    'provisioned',
    'replicated',
    'prepared',
    'fenced',
    'routed',
    'promoted',
    'copying',
    'copying',
  );
  expect((await cluster.get('configmaps', 'grid-1-configuration')).data['discovery.properties']).toContain(
    '=grid-1-peers.',
  );
  await clients.check(NEW_GRID);
  await killAt(ROLLBACK, 'prepared', 'fenced', 'routed', 'promoted', 'tidied');
  await rollwright.ends('complete', ROLLBACK);
  await clients.check(OLD_GRID);

  await killAt(START_GRID, 'promoted');
  const commit = 'upgrade commit grid --keep-name --delete-volumes';
  await killAt(commit, 'tidied', 'recreated', 'routed');
  await rollwright.ends('complete', commit);
  await clients.check(NEW_GRID);
  expect(await namesOf(cluster, 'services')).toEqual(['grid', 'grid-metrics', 'grid-ping']);
  expect(await namesOf(cluster, 'configmaps')).toEqual(['clients', 'grid-configuration']);
  expect(await selectorOf(cluster, 'grid-ping')).toEqual({ app: 'grid' });
  await cluster.kubectl(['annotate', 'statefulset/grid', 'rollwright.dev/allow-stale-entries-']);
  await expectHarmless(cluster, files.manifest(...objectsOf(NEW_GRID)), 'client');
}, 900_000);

test('a green pod that restarts in mid-copy stops the copy before a removed entry comes back, and no entry is lost', async ({
  cluster,
  rollwright,
  proxy,
  sandbox,
  shell,
}) => {
  const rest = restIn(cluster, sandbox, shell);
  const isHealthy = async () => (await rest('grid-1-0', '/container/health/status')) === 'HEALTHY';
  await cluster.settle(...gridObjects());
  await startClients(cluster, 30_000, { usesRest: false });
  await cluster.delete('pods', 'clients');
  const { killAt, killPod } = killsIn({ cluster, rollwright, proxy }, 'grid');
  const entriesOn = async (pod: string) =>
    JSON.parse(await rest(pod, '/caches/text?action=entries&limit=-1'))
      .map(({ key, value }) => `${key}=${value}`)
      .sort();
  const entries = await entriesOn('grid-0');

  await killAt(START_GRID, 'copying');
  await killAt('upgrade status grid', 'copying');
  await killPod('grid-1-1');
  await cluster.until('a healthy green', isHealthy);
  expect((await rollwright.ends('invalid', ROLLBACK)).message).toContain('has restarted');
  expect((await rollwright.ends('failed', 'upgrade status grid')).message).toMatch(
    /could bring back an entry.*allow-stale-entries=true/,
  );
  await allowStaleEntries(cluster);
  const { warnings } = await rollwright.ends('complete', 'upgrade status grid');
  expect(warnings.join()).toContain('restarted before the copy ended');
  expect((await rollwright.ends('invalid', 'upgrade commit grid')).message).toContain(
    'Delete pod/grid-1-0, one at a time',
  );

  await killPod('grid-1-0');
  await cluster.until('a healthy green', isHealthy);
  await rollwright.ends('complete', 'upgrade commit grid');
  expect([await rest('grid-1-0', LINK), await rest('grid-1-1', LINK)]).toEqual([undefined, undefined]);
  expect(await entriesOn('grid-1-0')).toEqual(entries);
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
