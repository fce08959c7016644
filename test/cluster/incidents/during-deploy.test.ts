import { expect } from 'vitest';
import { gate } from '../../support/deploy/deploys.js';
import { scale } from '../../support/deploy/incidents.js';
import { modeOf, settings, ship, UNDO } from '../../support/deploy/releases.js';
import { test } from '../../support/fixture.js';
import { deployment, neverReady } from '../../support/objects.js';

const BY_HAND = {
  'delete configmap/settings': /configmap\/settings was deleted/,
  'patch configmap/settings -p \'{"data":{"MODE":"z"}}\'': /configmap\/settings: data.MODE was changed from "b" to "z"/,
};

test('what a person edits or deletes in mid-deploy makes it superseded', async ({ files, rollwright }) => {
  const words = ship(files, [settings('b')]);
  for (const [command, said] of Object.entries(BY_HAND)) {
    await rollwright.ends('complete', ship(files, [settings('a')]));
    const { message } = await rollwright.ends('superseded', [...words, '--check', `kubectl ${command}`]);
    expect(message).toMatch(said);
  }
  await rollwright.ends('superseded', 'status release/shop');
  await rollwright.ends('complete', [...words, '--check', 'kubectl label configmap/settings seen=yes']);
  await rollwright.ends('complete', 'status release/shop');
});

test('a failing deploy that is scaled to zero, or whose canary is deleted, is superseded', async ({
  cluster,
  files,
  rollwright,
}) => {
  await rollwright.ends('complete', ship(files, [deployment('web', { replicas: 1 })]));
  const stuck = ship(files, [deployment('web', { replicas: 1, container: neverReady() })], '--json');
  const stepping = rollwright.start([...stuck, '--steps', '1']);
  await stepping.printed(/canary: /);
  await cluster.kubectl(['delete', 'deploy', '-l', 'rollwright.dev/canary']);
  expect((await stepping.finished).report).toMatchObject({
    outcome: 'superseded',
    message: expect.stringMatching(/the canary of deployment\/web was deleted/),
  });

  const rolling = rollwright.start(stuck);
  await rolling.printed(/deployment\/web configured/);
  await scale(cluster, 0);
  expect((await rolling.finished).report).toMatchObject({
    outcome: 'superseded',
    // The first deploy never came to the Deployment, so no one has changed it by hand.
    drift: [],
    message: expect.stringMatching(/scaled to zero/),
  });
});

test('a Lease that was merely deleted is taken again', async ({ files, rollwright }) => {
  await rollwright.ends('complete', ship(files, [settings('a')], '--check', 'kubectl delete lease/rollwright.shop'));
});

test('an undo stops a running deploy, says whose, and goes no further back', async ({ cluster, files, rollwright }) => {
  for (const mode of ['a', 'b']) await rollwright.ends('complete', ship(files, [settings(mode)]));
  const running = rollwright.start(ship(files, [settings('c')], '--check', 'sleep 100', '--json'));
  await running.printed(/checking/);
  expect((await rollwright.ends('complete', UNDO)).message).toMatch(
    new RegExp(`stopped a deploy .*process ${running.pid}.*is on revision 2`),
  );
  const { report } = await running.finished;
  expect([report.outcome, report.rolledBack, report.workloads[0].causes[0].code]).toEqual(['failed', true, 'Aborted']);
  expect(await modeOf(cluster)).toBe('b');
});

test('of two pipelines, the one that waited says so, or stops for --if-revision', async ({
  cluster,
  files,
  rollwright,
}) => {
  await rollwright.ends('complete', ship(files, [settings('a')], '--if-revision', '0'));
  const check = gate(files);
  const newer = rollwright.start(ship(files, [settings('newer')], ...check.flag));
  await newer.printed(check.begun);
  const [guarded, older] = [['--if-revision', '1'], []].map((flags) =>
    rollwright.start(ship(files, [settings('older')], ...flags, '--json')),
  );
  for (const waiting of [guarded, older]) await waiting.printed(/waiting for release/);
  check.open();
  expect((await guarded.finished).report.outcome).toBe('superseded');
  expect((await older.finished).report.warnings.join()).toMatch(
    new RegExp(`process ${newer.pid}.* left release/shop at revision 2`),
  );
  await rollwright.ends('superseded', `${UNDO} --if-revision 2`);
  expect(await modeOf(cluster)).toBe('older');
});

test('status --fail-fast ends at the first failure', async ({ cluster, rollwright }) => {
  await cluster.apply(
    deployment('slow', { replicas: 1, container: neverReady() }),
    deployment('wrong', { replicas: 1, image: 'web:404' }),
  );
  const { workloads } = await rollwright.ends('failed', 'status --fail-fast');
  expect(workloads.map(({ outcome }) => outcome)).toEqual(['failed', 'progressing']);
});
