import { expect } from 'vitest';
import { test } from '../support/fixture.js';
import {
  enlarge,
  GRID_IMAGES,
  LARGE,
  OLD_GRID,
  READ_THROUGH_WARNING,
  restIn,
  START_GRID,
  singlePodGrid,
  startClients,
} from '../support/upgrade/infinispan.js';
import { killsIn } from '../support/upgrade/kills.js';
import { needsImages } from '../support/upgrade/redis-upgrades.js';

needsImages(...GRID_IMAGES);

const ROLLBACK = 'upgrade rollback grid';
const JSON_BODY = ['-H', 'content-type: application/json', '-d'];
const PUT = ['-X', 'PUT', '-H', 'content-type: text/plain', '-d'];
const AS_TEXT = ['-H', 'accept: text/plain'];
const DELETE = ['-X', 'DELETE'];
const COUNTER = [...JSON_BODY, '{"strong-counter":{"initial-value":0}}'];

const cacheOf = (type: string) => [
  ...JSON_BODY,
  JSON.stringify({ 'distributed-cache': { encoding: { 'media-type': type } } }),
];

test('a forced rollback fills a blue that has restarted empty, up to the last write, also if it is killed', async ({
  cluster,
  rollwright,
  sandbox,
  shell,
  proxy,
}) => {
  const rest = restIn(cluster, sandbox, shell);
  await cluster.settle(...singlePodGrid());
  const clients = await startClients(cluster, LARGE, { usesRest: false });
  await rest('grid-0', '/counters/hits', ...COUNTER);
  await rest('grid-0', '/schemas/seat.proto', ...PUT, 'package hall; message Seat { optional int32 row = 1; }');
  await rest('grid-0', '/caches/seats', ...cacheOf('application/x-protostream'));
  const seat = [
    `/caches/seats/${encodeURIComponent('{"_type":"hall.Seat","row":7}')}`,
    ...['-H', 'key-content-type: application/json'],
  ] as const;
  expect(await rest('grid-0', ...seat, ...PUT, 'taken')).toBe('');

  expect((await rollwright.ends('complete', START_GRID)).warnings.join()).toMatch(READ_THROUGH_WARNING);
  await rest('grid-1-0', '/counters/hits?action=add&delta=5', '-X', 'POST');
  const { killAt, killPod } = killsIn({ cluster, rollwright, proxy }, 'grid');
  await killPod('grid-0');
  expect(await rest('grid-0', '/caches/seats?action=size')).toBe('0');

  expect((await rollwright.ends('invalid', ROLLBACK)).message).toContain('one of its pods has restarted');
  await killAt(`${ROLLBACK} --force`, 'prepared', 'fenced', 'routed');
  await rollwright.ends('complete', `${ROLLBACK} --force`);
  await clients.check(OLD_GRID);
  expect([await rest('grid-0', ...seat, ...AS_TEXT), await rest('grid-0', '/counters/hits', ...AS_TEXT)]).toEqual([
    'taken',
    '5',
  ]);
});

test('a cache or counter that is deleted on green stays deleted, and a cache that is made anew keeps its encoding', async ({
  cluster,
  rollwright,
  files,
  sandbox,
  shell,
  proxy,
}) => {
  const rest = restIn(cluster, sandbox, shell);
  await cluster.settle(...singlePodGrid());
  for (const cache of ['dropped', 'recoded']) await rest('grid-0', `/caches/${cache}`, ...cacheOf('text/plain'));
  for (const counter of ['dropped', 'kept']) await rest('grid-0', `/counters/${counter}`, ...COUNTER);
  await enlarge(rest, files, 'dropped');
  await killsIn({ cluster, rollwright, proxy }, 'grid').killAt(START_GRID, 'promoted');

  for (const path of ['/caches/dropped', '/caches/recoded', '/counters/dropped'])
    expect(await rest('grid-1-0', path, ...DELETE)).toBe('');
  await rollwright.ends('complete', 'upgrade status grid');
  expect(await rest('grid-1-0', '/caches')).not.toMatch(/dropped|recoded/);

  await rest('grid-1-0', '/caches/recoded', ...cacheOf('application/x-protostream'));
  await rest('grid-1-0', '/caches/recoded/k', ...PUT, 'v');
  await rollwright.ends('complete', ROLLBACK);
  expect(await rest('grid-0', '/caches/recoded?action=config')).toContain('x-protostream');
  expect(await rest('grid-0', '/caches/recoded/k', ...AS_TEXT)).toBe('v');
  expect(await rest('grid-0', '/caches/dropped?action=size')).toBe('0');
  expect(JSON.parse(await rest('grid-0', '/counters'))).toEqual(['kept']);
});

test('a max-idle that clients begin to set ends the lossless rollback, and a forced one brings every cache back', async ({
  cluster,
  rollwright,
  files,
  sandbox,
  shell,
}) => {
  const rest = restIn(cluster, sandbox, shell);
  await cluster.settle(...singlePodGrid());
  for (const cache of ['text', 'small']) await rest('grid-0', `/caches/${cache}`, ...cacheOf('text/plain'));
  await enlarge(rest, files, 'text');
  await rollwright.ends('complete', START_GRID);
  await rest('grid-1-0', '/caches/text/session', '-H', 'maxIdleTimeSeconds: 3600', ...PUT, 'v');
  await rest('grid-1-0', '/caches/small/k', ...PUT, 'made on green');

  expect((await rollwright.ends('invalid', ROLLBACK)).message).toContain('max-idle in the cache "text"');
  expect((await rollwright.ends('complete', 'upgrade status grid')).upgrade.rollbackAvailable).toBe(false);
  await rollwright.ends('complete', `${ROLLBACK} --force`);
  expect([await rest('grid-0', '/caches/small/k'), await rest('grid-0', '/caches/text/session')]).toEqual([
    'made on green',
    'v',
  ]);

  // The copy sees one that was missed when the caches were chosen. Its entry is gone by the time of the rollback.
  await rest('grid-0', '/caches/text/session', ...DELETE);
  await rollwright.ends('complete', `${START_GRID} --until prepared`);
  await rest('grid-0', '/caches/text/session', '-H', 'maxIdleTimeSeconds: 3600', ...PUT, 'v');
  expect((await rollwright.ends('complete', 'upgrade switch grid')).upgrade.rollbackAvailable).toBe(false);
  await rest('grid-0', '/caches/text/session', ...DELETE);
  expect((await rollwright.ends('invalid', ROLLBACK)).message).toContain('max-idle in the cache "text"');
});
