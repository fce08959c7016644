import { expect, test } from 'vitest';
import { ServerClock } from '../../../src/kube/http/server-clock.js';

const START = Date.parse('2030-01-01T12:00:00Z');

test.each([
  ['the first is a minute fast', [60, 0, 0]],
  ['the last is a minute fast', [0, 0, 60]],
  ['one is a minute slow', [0, 0, -60]],
])("the server's time is within a second, where of its Date headers %s", (_, errors) => {
  let elapsed = 0;
  const clock = new ServerClock({ monotonic: () => elapsed, wall: () => 0 });
  for (const error of errors) {
    elapsed += 400;
    clock.observe(new Date(START + elapsed + error * 1000).toUTCString(), elapsed - 10);
  }
  expect(START + elapsed - clock.now()).toBeGreaterThanOrEqual(0);
  expect(START + elapsed - clock.now()).toBeLessThan(1000);
});
