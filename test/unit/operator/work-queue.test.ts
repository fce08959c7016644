import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { WorkQueue } from '../../../src/operator/work-queue.js';

const NEVER = Number.POSITIVE_INFINITY;
const elapse = (milliseconds = 0) => vi.advanceTimersByTimeAsync(milliseconds);

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function queueOf(work, { slots = 4, urgent = '' } = {}) {
  const turns: string[] = [];
  const delays: number[] = [];
  const queue = new WorkQueue({
    slots,
    work: async (key) => work(key, turns.push(key)),
    groupOf: (key) => key[0],
    isUrgent: (key) => key === urgent,
    onError: (_key, _error, delay) => delays.push(delay),
  });
  return { queue, turns, delays };
}

const taking =
  (milliseconds: number, next = NEVER) =>
  () =>
    new Promise((resolve) => setTimeout(resolve, milliseconds, next));

test('a key that is added during its turn gets one more, afterwards', async () => {
  const { queue, turns } = queueOf(taking(100));
  for (let i = 0; i < 3; i++) queue.add('a');
  await elapse(99);
  expect(turns).toEqual(['a']);
  await elapse(1000);
  expect(turns).toEqual(['a', 'a']);
});

test('a key comes back when it asked to, or sooner when it is added', async () => {
  const { queue, turns } = queueOf(() => 2000);
  queue.add('a');
  await elapse(2000);
  expect(turns).toHaveLength(2);
  await elapse(500);
  queue.add('a');
  await elapse(1999);
  expect(turns).toHaveLength(3);
});

test('a key that always has more to do waits behind the others', async () => {
  const { queue, turns } = queueOf(taking(100, 0), { slots: 1 });
  for (const key of 'abc') queue.add(key);
  await elapse(450);
  expect(turns).toEqual([...'abcab']);
});

test('one group takes only half of the slots, and all together no more than there are', async () => {
  const { queue, turns } = queueOf(taking(100));
  for (const key of ['a1', 'a2', 'a3', 'a4', 'b1', 'c1', 'd1']) queue.add(key);
  await elapse();
  expect(turns).toEqual(['a1', 'a2', 'b1', 'c1']);
  expect(queue.depth).toBe(3);
});

test('an urgent key goes first, and is tried again within a second', async () => {
  const { queue, turns, delays } = queueOf((key) => (key === 'c' ? Promise.reject() : taking(10)()), {
    slots: 1,
    urgent: 'c',
  });
  for (const key of 'abc') queue.add(key);
  await elapse(20_000);
  expect(turns.slice(0, 3)).toEqual([...'acb']);
  expect(Math.max(...delays)).toBeLessThanOrEqual(1000);
});

test('the delay after errors grows to 30 s, outlasts an undecided turn, and starts over after a success', async () => {
  let result: unknown;
  const { queue, delays } = queueOf(() => result ?? Promise.reject());
  const onceWith = async (value: unknown) => {
    for (result of [value, undefined]) {
      queue.add('a');
      await elapse();
    }
    return delays.at(-1);
  };
  queue.add('a');
  await elapse(200_000);
  expect(delays[0]).toBeLessThanOrEqual(100);
  expect(Math.max(...delays)).toBeLessThanOrEqual(30_000);
  expect(await onceWith('undecided')).toBeGreaterThan(20_000);
  expect(await onceWith(NEVER)).toBeLessThanOrEqual(100);
});

test('once closed it lets the turns under way finish, and begins no more', async () => {
  const { queue, turns } = queueOf(taking(100, 0), { slots: 1 });
  for (const key of 'ab') queue.add(key);
  expect([...queue.close().keys()]).toEqual(['a']);
  queue.add('c');
  await elapse(1000);
  expect(turns).toEqual(['a']);
  expect(vi.getTimerCount()).toBe(0);
});
