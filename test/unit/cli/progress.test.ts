import { stripVTControlCharacters } from 'node:util';
import { afterEach, expect, test, vi } from 'vitest';
import { openProgress } from '../../../src/cli/progress/open.js';
import { progressTable } from '../../../src/cli/progress/table.js';
import { cause, printed, screenOf, verdict } from './builders.js';

const event = (...args: Parameters<typeof verdict>) => ({ type: 'workload', workload: verdict(...args) });

afterEach(() => void vi.useRealTimers());

test.each([
  ['a pipe', undefined, {}],
  ['a dumb terminal', { columns: 200 }, { TERM: 'dumb' }],
])('%s gets one line for each change, and each cause once', async (_, size, env) => {
  const { screen, written } = await screenOf(size, env);
  const progress = await openProgress(screen);
  progress.report(event('settled'));
  progress.report(event('web', 'progressing'));
  progress.report(event('web', 'progressing', { causes: [cause({ message: 'once' })] }));
  progress.report(event('web', 'failed', { causes: [cause({ message: 'twice' })] }));
  progress.report({ type: 'warning', message: 'mind' });
  expect(written.join('').split('\n')).toEqual([
    'deployment/web: 0 of 3 pods updated and available',
    'deployment/web: CrashLoop: once (pod web-x2x9c, container app)',
    'deployment/web: failed, 0 of 3 pods updated and available',
    'warning: mind',
    '',
  ]);
});

test('the table keeps trouble on top, causes under their workload, and counts what does not fit', async () => {
  const well = Array.from({ length: 50 }, (_, i) => verdict(`app${i}`));
  expect(await printed(progressTable([...well, verdict('web', 'failed', { causes: [cause()] })], 80, 5))).toBe(
    `  WORKLOAD         REVISION  UPDATED  AVAILABLE  OLD  STATE
✗ deployment/web   4         1/3      0/3        3    failed
    CrashLoop: exited with code 1, 3 times
✓ deployment/app0  4         1/3      0/3        3    complete
  and 49 complete
`,
  );
});

test('a terminal gets one frame for many events, within its width and height, and none after the end', async () => {
  const { screen, written } = await screenOf({ columns: 40, rows: 8 });
  const progress = await openProgress(screen);
  vi.useFakeTimers();
  const causes = [cause({ message: 'long '.repeat(40) })];
  for (let i = 0; i < 100; i++) progress.report(event(`${'long-'.repeat(9)}${i}`, 'progressing', { causes }));
  vi.advanceTimersByTime(250);
  const frame = stripVTControlCharacters(written.join(''));
  expect(frame.match(/WORKLOAD/g)).toHaveLength(1);
  expect(frame.split('\n').length).toBeLessThanOrEqual(8);
  expect(frame).not.toMatch(/.{41}/);
  expect(frame).toContain('progressing');

  progress.close();
  expect(vi.getTimerCount()).toBe(0);
});
