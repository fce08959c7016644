import { readFileSync } from 'node:fs';
import { BlockList } from 'node:net';
import { PassThrough } from 'node:stream';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SYSTEM_CLOCK } from '../../../../../src/base/clock.js';
import { HotRodConnection } from '../../../../../src/upgrade/drivers/infinispan/connection/hotrod.js';
import { array, Reader, vint } from '../../../../../src/upgrade/drivers/infinispan/connection/hotrod-wire.js';
import { usersInBatch } from '../../../../../src/upgrade/drivers/infinispan/connection/login.js';
import { InfinispanDriver } from '../../../../../src/upgrade/drivers/infinispan/driver.js';
import { externalExposures } from '../../../../../src/upgrade/drivers/infinispan/fence/bypass.js';
import { hotRodClientErrors } from '../../../../../src/upgrade/drivers/infinispan/fence/clients.js';
import { ALL_BUT_LOOPBACK } from '../../../../../src/upgrade/drivers/infinispan/fence/ip-filter.js';
import { Backfill, rewriteEntry } from '../../../../../src/upgrade/drivers/infinispan/migration/backfill.js';
import { tooLargeToMirror } from '../../../../../src/upgrade/drivers/infinispan/migration/read-through.js';
import { fenceSetupOf } from '../../../../../src/upgrade/drivers/infinispan/notes.js';
import {
  cacheErrors,
  flattenConfiguration,
  supportsRemoteStore,
} from '../../../../../src/upgrade/drivers/infinispan/preflight/caches.js';
import { blueView, greenView } from '../../../../../src/upgrade/drivers/infinispan/view.js';
import { delay } from '../../../../../src/upgrade/drivers/timing.js';
import { configMapsOnlyOf, discoveryOf } from '../../../../../src/upgrade/green/discovery.js';
import { greenManifestsOf } from '../../../../../src/upgrade/green/manifests.js';
import { FakeClock } from '../../../../fakes/clock.js';
import { configMap, service, statefulSet } from '../../../../support/objects.js';

const SEEDED = { seed: 6, numRuns: 300 };

test('the fence rejects every IPv4 address but 127.0.0.1', () => {
  const rejected = new BlockList();
  for (const [network, bits] of ALL_BUT_LOOPBACK.filter((cidr) => cidr.includes('.')).map((cidr) => cidr.split('/')))
    rejected.addSubnet(network, Number(bits));
  expect(['127.0.0.1', '127.0.0.0', '127.0.0.6'].map((ip) => rejected.check(ip))).toEqual([false, true, true]);
  fc.assert(
    fc.property(fc.ipV4(), (ip) => rejected.check(ip) === (ip !== '127.0.0.1')),
    SEEDED,
  );
});

test('a batch file gives the users of the default realm', () => {
  const batch = `user create monitor -p one --users-file metrics-users.properties\r
user create "the app" --password='two words' -g application,admin
credentials add db -c secret -p store`;
  expect(usersInBatch(batch)).toEqual([{ user: 'the app', password: 'two words', groups: ['application', 'admin'] }]);
});

test.for([
  [{ encoding: { 'media-type': 'text/plain' } }, true],
  [{ encoding: { key: { 'media-type': 'text/plain' }, value: { 'media-type': 'application/json' } } }, true],
  [{ encoding: { key: { 'media-type': 'text/plain' }, value: { 'media-type': 'application/x-protostream' } } }, false],
  [{ encoding: { 'media-type': 'text/plain' }, persistence: { passivation: true } }, false],
  [{ encoding: { 'media-type': 'text/plain' }, expiration: { 'max-idle': '60000' } }, false],
  [{ mode: 'SYNC' }, false],
])('a cache with %j is linked: %s', ([cache, expected]) => {
  expect(supportsRemoteStore(flattenConfiguration({ 'distributed-cache': cache }))).toBe(expected);
});

test('the smallest caches are mirrored while they fit in the pause together', () => {
  const times = new Map(Object.entries({ uncounted: Number.POSITIVE_INFINITY, big: 700, empty: 0, middling: 400 }));
  expect([399, 1000, 1100].map((pause) => tooLargeToMirror(times, pause))).toEqual([
    ['big', 'middling', 'uncounted'],
    ['big', 'uncounted'],
    ['uncounted'],
  ]);
});

test('a host port and the host network lead past the fence, and a node port for metrics alone does not', () => {
  const metrics = { name: 'metrics', containerPort: 11223 };
  const exposures = (options: object, ...services) =>
    externalExposures({ name: 'grid', statefulSet: statefulSet('grid', options) }, services, {
      unfencedPorts: [11223],
    });
  const scraped = service('grid', { type: 'NodePort', ports: [{ port: 80, targetPort: 'metrics' }] });
  expect(exposures({ container: { ports: [{ ...metrics, hostPort: 9 }] } }, scraped)).toEqual([]);
  expect(
    exposures({ container: { ports: [{ containerPort: 11222, hostPort: 9 }] }, pod: { hostNetwork: true } }),
  ).toEqual([expect.stringContaining("nodes' network"), expect.stringContaining('hostPort')]);
});

test('a store that both sides would share is refused, and a file store is not', () => {
  const errors = (persistence: object) =>
    cacheErrors(flattenConfiguration({ 'distributed-cache': { persistence } }), 2);
  expect(errors({ 'string-keyed-jdbc-store': { shared: true } })).toEqual([expect.stringContaining('shared')]);
  expect(errors({ 'file-store': { shared: false } })).toEqual([]);
});

test("green names its own discovery Service where blue names one, and keeps the cluster's name", () => {
  const inShop = (object) => ({ ...object, metadata: { namespace: 'shop', ...object.metadata } });
  const args = ['--cluster-name=cache', '-Djgroups.dns.query=cache', '-Dother=cache.shop.svc', '-Dx=cache.shopping'];
  const volumes = [{ name: 'config', configMap: { name: 'settings' } }];
  const blue = inShop(statefulSet('cache', { container: { args }, pod: { volumes } }));
  const used = [configMap('settings', { 'a.xml': '<cache/><DNS_PING dns_query="cache.shop.svc"/>' })];
  const services = [service('cache', { clusterIP: 'None' }), service('shop', { selector: { app: 'cache' } })].map(
    inShop,
  );
  const discovery = discoveryOf(blue, used, services, [blue.spec.template], new InfinispanDriver({}));
  const green = greenManifestsOf({ wanted: [blue], used, changed: [], discovery, primaryServices: [] }, 'cache-1');

  expect(green.statefulSet.spec.template.spec.containers[0].args).toEqual([
    '--cluster-name=cache',
    '-Djgroups.dns.query=cache-1-peers',
    '-Dother=cache-1-peers.shop.svc',
    '-Dx=cache.shopping',
  ]);
  expect(green.configMaps[0].data).toEqual({ 'a.xml': '<cache/><DNS_PING dns_query="cache-1-peers.shop.svc"/>' });
  expect(configMapsOnlyOf(blue, discovery, used, [])).toEqual(['settings']);
  expect(configMapsOnlyOf(blue, discovery, used, [{ metadata: { name: 'other' }, spec: { volumes } }])).toBeUndefined();
});

test('an upgrade must be cleaned up, since green keeps its links to blue', async () => {
  const grid = statefulSet('grid');
  const driver = new InfinispanDriver({ client: {}, clock: SYSTEM_CLOCK });
  expect(await driver.inspect({ name: 'grid', statefulSet: grid, pods: [] }, grid, {})).toMatchObject({
    needsCleanup: true,
    errors: [expect.stringContaining('pods of statefulset/grid are running')],
  });
});

test('a write by REST that comes between the read and the rewrite is put back', async () => {
  const entryOf = (text: string, version: number) => ({ value: Buffer.from(text), version: Buffer.of(version) });
  const concurrentWrites = ['first', 'second'];
  let stored = entryOf('old', 1);
  const cache = {
    get: async () => stored,
    async replace(_key, version: Buffer, { value }) {
      if (concurrentWrites.length > 0) stored = { ...stored, value: Buffer.from(concurrentWrites.shift()) };
      const previous = stored;
      if (!version.equals(previous.version)) return undefined;
      stored = entryOf(String(value), version[0] + 1);
      return previous;
    },
  };
  expect([await rewriteEntry(cache, Buffer.from('k'), Date.now), String(stored.value)]).toEqual([true, 'second']);
});

test('the copy does not read from a pod of blue that has not yet joined the others', async () => {
  const podThatSees = (...members: string[]) => ({
    rest: { json: async (path) => (path === '/caches' ? ['text'] : { cluster_members: members }) },
  });
  const notes = { 'side.grid-1': JSON.stringify({ linked: { caches: ['text'] }, deadLinks: [] }) };
  const pair = { from: { name: 'grid' }, to: { name: 'grid-1', pods: [] }, notes };
  const [blue, green] = [[podThatSees('a'), podThatSees('b')], [podThatSees('c')]];
  await expect(new Backfill(new FakeClock(0), Date.now).slice(blue, green, pair)).rejects.toThrow(
    'statefulset/grid do not form one cluster',
  );
});

test('the notes of a stored Upgrade open', () => {
  const notes = JSON.parse(readFileSync('test/fixtures/formats/upgrade-v1alpha1-infinispan-notes.json', 'utf8'));
  const side = { name: 'grid-2', statefulSet: {}, pods: [] };
  const green = {
    side,
    incarnation: 'd851ee66777925e4',
    fence: 'down',
    caches: ['text'],
    linked: [],
    remoteStores: new Map(),
  };
  const known = { state: { notes, hasSwitched: true }, mirror: {} };
  expect(fenceSetupOf({ notes }).connectors).toEqual(['REST-rest-default', 'HotRod-hotrod-default']);
  expect(greenView(green, undefined, known).backlog).toBeUndefined();
  expect(blueView({ ...green, hasRestarted: false }, green, known).dropped).toContain(
    '"text" since green lost its remote store',
  );
});

test('a number survives its encoding', () => {
  fc.assert(
    fc.property(fc.maxSafeNat(), (number) => new Reader(vint(number)).vint() === number),
    SEEDED,
  );
});

function connected(clock = SYSTEM_CLOCK) {
  const socket = Object.assign(new PassThrough(), { write: () => true });
  const hotRod = new HotRodConnection('pod/grid-0', socket, clock);
  return { socket, hotRod, ask: () => hotRod.send({ opcode: 3, read: (reader) => String(reader.array()) }) };
}

test('Hot Rod replies reach their requests in any order, however they are cut up', async () => {
  const reply = (id: number, opcode: number, text: string) =>
    Buffer.concat([Buffer.of(0xa1, id, opcode, 0, 0), array(text)]);
  const bytes = Buffer.concat([reply(2, 4, 'x'.repeat(200)), reply(3, 0x50, 'no\n\tat here'), reply(1, 4, 'first')]);
  await fc.assert(
    fc.asyncProperty(fc.integer({ min: 1, max: bytes.length }), async (size) => {
      const { socket, ask } = connected();
      const answers = Promise.all([ask(), ask(), ask().catch(({ message }) => message)]);
      for (let i = 0; i < bytes.length; i += size) socket.push(bytes.subarray(i, i + size));
      expect(await answers).toEqual(['first', 'x'.repeat(200), 'pod/grid-0 refused a Hot Rod request: no']);
    }),
    { ...SEEDED, numRuns: 40 },
  );
});

test('bytes that are not Hot Rod end the connection, and fail what waits on it', async () => {
  const { socket, ask } = connected();
  const answer = ask();
  socket.push('HTTP/1.1 400 Bad Request');
  await expect(answer).rejects.toThrow('not Hot Rod');
});

test('a Hot Rod connection ends when a request gets no answer, but not while it is idle', async () => {
  const clock = new FakeClock(0);
  const { socket, hotRod, ask } = connected(clock);
  const answer = ask();
  socket.push(Buffer.concat([Buffer.of(0xa1, 1, 4, 0, 0), array('first')]));
  expect(await answer).toBe('first');
  await delay(clock, 3_600_000);
  expect(hotRod.isOpen).toBe(true);
  await expect(ask()).rejects.toThrow('it is silent');
});

const connection = (port: number, version: string | null = null) => ({
  'remote-address': `/10.0.0.7:${port}`,
  'local-address': '/10.0.0.2:11222',
  'protocol-version': version,
});

test.each([
  ['stays', [connection(2)], 1],
  ['turns out to be REST', [connection(2, 'HTTP/1.1')], 0],
  ['ends', [], 0],
  ['gives way to another new one', [connection(3)], 0],
])('a client with a silent connection to one pod that %s', async (_, later, errors) => {
  const answering = (...lists) => ({ rest: { json: async () => lists.shift() }, clock: new FakeClock(0) });
  const pods = [answering([], []), answering([connection(2)], later)];
  expect(
    await hotRodClientErrors(pods, { name: 'grid', statefulSet: {} }, undefined, { kinds: [], reasons: [] }),
  ).toHaveLength(errors);
});
