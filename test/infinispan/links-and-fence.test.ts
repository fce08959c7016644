import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { test } from '../support/fixture.js';
import {
  allowStaleEntries,
  enlarge,
  GRID_IMAGES,
  gridObjects,
  PASSWORD,
  restIn,
  START_GRID,
  singlePodGrid,
  startNodeWriter,
} from '../support/upgrade/infinispan.js';
import { killsIn } from '../support/upgrade/kills.js';
import { needsImages } from '../support/upgrade/redis-upgrades.js';
import { refusalOf, upgradeIn } from '../support/upgrade/scenes.js';

needsImages(...GRID_IMAGES);

const JSON_BODY = ['-H', 'content-type: application/json', '-d'];
const PUT = ['-X', 'PUT', '-H', 'content-type: text/plain', '-d'];
const AS_TEXT = ['-H', 'accept: text/plain'];
const linkOf = (cache: string) => `/caches/${cache}/rolling-upgrade/source-connection`;
const textCache = (more = {}) =>
  JSON.stringify({ 'distributed-cache': { encoding: { 'media-type': 'text/plain' }, ...more } });

/** With this the IP filter stands alone, and the record is as version 0.1.0 wrote it. */
const withoutFirewall = ({ kubectl }) =>
  kubectl(['annotate', 'statefulset/grid', 'rollwright.dev/clients-follow=true']);

test('a link that failed is made again, and one that is found dead after the switch costs no entry', async ({
  cluster,
  rollwright,
  sandbox,
  shell,
  files,
  proxy,
}) => {
  const rest = restIn(cluster, sandbox, shell);
  const valueOn = (pod: string, cache: string) => rest(pod, `/caches/${cache}/k`, ...AS_TEXT);
  await cluster.settle(...gridObjects());
  await withoutFirewall(cluster);
  // The server answers 500 to a link for a cache with a max-idle.
  const caches = { early: { owners: 1 }, idle: { expiration: { 'max-idle': '3600000' } }, late: {} };
  for (const [cache, settings] of Object.entries(caches)) {
    await rest('grid-0', `/caches/${cache}`, ...JSON_BODY, textCache(settings));
    await rest('grid-0', `/caches/${cache}/k`, ...PUT, cache);
  }
  for (const cache of ['early', 'late']) await enlarge(rest, files, cache);
  expect(await refusalOf({ cluster, rollwright }, START_GRID)).toContain('do not go to the pod that owns a key');
  await allowStaleEntries(cluster);

  const leadLinkTo = (pod: string) =>
    cluster.patch('services', 'grid-rollwright', { spec: { selector: { 'statefulset.kubernetes.io/pod-name': pod } } });
  proxy.inject({ method: 'POST', path: /statefulsets$/, write: true }, { before: () => leadLinkTo('nowhere') }, 1);
  const running = rollwright.start(`${START_GRID} --json`, proxy.via);
  await running.printed(/source-connection with 500/, 240);
  await leadLinkTo('grid-0');
  expect((await running.finished).report).toMatchObject({ outcome: 'complete', upgrade: { rollbackAvailable: true } });
  for (const cache of Object.keys(caches)) expect(await valueOn('grid-1-1', cache)).toBe(cache);
  expect(await rest('grid-0', '/caches/early?action=size')).toBe('3');

  // So version 0.1.0 leaves an upgrade that it switched on a dead link.
  await rest('grid-1-0', linkOf('late'), '-X', 'DELETE');
  await rest('grid-1-0', '/caches/late?action=clear', '-X', 'POST');
  const store = { cache: 'late', shared: true, segmented: false, 'remote-server': [{ host: '127.0.0.1', port: 1 }] };
  await rest('grid-1-0', linkOf('late'), ...JSON_BODY, JSON.stringify({ 'remote-store': store }));
  expect([await rest('grid-1-0', linkOf('late')), await valueOn('grid-1-0', 'late')]).toEqual([
    expect.stringContaining('remote-store'),
    undefined,
  ]);
  const { deadLinks: _, ...notes } = JSON.parse((await upgradeIn(cluster, 'grid')).status.record.notes['side.grid-1']);
  const status = { record: { notes: { 'side.grid-1': JSON.stringify(notes) } } };
  await cluster.kubectl([
    'patch',
    'upgrade/grid',
    '--subresource=status',
    '--type=merge',
    '-p',
    JSON.stringify({ status }),
  ]);

  expect((await rollwright.ends('invalid', 'upgrade rollback grid')).message).toContain('the cache "late"');
  await rollwright.ends('complete', 'upgrade commit grid');
  for (const cache of Object.keys(caches)) expect(await valueOn('grid-1-1', cache)).toBe(cache);
});

test('a way past the fence is refused, and the writes of a client on a node survive a switch and a rollback', async ({
  cluster,
  rollwright,
  sandbox,
  shell,
  files,
  proxy,
}) => {
  const parts = { cluster, rollwright };
  const rest = restIn(cluster, sandbox, shell);
  await cluster.settle(...singlePodGrid());
  await withoutFirewall(cluster);
  await rest('grid-0', '/caches/raw', ...JSON_BODY, '{"distributed-cache":{}}');
  const { clusterIP } = (await cluster.get('services', 'grid')).spec;
  await rest('grid-0', '/caches/text', ...JSON_BODY, textCache());
  await enlarge(rest, files, 'text');
  await allowStaleEntries(cluster);

  for (const [spec, exposure] of [
    [{ type: 'NodePort' }, 'is a NodePort Service'],
    [{ type: 'LoadBalancer' }, 'is a LoadBalancer Service'],
    [{ externalIPs: ['192.0.2.7'] }, 'has externalIPs'],
  ] as const) {
    await cluster.patch('services', 'grid', { spec });
    expect(await refusalOf(parts, `${START_GRID} --dry-run`)).toContain(`service/grid ${exposure}`);
    await cluster.patch('services', 'grid', { spec: { type: 'ClusterIP', externalIPs: null } });
  }

  const forward = shell.start(['kubectl', 'port-forward', 'pod/grid-0', ':11222']);
  await forward.printed(/127\.0\.0\.1:\d+/);
  const url = `http://${/127\.0\.0\.1:\d+/.exec(forward.output.stdout)[0]}/rest/v2/caches?[1-300]`;
  const tunnelled = shell.start(['curl', '-s', '--digest', '-u', `developer:${PASSWORD}`, '--rate', '5/s', url]);
  await tunnelled.printed(/raw/);
  expect(await refusalOf(parts, START_GRID)).toContain('reaches pod/grid-0 over loopback');
  for (const program of [tunnelled, forward]) program.kill('SIGKILL');

  const caches = ['raw', 'text'];
  const writers = await Promise.all(
    caches.map((cache) => startNodeWriter(sandbox, shell, files, `http://${clusterIP}:11222/rest/v2/caches/${cache}`)),
  );
  await rest('grid-0', '/counters/hits', ...JSON_BODY, '{"strong-counter":{"initial-value":0}}');
  for (const key of ['changed', 'removed', 'superseded']) await rest('grid-0', `/caches/raw/${key}`, ...PUT, 'old');
  const { runTo } = killsIn({ cluster, rollwright, proxy }, 'grid');
  // These come after the last pass.
  const switching = await runTo('routed', START_GRID, async () => {
    for (const key of ['changed', 'added', 'superseded']) await rest('grid-0', `/caches/raw/${key}`, ...PUT, 'late');
    await rest('grid-0', '/caches/raw/removed', '-X', 'DELETE');
    await rest('grid-0', '/counters/hits?action=increment', '-X', 'POST');
    await rest('grid-1-0', '/caches/raw/superseded', ...PUT, 'newer');
  });
  expect((await switching.finished).report).toMatchObject({ outcome: 'complete' });
  const paths = [...['changed', 'added', 'removed', 'superseded'].map((key) => `/caches/raw/${key}`), '/counters/hits'];
  expect(await Promise.all(paths.map((path) => rest('grid-1-0', path, ...AS_TEXT)))).toEqual([
    'late',
    'late',
    undefined,
    'newer',
    '1',
  ]);

  await rollwright.ends('complete', 'upgrade rollback grid');
  for (const [i, cache] of caches.entries()) {
    const keys = await writers[i].stop();
    const kept = JSON.parse(await rest('grid-0', `/caches/${cache}?action=keys&limit=-1`));
    expect(keys.filter((key) => !kept.includes(key))).toEqual([]);
  }
});

test('the firewall refuses a client on a node during the switch, so that a kill loses none of its writes', async ({
  cluster,
  rollwright,
  sandbox,
  shell,
  files,
  proxy,
}) => {
  const rest = restIn(cluster, sandbox, shell);
  await cluster.settle(...singlePodGrid());
  await rest('grid-0', '/caches/raw', ...JSON_BODY, '{"distributed-cache":{}}');
  const { clusterIP } = (await cluster.get('services', 'grid')).spec;
  const writer = await startNodeWriter(sandbox, shell, files, `http://${clusterIP}:11222/rest/v2/caches/raw`);
  await killsIn({ cluster, rollwright, proxy }, 'grid').killAt(START_GRID, 'fenced', 'promoted');
  await rollwright.ends('complete', 'upgrade status grid');
  const keys = await writer.stop();
  const kept = JSON.parse(await rest('grid-1-0', '/caches/raw?action=keys&limit=-1'));
  expect(keys.filter((key) => !kept.includes(key))).toEqual([]);
});

test('with its probes on the metrics port, it keeps every write through a node port, and entries that are only read', async ({
  cluster,
  rollwright,
  sandbox,
  shell,
  files,
  proxy,
}) => {
  const rest = restIn(cluster, sandbox, shell);
  const objects = singlePodGrid();
  const [container] = objects.at(-1).spec.template.spec.containers;
  for (const probe of ['startupProbe', 'readinessProbe', 'livenessProbe'])
    container[probe].httpGet.port = 'infinispan-met';
  objects.find(({ metadata }) => metadata.name === 'grid').spec.type = 'NodePort';
  await cluster.settle(...objects);
  await rest('grid-0', '/caches/raw', ...JSON_BODY, '{"distributed-cache":{}}');
  await rest('grid-0', '/caches/sessions', ...JSON_BODY, '{"distributed-cache":{"expiration":{"max-idle":"15000"}}}');
  await rest('grid-0', '/caches/carts', ...JSON_BODY, textCache());
  await rest('grid-0', '/caches/carts/k', '-H', 'maxIdleTimeSeconds: 3600', ...PUT, 'full');
  await enlarge(rest, files, 'carts');
  const [{ status }, { spec }] = await Promise.all([cluster.get('pods', 'grid-0'), cluster.get('services', 'grid')]);
  const url = `http://${status.hostIP}:${spec.ports[0].nodePort}/rest/v2/caches/raw`;
  const writer = await startNodeWriter(sandbox, shell, files, url);
  const keysOn = async (pod: string) => JSON.parse(await rest(pod, '/caches/raw?action=keys&limit=-1'));
  const acknowledged = async () => {
    const known = writer.output.stdout;
    await cluster.until('another write', () => writer.output.stdout !== known);
    return writer.output.stdout.trim().split('\n');
  };

  // Green gets the session in the rehearsal. It outlasts its max-idle there only if the last pass gives it again.
  const { runTo } = killsIn({ cluster, rollwright, proxy }, 'grid');
  await rollwright.ends('complete', `${START_GRID} --until prepared`);
  await rest('grid-0', '/caches/sessions/k', ...PUT, 'alive');
  const switching = await runTo('replicated', 'upgrade switch grid', async () => {
    for (let reads = 0; reads < 16; reads++) await Promise.all([rest('grid-0', '/caches/sessions/k'), sleep(1000)]);
  });
  expect((await switching.finished).report.outcome).toBe('complete');
  expect(await rest('grid-1-0', '/caches/sessions/k', ...AS_TEXT)).toBe('alive');
  // With a remote store, an entry with a max-idle of its own could expire on blue while green serves it.
  expect([await rest('grid-1-0', linkOf('carts')), await rest('grid-1-0', '/caches/carts/k', ...AS_TEXT)]).toEqual([
    undefined,
    'full',
  ]);
  const beforeRollback = await acknowledged();
  expect(await keysOn('grid-1-0')).toEqual(expect.arrayContaining(beforeRollback));

  await rollwright.ends('complete', 'upgrade rollback grid');
  await acknowledged();
  const all = await writer.stop();
  expect(await keysOn('grid-0')).toEqual(expect.arrayContaining(all));
});
