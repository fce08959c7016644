import { describe, expect, test } from 'vitest';
import { CLOSE_BYTES } from '../../../../../src/upgrade/drivers/driver.js';
import { slotNameOf } from '../../../../../src/upgrade/drivers/postgres/replication/subscriptions.js';
import type { DatabaseStatus, ServerStatus } from '../../../../../src/upgrade/drivers/postgres/status.js';
import { viewOf } from '../../../../../src/upgrade/drivers/postgres/view.js';

type Slot = ServerStatus['slots'][number];
/** What differs from a healthy upgrade. Changes to a database or slot go to the last one, so each must be looked at. */
type Changes = Partial<ServerStatus> & {
  each?: Partial<DatabaseStatus>;
  shop?: Partial<DatabaseStatus>;
  slot?: Partial<Slot>;
  extra?: Partial<DatabaseStatus>;
};

const database = (name: string, changes: Partial<DatabaseStatus> = {}): DatabaseStatus => ({
  oid: name,
  name,
  token: null,
  subscription: null,
  tables: 2,
  bytes: 100,
  unpublished: [],
  hasTruncatedPartition: false,
  subscribedTables: 0,
  copiedTables: 0,
  ...changes,
});
const slotOf = (name: string, changes: Partial<Slot> = {}) => ({
  name: slotNameOf(name),
  isLost: false,
  lag: 0,
  ...changes,
});

function server({ each, shop, slot, extra, ...changes }: Changes, usual: Partial<DatabaseStatus> = {}): ServerStatus {
  return {
    identity: '7001',
    hasReplicationRole: true,
    drainedToken: null,
    freeConnections: 90,
    closeStandbys: 0,
    rowsInFlight: 0,
    longTransaction: null,
    databases: [
      database('postgres', { ...usual, tables: 0, bytes: 0, subscription: null, ...each }),
      database('audit', { ...usual, ...each }),
      database('shop', { ...usual, ...each, ...shop }),
      ...(extra ? [database('extra', extra)] : []),
    ],
    slots: [slotOf('audit'), slotOf('shop', slot)],
    ...changes,
  };
}

/** Each subscription also holds the table of markers. */
const SUBSCRIBED = { token: 'own', subscription: { oid: '1', isRunning: true }, subscribedTables: 3, copiedTables: 3 };
const subscriber = (changes: Changes = {}) => server({ slots: [], ...changes }, SUBSCRIBED);

/** The view of green while blue serves. */
const green = (own: Changes = {}, blue: Changes = {}) => viewOf(subscriber(own), server(blue), 'green', false);
/** The view of blue while green serves. */
const blue = (own: Changes = {}, green: Changes = {}) => viewOf(subscriber(own), server(green), 'blue', true);

const LONG_TRANSACTION = { longTransaction: { pid: 42, user: 'app' } };

describe('a side has every write', () => {
  const fenced = { each: { token: 'abc' } };
  const drained = { drainedToken: 'abc' };

  test("once it was drained behind the other side's present fence", () => {
    expect([green(drained, fenced).hasAll, blue(drained, fenced).hasAll]).toEqual([true, true]);
  });

  test('not by having no lag', () => {
    expect(green({}, fenced)).toMatchObject({ stream: 'close', hasAll: false });
  });

  test('not while the other side has no fence, although neither then has a token', () => {
    expect(green().hasAll).toBe(false);
  });

  test('not after a drain behind an earlier fence', () => {
    expect(green({ drainedToken: 'earlier' }, fenced).hasAll).toBe(false);
  });

  test('not while one database is open, or behind another fence', () => {
    expect(green(drained, { ...fenced, shop: { token: null } }).hasAll).toBe(false);
    expect(green(drained, { ...fenced, shop: { token: 'later' } }).hasAll).toBe(false);
  });

  test('not when the other side shows no database', () => {
    expect(green(drained, { databases: [] }).hasAll).toBe(false);
  });

  test('not when the other side does not answer', () => {
    const view = viewOf(subscriber(drained), undefined, 'green', false);
    expect(view).toMatchObject({ hasAll: false, canFollow: false, stream: 'connecting', dropped: undefined });
  });
});

describe('a side takes writes', () => {
  test('until every database is fenced', () => {
    expect(green({ each: { token: null } })).toMatchObject({ acceptsWrites: true, isSealed: false });
    expect(green()).toMatchObject({ acceptsWrites: false, isSealed: true });
  });

  test('when its fence is only partly up, which also shows', () => {
    expect(green({ shop: { token: null } })).toMatchObject({ acceptsWrites: true, isSealed: true });
  });
});

test('a new data directory shows as another run, and as empty', () => {
  expect(green()).toMatchObject({ runId: '7001', isEmpty: false });
  expect(green({ identity: '7002', hasReplicationRole: false })).toMatchObject({ runId: '7002', isEmpty: true });
});

describe('replication', () => {
  test('needs no subscription or slot in a database without tables', () => {
    expect(green()).toMatchObject({ stream: 'close', canFollow: true, dropped: undefined });
  });

  test('is not set up until the subscriber is fenced', () => {
    expect(green({ shop: { token: null } }).stream).toBe('none');
  });

  test('is not set up while a database with tables has no subscription', () => {
    expect(green({ shop: { subscription: null } }).stream).toBe('none');
  });

  test('names the database whose worker has stopped', () => {
    expect(green({ shop: { subscription: { oid: '1', isRunning: false } } })).toMatchObject({
      stream: 'connecting',
      streamProblem: expect.stringContaining('stopped applying the changes to the database "shop"'),
    });
  });

  test('is connecting while a slot has no reader, or is missing', () => {
    expect(green({}, { slot: { lag: null } }).stream).toBe('connecting');
    expect(green({}, { slots: [slotOf('audit')] }).stream).toBe('connecting');
  });

  test("is copying until the last table is ready, and counts only the user's tables", () => {
    expect(green({ shop: { copiedTables: 2, bytes: 30 } })).toMatchObject({
      stream: 'copying',
      awaits: 'the copy, with 3 of 4 tables done',
      progress: { bytesCopied: 130, bytesTotal: 200 },
    });
  });

  test('never reports fewer than no tables done, or more bytes than the total', () => {
    expect(green({ each: { copiedTables: 0, bytes: 100 } })).toMatchObject({
      awaits: 'the copy, with 0 of 4 tables done',
      progress: { bytesCopied: 300, bytesTotal: 300 },
    });
  });

  test('is close only while the largest lag is small', () => {
    expect(green({}, { slot: { lag: CLOSE_BYTES } }).stream).toBe('close');
    expect(green({}, { slot: { lag: CLOSE_BYTES + 1 } })).toMatchObject({
      stream: 'behind',
      progress: { lagBytes: CLOSE_BYTES + 1 },
    });
  });

  test('is behind while a long transaction writes, since the fence would end it', () => {
    expect(green({}, LONG_TRANSACTION)).toMatchObject({
      stream: 'behind',
      awaits: 'a long transaction to end (process 42 of "app")',
    });
  });

  test('waits for a long transaction before it is first set up, but not before it is repaired', () => {
    const unsubscribed = { each: { subscription: null } };
    expect(green({ ...unsubscribed, hasReplicationRole: false }, LONG_TRANSACTION).stream).toBe('behind');
    expect(green(unsubscribed, LONG_TRANSACTION).stream).toBe('none');
  });
});

describe('a side can subscribe', () => {
  test('only to a side that still has the replication role', () => {
    expect(blue({}, { hasReplicationRole: false }).canFollow).toBe(false);
  });

  test('only while each of its databases has a slot there', () => {
    expect(blue().canFollow).toBe(true);
    expect(blue({}, { slots: [slotOf('audit')] }).canFollow).toBe(false);
  });

  test('although a database that it lacks has no slot', () => {
    expect(blue({}, { extra: {} }).canFollow).toBe(true);
  });
});

describe('the subscriber lacks data for good', () => {
  test.each([
    ['a partition was emptied behind its root', { shop: { hasTruncatedPartition: true } }, 'TRUNCATE of a partition'],
    ['its slot was lost', { slot: { isLost: true } }, 'in the database "shop" that max_slot_wal_keep_size'],
  ])('once %s, before the switch and after it', (_, publisher, text) => {
    for (const view of [green({}, publisher), blue({}, publisher)])
      expect(view).toMatchObject({ stream: 'none', dropped: expect.stringContaining(text) });
  });

  test('once a database is created before the switch, even an empty one', () => {
    expect(green({}, { extra: { tables: 0 } })).toMatchObject({
      stream: 'none',
      dropped: expect.stringContaining('lacks the database "extra"'),
    });
  });

  test('but not by a database created after the switch, which can be dropped again', () => {
    expect(blue({}, { extra: { tables: 1 } })).toMatchObject({
      stream: 'connecting',
      streamProblem: expect.stringContaining('lacks the database "extra"'),
      dropped: undefined,
    });
  });

  test('but not before it has been given the schema', () => {
    expect(green({ hasReplicationRole: false, databases: [] }).dropped).toBeUndefined();
  });

  test('and the side that serves never does', () => {
    const other = subscriber({ shop: { hasTruncatedPartition: true } });
    expect(viewOf(server({}), other, 'blue', false).dropped).toBeUndefined();
    expect(viewOf(server({}), other, 'green', true).dropped).toBeUndefined();
  });
});
