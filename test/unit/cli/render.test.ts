import { expect, test } from 'vitest';
import { age } from '../../../src/cli/render/age.js';
import { deployLines, editLines } from '../../../src/cli/render/changes.js';
import { historyLines } from '../../../src/cli/render/history.js';
import { overviewLines, statusLines } from '../../../src/cli/render/status.js';
import { cause, printed, report, verdict } from './builders.js';

const failed = verdict('web', 'failed', { causes: [cause({ count: 3, logs: ['DATABASE_URL is not set'] })] });
const change = (action: string, name = 'web', fields = {}) => ({
  action,
  kind: 'Deployment',
  namespace: 'shop',
  name,
  ...fields,
});
const deployed = (outcome: string, fields) => report(outcome, { changes: [], restored: [], dropped: [], ...fields });

test('a failed deploy shows its changes, the cause, and the state after the restore', async () => {
  const restored = [verdict('web', 'complete', { revision: 5, message: '3 of 3 pods updated and available' })];
  const changes = [change('configured'), change('restored')];
  expect(await printed(deployLines(deployed('failed', { workloads: [failed], changes, restored })))).toBe(
    `Changes, from the start:
deployment/web configured
deployment/web restored

✗ deployment/web revision 4 failed: 0 of 3 pods updated and available
  CrashLoop: exited with code 1, 3 times
    pod web-x2x9c and 2 more, container app
    │ DATABASE_URL is not set
    Hint: Read the log.

After the restore:
✓ deployment/web revision 5 complete: 3 of 3 pods updated and available

✗ the end
`,
  );
});

test('a dry run shows coloured diffs and the dropped objects', async () => {
  const changes = [change('configured', 'web', { diff: '--- live\n+++ new\n@@ -1 +1 @@\n-a: 1\n+a: 2\n' })];
  const dropped = [{ kind: 'ConfigMap', namespace: 'shop', name: 'old' }];
  const text = await printed(deployLines(deployed('complete', { dryRun: true, changes, dropped })), { columns: 80 });
  expect(text).toContain('deployment/web would be configured');
  expect(text).toContain('\x1b[31m-a: 1\x1b[39m\n  \x1b[32m+a: 2');
  expect(text).toContain('still in the cluster:\n  configmap/old');
});

test('a change that was not waited for claims no verdict', async () => {
  const workloads = [verdict('web', 'complete', { message: 'restarted' })];
  const lines = editLines(report('complete', { workloads, changes: [change('restarted')] }), false);
  expect(await printed(lines)).toBe('✓ deployment/web restarted\n');
});

test('the overview has trouble on top, with namespaces and causes', async () => {
  const workloads = [verdict('api'), verdict('slow', 'progressing', { namespace: 'lab' }), failed];
  const text = await printed(overviewLines(report('failed', { workloads }), true));
  expect(text).toMatch(
    /^✗ deployment\/web in shop .*CrashLoop.*deployment\/slow in lab.*shop +deployment\/api +complete/s,
  );
  expect(text).toMatch(/3 workloads: 1 failed, 1 progressing, 1 complete\n$/);
});

test('namesakes in two namespaces are told apart', async () => {
  const workloads = [verdict('web'), verdict('web', 'complete', { namespace: 'lab' })];
  expect(await printed(statusLines(report('complete', { workloads })))).toMatch(/web in shop .*\n.*web in lab /);
});

test('history says when, which images, why, and which revision failed or is current', async () => {
  const row = (revision: number, fields) => ({
    ...verdict('web'),
    revision,
    created: '2024-01-01T00:00:00Z',
    ...fields,
  });
  const revisions = [
    row(9, { images: ['web:2'], result: 'failed', changeCause: 'new\ncart' }),
    row(10, { images: ['web:1', 'init:1'], current: true, changeCause: null }),
  ];
  expect(await printed(historyLines(report('complete', { revisions }), Date.parse('2024-01-03T05:00:00Z')))).toBe(
    `deployment/web
REVISION   AGE    STATE     IMAGES         CHANGE-CAUSE
9          2d5h   failed    web:2          new\\ncart
10         2d5h   current   web:1,init:1   <none>
`,
  );
});

test.each([
  [-5, '0s'],
  [119, '119s'],
  [120, '2m'],
  [599, '9m59s'],
  [3 * 3600 - 1, '179m'],
  [3 * 3600 + 60, '3h1m'],
  [47 * 3600, '47h'],
  [729 * 86_400, '729d'],
  [731 * 86_400, '2y1d'],
])('an age of %i seconds reads %s', (seconds, text) =>
  expect(age(new Date(0).toISOString(), seconds * 1000)).toBe(text),
);
