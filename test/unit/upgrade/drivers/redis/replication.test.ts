import { describe, expect, test } from 'vitest';
import { clientsOf } from '../../../../../src/upgrade/drivers/redis/connection/clients.js';
import { memoryLimit } from '../../../../../src/upgrade/drivers/redis/connection/container.js';
import { Info } from '../../../../../src/upgrade/drivers/redis/connection/info.js';
import { initialStateNote } from '../../../../../src/upgrade/drivers/redis/notes.js';
import { syncErrorIn } from '../../../../../src/upgrade/drivers/redis/replication/log.js';
import { replicationBufferSettings } from '../../../../../src/upgrade/drivers/redis/replication/overrides.js';
import { upstreamAfterUpgrade } from '../../../../../src/upgrade/drivers/redis/replication/replicas.js';
import { evict, evictionDecision } from '../../../../../src/upgrade/drivers/redis/switchover/evict.js';
import { versionError, versionOfImage } from '../../../../../src/upgrade/drivers/redis/versions.js';
import { viewOf } from '../../../../../src/upgrade/drivers/redis/view.js';

const MIB = 2 ** 20;
const commands = { known: new Set(['get', 'set']), writes: new Set(['set']) };
const linesOf = (fields, between, after) =>
  Object.entries(fields)
    .map((pair) => pair.join(between))
    .join(after);

describe('the view of a Redis 7.0 that follows a Redis 8', () => {
  const stream = { master_replid: 'new', master_repl_offset: 1000 };
  const replica = { role: 'slave', slave_read_only: 1, cmdstat_replicaof: 'calls=1,failed_calls=0' };
  const sealed = { ...replica, master_host: '127.0.0.1', master_port: 0 };
  const unlinked = { master_link_status: 'down', master_replid: 'old' };

  function view(own = {}, source = {}, { hasReplicationUser = true, notes = {} } = {}) {
    const info = (fields) => new Info(linesOf(fields, ':', '\r\n'));
    const link = { master_host: 'there', master_port: 6379, master_link_status: 'up' };
    const past = { master_replid2: 'old', second_repl_offset: 1001, repl_backlog_active: 1 };
    const ownInfo = info({ redis_version: '7.0.12', run_id: 'run', ...stream, ...replica, ...link, ...own });
    const leader = info({ redis_version: '8.6.2', role: 'master', ...stream, ...past, ...source });
    const other = { address: 'there', status: { info: leader, hasReplicationUser, commands } };
    return viewOf({ name: 'cache', info: ownInfo, hasReplicationUser, commands }, other, {
      port: 6379,
      leader: 0,
      notes,
    });
  }

  test('it has all only once the source is sealed, and at the same place in the same history', () => {
    expect(view({}, sealed).hasAll).toBe(true);
    expect(view().hasAll).toBe(false);
    expect(view({}, { ...sealed, slave_read_only: 0 }).hasAll).toBe(false);
    for (const own of [{ master_repl_offset: 999 }, { master_replid: 'old' }, { master_sync_in_progress: 1 }])
      expect(view(own, sealed).hasAll).toBe(false);
  });

  test('it can follow only while a partial resync would succeed', () => {
    expect(view(unlinked)).toMatchObject({ canFollow: true, stream: 'connecting' });
    expect(view(unlinked, { repl_backlog_first_byte_offset: 1002 })).toMatchObject({
      canFollow: false,
      stream: 'copying',
    });
    expect(view({ ...unlinked, master_repl_offset: 1001 }).canFollow).toBe(false);
    expect(view(unlinked, { master_replid2: 'other' }).canFollow).toBe(false);
  });

  test('it has no stream once the source has forgotten the login, though it keeps trying', () => {
    expect(view(unlinked, {}, { hasReplicationUser: false })).toMatchObject({ stream: 'none', isAttached: true });
    expect(view(sealed)).toMatchObject({ stream: 'none', isAttached: false, acceptsWrites: false });
  });

  test('it is close only with a small lag, and a full copy on its disk', () => {
    const rewriting = { aof_enabled: 1, aof_rewrite_in_progress: 1 };
    expect(view().stream).toBe('close');
    expect(view({}, { master_repl_offset: 10 * MIB }).stream).toBe('behind');
    expect(view({ ...rewriting, second_repl_offset: -1 }).stream).toBe('behind');
    expect(view({ ...rewriting, second_repl_offset: 500 }).stream).toBe('close');
  });

  test('errors from before the upgrade are no dropped writes, unless it has restarted since', () => {
    const notes = initialStateNote({ name: 'cache' }, { incarnation: 'run', errors: 3 });
    expect(view({ unexpected_error_replies: 3 }, {}, { notes }).dropped).toBeUndefined();
    expect(view({ unexpected_error_replies: 5 }, {}, { notes }).dropped).toBe('could not apply 2 writes (see its log)');
    expect(view({ unexpected_error_replies: 3, run_id: 'next' }, {}, { notes }).dropped).toContain('3 writes');
  });

  test('reads and failed writes are no writes taken', () => {
    const failed = { cmdstat_get: 'calls=9,failed_calls=0', cmdstat_set: 'calls=2,rejected_calls=5,failed_calls=2' };
    expect(view(failed).tookWrites).toBe(false);
    expect(view({ cmdstat_set: 'calls=3,failed_calls=2' }).tookWrites).toBe(true);
  });
});

describe('versions', () => {
  test.each([
    ['redis:7.2.4', 'docker.io/valkey/valkey:9.0-alpine', true],
    ['redis:7.4', 'valkey:latest', false],
    ['redis:7.2', 'redis:7.0.12@sha256:abc', false],
    ['redis:7.4', 'redis:7', true],
    ['redis:8.6', 'redis:8.4', false],
    ['redis:8.6', 'redis', true],
    ['valkey:8.1', 'redis:7.2', true],
    ['valkey:9.0', 'redis:8.6', false],
    ['valkey:9.0', 'valkey:8.1', false],
  ])('%s to %s is possible: %s', (from, to, isPossible) => {
    expect(versionError(versionOfImage(from), versionOfImage(to)) === undefined).toBe(isPossible);
  });

  test.each(['shop/redis:1.4', 'shop/my-redis:6.0', 'redis:5000/cache'])('%s says nothing of its version', (image) => {
    expect(versionOfImage(image)).toBeUndefined();
  });
});

describe('the room for the stream', () => {
  const current = {
    maxmemory: '0',
    'repl-backlog-size': `${MIB}`,
    'client-output-buffer-limit': `slave ${256 * MIB} 1 60`,
  };
  const backlog = (settings, used, memory) =>
    replicationBufferSettings(
      { ...current, ...settings },
      used * MIB,
      memoryLimit({ resources: { limits: { memory } } }),
    )['repl-backlog-size'] / MIB;

  test('comes out of spare memory, and never shrinks', () => {
    expect(backlog({}, 100, undefined)).toBe(64);
    expect(backlog({}, 100, '180Mi')).toBe(10);
    expect(backlog({ maxmemory: `${120 * MIB}` }, 100, '1G')).toBe(5);
    expect(backlog({ maxmemory: `${100 * MIB}` }, 101, undefined)).toBe(1);
    expect(backlog({ 'repl-backlog-size': `${512 * MIB}` }, 100, undefined)).toBe(512);
  });

  test("leaves the replicas' buffer alone under a tight limit", () => {
    expect(replicationBufferSettings(current, 100 * MIB, 200 * MIB)).not.toHaveProperty('client-output-buffer-limit');
    expect(replicationBufferSettings(current, 0, 1024 * MIB)['client-output-buffer-limit']).toBe(
      `replica ${512 * MIB} 0 0`,
    );
  });
});

describe('an eviction', () => {
  const container = { livenessProbe: { exec: {}, timeoutSeconds: 3 } };
  const line = (fields) =>
    linesOf(
      { id: 7, addr: '10.1.0.9:500', laddr: '10.1.0.2:6379', name: '', age: 0, flags: 'N', cmd: 'get', ...fields },
      '=',
      ' ',
    );
  const local = { addr: '127.0.0.6:500' };

  test.each([
    ['a client', {}, 'kill'],
    ['a replica', { flags: 'S' }, 'keep'],
    ['a replica in its handshake', { user: 'rollwright-link' }, 'keep'],
    ['a TCP probe', { cmd: 'NULL' }, 'unsure'],
    ['a silent client', { cmd: 'NULL', age: 2 }, 'kill'],
    ['an exec probe', { ...local, cmd: 'ping', age: 3 }, 'unsure'],
    ['an exec probe on a Unix socket', { addr: '/run/redis:0', laddr: '/run/redis:0' }, 'unsure'],
    ['a writer behind a mesh', { ...local, cmd: 'set' }, 'kill'],
    ['a reader behind a mesh, once no probe could last as long', { ...local, age: 4 }, 'kill'],
  ])('meets %s', (_, fields, decision) => {
    expect(evictionDecision(clientsOf(line(fields))[0], { container, commands })).toBe(decision);
  });

  test('is not over while a connection that may be a probe lingers', async () => {
    const count = (age: number) =>
      evict({
        container,
        commands,
        connection: { send: async () => line({ ...local, age }), pipelineOrThrow: async () => [] },
      });
    expect([await count(1), await count(2)]).toEqual([0, 1]);
  });
});

test.each([
  ['cache-0.cache', 'cache-1-0.peers'],
  ['cache-1-0.cache', 'cache-1-0.peers'],
  ['10.1.0.2', 'cache-1-0.peers'],
  ['', 'cache-1-0.peers'],
  ['cache-1-0.peers.shop.svc', 'cache-1-0.peers.shop.svc'],
  ['cache-primary', 'cache-primary'],
])("green's replicas that start with %j end on %s", (host, lasting) => {
  const to = { name: 'cache-1', statefulSet: { spec: { serviceName: 'peers' } } };
  expect(upstreamAfterUpgrade({ host }, { from: { name: 'cache' }, to, leader: 0, notes: {} }).host).toBe(lasting);
});

test("of a server's log only the cause of the last failed sync is taken, and never data", () => {
  const log = (...messages) => messages.map((message) => `1:S 30 Dec 2026 02:13:30.817 ${message}`).join('\n');
  const command = "# == CRITICAL == This replica is sending an error to its master: 'I/O error secret'";
  expect(
    syncErrorIn(
      log(
        '# I/O error trying to sync with MASTER: connection lost',
        '* MASTER <-> REPLICA sync: Loading DB in memory',
        "# Can't handle RDB format version 13",
        '# Failed trying to load the MASTER synchronization DB from disk: Invalid argument',
        '* Reconnecting to MASTER 10.0.0.1:6379 after failure',
        '# Unable to AUTH to MASTER: -WRONGPASS invalid username-password pair or user is disabled.',
        command,
      ),
    ),
  ).toBe("Can't handle RDB format version 13");
  expect(syncErrorIn(log(command))).toBeUndefined();
  expect(syncErrorIn(log("# Error reply to PING from master: '-ERR secret'"))).toBe(
    'Error reply to PING from master: …',
  );
});
