import { expect, test } from 'vitest';
import { EngineError, PermanentError } from '../../../../src/upgrade/drivers/driver.js';
import { ProgressTracker } from '../../../../src/upgrade/reconciler/progress-tracker.js';

function watch() {
  let now = 0;
  const progress = new ProgressTracker({ monotonic: () => now });
  /** One second later. Gives the seconds without progress. */
  function look(view, { stage = 'Replicating', health = 'complete', force = false } = {}) {
    now += 1000;
    const green = { health, view: { runId: 'run', replicas: 'inSync', ...view } };
    const record = { stage, done: ['provision'] };
    return (
      progress.measure({ record, desired: { state: 'Switched', force }, blue: { view: {} }, green }).stalledFor / 1000
    );
  }
  return { progress, look };
}

function afterAMinute(second: (i: number) => [view: object, circumstances?: object]) {
  const { look } = watch();
  return Array.from({ length: 60 }, (_, i) => look(...second(i))).at(-1);
}

const copying = (bytesCopied: number, bytesTotal: number) => ({
  stream: 'copying',
  progress: { bytesCopied, bytesTotal },
});
const behind = (bytesCopied: number, lagBytes: number) => ({ stream: 'behind', progress: { bytesCopied, lagBytes } });

test.each([
  ['a copy with ever less left', (i) => [copying(10 * i, 1000 + i)]],
  ['a copy that has outgrown the guess at its size', (i) => [{ ...copying(i, i), copyPosition: i }]],
  ['a lag that shrinks', (i) => [behind(i, 1000 - i)]],
  ['a pass that goes on', (i) => [{ stream: 'close', backlog: `${i} entries` }]],
  ['a new copy after a restart', (i) => [{ ...copying(i % 40, 100), runId: `${i < 40}` }]],
  ['a new copy after a stream that had lasted', (i) => [i < 20 ? { stream: 'close' } : copying(i, 100)]],
])('%s is progress', (_, second) => {
  expect(afterAMinute(second)).toBe(0);
});

test.each([
  ['live writes during a copy that is stuck', (i) => [copying(i, 1000 + i)]],
  ['a copy that starts over', (i) => [copying(i % 5, 1000)]],
  ['the same, where loading fails the probe', (i) => [copying(i % 5, 1000), { health: i % 5 ? 'starting' : 'ready' }]],
  ['a lag that grows', (i) => [behind(i, 1000 + i)]],
  ['a pass that starts over', (i) => [{ stream: 'close', backlog: `${i % 5} entries` }]],
  ['replicas that never catch up', (i) => [{ ...behind(i, 0), stream: 'close', replicas: 'syncing' }]],
  [
    'a stream that breaks as soon as it has caught up',
    (i) => (i % 5 === 3 ? [{ stream: 'close' }, { stage: 'Prepared' }] : [copying(i % 5, 1000)]),
  ],
])('%s is none', (_, second) => {
  expect(afterAMinute(second)).toBeGreaterThan(40);
});

test('an error that only a person can mend is overdue at once, until something else is asked for', () => {
  const { progress, look } = watch();
  look({ stream: 'close' });
  progress.noteError(new EngineError('no answer'));
  expect(look({ stream: 'close' })).toBe(0);
  progress.noteError(new PermanentError('refused'));
  expect(look({ stream: 'close' })).toBe(Number.POSITIVE_INFINITY);
  expect(look({ stream: 'close' }, { force: true })).toBe(0);
});
