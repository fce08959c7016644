import { expect, test } from 'vitest';
import { EngineError } from '../../../../src/upgrade/drivers/driver.js';
import { ConnectionPool } from '../../../../src/upgrade/drivers/pool.js';

function setUp() {
  const made: { isOpen: boolean; isClosed: boolean }[] = [];
  const pool = new ConnectionPool<(typeof made)[number]>({
    isOpen: ({ isOpen }) => isOpen,
    close: (connection) => Object.assign(connection, { isOpen: false, isClosed: true }),
  });
  const connect = async () => made[made.push({ isOpen: true, isClosed: false }) - 1];
  return { made, pool, acquire: (key: string) => pool.acquire(key, connect) };
}

test('callers share one connection to a server, also while it is being made', async () => {
  const { made, acquire } = setUp();
  const connections = [...(await Promise.all([acquire('a'), acquire('a')])), await acquire('a')];
  expect([made.length, new Set(connections).size]).toEqual([1, 1]);
});

test('a broken connection is not handed out, and is closed when it is replaced', async () => {
  const { pool, acquire } = setUp();
  const broken = Object.assign(await acquire('a'), { isOpen: false });
  expect(pool.get('a')).toBeUndefined();
  expect(await acquire('a')).not.toBe(broken);
  expect([broken.isClosed, pool.get('a')?.isOpen]).toEqual([true, true]);
});

test('a failed attempt does not stand in the way of the next', async () => {
  const { pool, acquire } = setUp();
  await expect(pool.acquire('a', () => Promise.reject(new Error('refused')))).rejects.toThrow('refused');
  expect((await acquire('a')).isOpen).toBe(true);
});

test('the connections to servers that are gone are closed', async () => {
  const { made, pool, acquire } = setUp();
  await Promise.all([acquire('a'), acquire('b')]);
  pool.keepOnly(['b']);
  expect(made.map(({ isClosed }) => isClosed)).toEqual([true, false]);
});

test('closing leaves nothing open, not even a connection that was being made', async () => {
  const { made, pool, acquire } = setUp();
  await acquire('a');
  const late = acquire('b');
  pool.close();
  await expect(late).rejects.toBeInstanceOf(EngineError);
  expect(made.map(({ isClosed }) => isClosed)).toEqual([true, true]);
});
