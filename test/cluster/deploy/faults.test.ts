import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { connect } from '../../../src/index.js';
import { gate } from '../../support/deploy/deploys.js';
import {
  configured,
  configuredWeb,
  expireLease,
  inNamespace,
  modeOf,
  modesOf,
  namesOf,
  settings,
  ship,
  UNDO,
  WRITES,
} from '../../support/deploy/releases.js';
import { test } from '../../support/fixture.js';
import { configMap, deployment, neverReady, statefulSet } from '../../support/objects.js';

/** A release without pods, for tests that are about its writes. */
const podless = (MODE: string) => [
  settings(MODE),
  configMap(`only-${MODE}`, {}),
  deployment('web', { replicas: 0, container: configured }),
  statefulSet('db', { replicas: 0, container: configured }),
];
const good = () => [settings('a'), deployment('web', { replicas: 1 })];
const stuck = () => [settings('b'), deployment('web', { replicas: 1, image: 'web:2', container: neverReady() })];
const untilStuck = (cluster) =>
  cluster.until('a new pod', async () => (await cluster.images('web')).includes('web:2 (unready)'));

async function expectGood(cluster) {
  assert.equal(await modeOf(cluster), 'a');
  await cluster.expectImages('web', ['web:1']);
}

function refuseRestoreOfSettings(proxy) {
  const isRestore = ({ headers }) => /json-patch/.test(headers['content-type']);
  proxy.inject({ write: true, path: /settings/, where: isRestore }, { status: 422, message: 'a policy says no' });
}

test('a second deploy waits for the first, and names it', async ({ cluster, rollwright, files }) => {
  const check = gate(files);
  const first = rollwright.start(ship(files, podless('a'), ...check.flag, '--json'));
  await first.printed(check.begun);
  const impatient = await rollwright.ends('failed', ship(files, podless('c'), '--timeout', '2s'));
  assert.match(impatient.message, /is held by a deploy.*nothing was changed/);
  assert.match((await rollwright.ends('progressing', 'status release/shop --watch=false')).message, /being changed by/);

  const second = rollwright.start(ship(files, podless('b'), '--json'));
  await second.printed(new RegExp(`held by a deploy on .*process ${first.pid}`));
  assert.equal(await modeOf(cluster), 'a');
  check.open();
  const reports = [(await first.finished).report, (await second.finished).report];
  assert.deepEqual(
    reports.map(({ outcome, release }) => `${outcome} ${release.revision}`),
    ['complete 1', 'complete 2'],
  );
  assert.equal(await modeOf(cluster), 'b');
});

test('a Lease that is being renewed is not taken, whatever time it bears', async ({ cluster, rollwright, files }) => {
  const lease = (n: number) => ({
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: { name: 'rollwright.shop' },
    spec: { holderIdentity: 'someone', leaseDurationSeconds: 15, renewTime: `2000-01-01T00:00:0${n}.000000Z` },
  });
  await cluster.apply(lease(0));
  const waiting = rollwright.start(ship(files, podless('a'), '--timeout', '4s', '--json'));
  await waiting.printed(/held by someone/);
  await cluster.apply(lease(1));
  assert.match((await waiting.finished).report.message, /is held by someone.*nothing was changed/);
});

test('a namespace that is deleted in mid-deploy is named as the cause', async ({
  sandbox,
  api,
  files,
  shell,
  signal,
}) => {
  await inNamespace({ sandbox, api, files, shell, signal }, async ({ cluster, rollwright, files }) => {
    const check = gate(files);
    const running = rollwright.start(ship(files, podless('a'), ...check.flag, '--json'));
    await running.printed(check.begun);
    await cluster.delete('namespaces', cluster.namespace);
    await cluster.until('the Lease to go', async () => !(await cluster.get('leases', 'rollwright.shop')));
    check.open();
    const { outcome, message } = (await running.finished).report;
    assert.equal(outcome, 'failed');
    assert.match(message, new RegExp(`namespace ${cluster.namespace} was deleted`));
  });
});

test('a former holder that wakes up writes nothing', async ({ cluster, rollwright, files, proxy }) => {
  await rollwright.ends('complete', ship(files, podless('a')));
  const check = gate(files, 'false');
  const sleeper = rollwright.start(ship(files, podless('b'), ...check.flag, '--json'), proxy.via);
  await sleeper.printed(check.begun);
  sleeper.kill('SIGSTOP');
  await rollwright.ends('complete', ship(files, podless('c')));
  const before = proxy.seen(WRITES).length;
  check.open();
  sleeper.kill('SIGCONT');
  assert.equal((await sleeper.finished).report.outcome, 'superseded');
  assert.deepEqual(proxy.seen(WRITES).slice(before), []);
  assert.equal(await modeOf(cluster), 'c');
  await rollwright.ends('complete', UNDO);
  assert.equal(await modeOf(cluster), 'a');
});

test('a write that an outage held up is not sent once another deploy has taken over', async ({
  cluster,
  rollwright,
  files,
  proxy,
}) => {
  let outage: { lift(): void } | undefined;
  const cutAll = () => {
    outage = proxy.outage();
    return true;
  };
  const rule = proxy.inject({ write: true, path: /configmaps/, where: cutAll }, 'cut', 1);
  const cutOff = rollwright.start(ship(files, [settings('old')], '--json'), proxy.via);
  await cluster.until('the outage', () => rule.hits);
  await rollwright.ends('complete', ship(files, [settings('new')]));
  outage?.lift();
  assert.equal((await cutOff.finished).report.outcome, 'superseded');
  assert.equal(await modeOf(cluster), 'new');
});

test('SIGINT, SIGTERM, SIGHUP and an abort each start the restore', async ({ cluster, rollwright, files, shell }) => {
  await cluster.settle(...good());
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    const running = rollwright.start(ship(files, stuck(), '--json'));
    await untilStuck(cluster);
    running.kill(signal);
    const { report } = await running.finished;
    assert.deepEqual([report.outcome, report.rolledBack], ['failed', true]);
    await expectGood(cluster);
  }

  const controller = new AbortController();
  const library = connect(readFileSync(String(shell.env.KUBECONFIG), 'utf8'));
  const aborted = library.deploy({
    filenames: [files.manifest(...stuck())],
    release: 'shop',
    stableFor: 0,
    signal: controller.signal,
  });
  await Promise.race([aborted, untilStuck(cluster)]);
  controller.abort(new Error('no longer wanted'));
  await assert.rejects(aborted, /no longer wanted/);
  await expectGood(cluster);
});

test('--timeout is a failure, and the restore gets that time again', async ({ cluster, rollwright, files }) => {
  await cluster.settle(...good());
  const report = await rollwright.ends('failed', ship(files, stuck(), '--timeout', '20s'));
  assert.deepEqual([report.rolledBack, report.restored[0].outcome], [true, 'complete']);
  assert.match(report.message, /--timeout \(20s\)/);
  await expectGood(cluster);
});

test('--rollback=false leaves a failure, and keeps the point from before it', async ({
  cluster,
  rollwright,
  files,
}) => {
  await rollwright.ends('complete', ship(files, podless('a')));
  const left = await rollwright.ends('failed', ship(files, podless('b'), '--check', 'false', '--rollback=false'));
  assert.deepEqual([left.rolledBack, await modeOf(cluster)], [false, 'b']);
  assert.match(left.message, /rollwright undo release\/shop -n /);
  await rollwright.ends('failed', 'status release/shop');
  await rollwright.ends('failed', ship(files, podless('c'), '--check', 'false'));
  assert.deepEqual([await modeOf(cluster), await namesOf(cluster, 'configmaps')], ['a', ['only-a', 'settings']]);
});

test("someone else's template supersedes a deploy, even if its check then fails", async ({
  cluster,
  rollwright,
  files,
}) => {
  await rollwright.ends('complete', ship(files, podless('a')));
  const check = 'kubectl set image deploy/web app=web:3; false';
  assert.equal((await rollwright.ends('superseded', ship(files, podless('b'), '--check', check))).rolledBack, false);
  assert.equal(await modeOf(cluster), 'b');
  assert.equal((await cluster.get('deployments', 'web')).spec.template.spec.containers[0].image, 'web:3');
});

test('a restore that is refused says what remains, and its command finishes it', async ({
  cluster,
  rollwright,
  files,
  proxy,
}) => {
  await rollwright.ends('complete', ship(files, podless('a')));
  refuseRestoreOfSettings(proxy);
  const { message } = await rollwright.ends(
    'rollback-incomplete',
    ship(files, podless('b'), '--check', 'false'),
    proxy.via,
  );
  assert.match(message, /configmap\/settings could not be restored: a policy says no/);
  await rollwright.ends('complete', /To finish: rollwright (.*)$/.exec(message)?.[1] ?? '');
  assert.equal(await modeOf(cluster), 'a');
});

test('pods are rolled for their configuration only once that is back', async ({
  cluster,
  rollwright,
  files,
  proxy,
}) => {
  for (const mode of ['a', 'b']) await rollwright.ends('complete', ship(files, configuredWeb(mode)));
  await cluster.kubectl(['rollout', 'undo', 'deployment/web']);
  await rollwright.ends('complete', 'status deployment/web --stable-for 0s');
  refuseRestoreOfSettings(proxy);
  await rollwright.ends('rollback-incomplete', UNDO, proxy.via);
  await rollwright.ends('complete', UNDO);
  assert.deepEqual(await modesOf(cluster, 'web'), ['a']);
});

for (const fault of ['lose-reply', { status: 503 }, { status: 429 }] as const) {
  test(`${JSON.stringify(fault)} on the first try of every write changes no outcome`, async ({
    cluster,
    rollwright,
    files,
    proxy,
  }) => {
    await rollwright.ends('complete', ship(files, podless('a')));
    const tried = new Set<string>();
    // A write whose reply was lost may come again with another version in it.
    const isFirstTry = ({ method, path, body }) =>
      tried.size <
      tried.add(method + path + body.replace(/"(resourceVersion|renewTime)"(,"value")?:"[^"]*"/g, '')).size;
    const rule = proxy.inject({ write: true, where: isFirstTry }, fault);
    const expect = async (mode: string) =>
      assert.deepEqual(
        [await modeOf(cluster), await namesOf(cluster, 'configmaps')],
        [mode, [`only-${mode}`, 'settings']],
      );

    await rollwright.ends('complete', ship(files, podless('b'), '--prune'), proxy.via);
    await expect('b');
    tried.clear();
    await rollwright.ends('complete', UNDO, proxy.via);
    await expect('a');
    tried.clear();
    assert.ok((await rollwright.ends('failed', ship(files, podless('c'), '--check', 'false'), proxy.via)).rolledBack);
    await expect('a');
    assert.deepEqual(await namesOf(cluster, 'leases'), []);
    assert.ok(rule.hits > 30, `${rule.hits} faults`);
  });
}

test('an outage is unknown, rolls nothing back, and keeps the point', async ({ cluster, rollwright, files, proxy }) => {
  await rollwright.ends('complete', ship(files, podless('a')));
  let outage: { lift(): void } | undefined;
  proxy.inject({ write: true, path: /settings/ }, { after: () => (outage = proxy.outage()) }, 1);
  const { message } = await rollwright.ends('unknown', ship(files, podless('b'), '--grace', '1s'), proxy.via);
  assert.match(message, /nothing was rolled back/);
  assert.equal(await modeOf(cluster), 'b');
  outage?.lift();
  await expireLease(cluster);
  await rollwright.ends('blocked', 'status release/shop');
  await rollwright.ends('complete', UNDO);
  assert.equal(await modeOf(cluster), 'a');
});

test('an object that someone made since the plan is not deleted by the restore', async ({
  cluster,
  rollwright,
  files,
  proxy,
}) => {
  proxy.inject({ write: true, path: /secrets/ }, { before: () => cluster.apply(settings('theirs')) }, 1);
  await rollwright.ends('failed', ship(files, podless('a'), '--check', 'false'), proxy.via);
  assert.deepEqual([await modeOf(cluster), await namesOf(cluster, 'configmaps')], ['theirs', ['settings']]);
});
