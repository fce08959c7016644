import { expect } from 'vitest';
import { namesOf } from '../support/deploy/releases.js';
import { test } from '../support/fixture.js';
import {
  allowStaleEntries,
  GRID_IMAGES,
  gridObjects,
  NEW_GRID,
  OLD_GRID,
  restIn,
  START_GRID,
  startClients,
} from '../support/upgrade/infinispan.js';
import { killsIn } from '../support/upgrade/kills.js';
import { needsImages } from '../support/upgrade/redis-upgrades.js';
import { expectHarmless, selectorOf } from '../support/upgrade/scenes.js';

needsImages(...GRID_IMAGES);

const ROLLBACK = 'upgrade rollback grid';
const LINK = '/caches/text/rolling-upgrade/source-connection';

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
  // The commit's own upgrade must not be refused for the REST clients.
  await cluster.kubectl(['annotate', 'statefulsets', '--all', 'rollwright.dev/allow-stale-entries-']);
  const commit = 'upgrade commit grid --keep-name --delete-volumes';
  await killAt(commit, 'tidied', 'recreated', 'routed');
  await rollwright.ends('complete', commit);
  await clients.check(NEW_GRID);
  expect(await namesOf(cluster, 'services')).toEqual(['grid', 'grid-metrics', 'grid-ping']);
  expect(await namesOf(cluster, 'configmaps')).toEqual(['clients', 'grid-configuration']);
  expect(await selectorOf(cluster, 'grid-ping')).toEqual({ app: 'grid' });
  await expectHarmless(cluster, files.manifest(...objectsOf(NEW_GRID)), 'client');
});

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
  expect((await rollwright.ends('blocked', 'upgrade status grid')).message).toMatch(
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
