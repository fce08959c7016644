import assert from 'node:assert/strict';
import { test } from '../../support/fixture.js';
import { daemonSet, deployment, running, statefulSet } from '../../support/objects.js';

const STATUS = 'status deploy/web --stable-for 0s --json';
const PODS = /\/pods$/;

/** A Deployment whose pod stays unready until `release` is called. */
async function held(cluster) {
  await cluster.apply(deployment('web', { replicas: 1, pod: { readinessGates: [{ conditionType: 'test/go' }] } }));
  const pod = await cluster.until('the pod', async () =>
    (await cluster.pods('web')).find(({ status }) => status.phase === 'Running'),
  );
  const patch = JSON.stringify({ status: { conditions: [{ type: 'test/go', status: 'True' }] } });
  return {
    async release() {
      await cluster.kubectl(['patch', 'pod', pod.metadata.name, '--subresource=status', '-p', patch]);
      await cluster.expectImages('web', ['web:1'], { within: 60 });
    },
  };
}

const untilWatching = (cluster, proxy) =>
  cluster.until('a watch of pods', () => proxy.openWatches({ path: PODS }).length > 0);

async function outcomeOf(command) {
  const { report, stderr } = await command.finished;
  return { outcome: report.outcome, causes: report.workloads[0]?.causes.map(({ code }) => code), stderr };
}

async function assertEnds(command, outcome, causes = []) {
  const { stderr, ...found } = await outcomeOf(command);
  assert.deepEqual(found, { outcome, causes }, `${JSON.stringify(found)}\n${stderr}`);
}

test('notices that every connection has gone silent', async ({ cluster, rollwright, proxy }) => {
  const { release } = await held(cluster);
  const status = rollwright.start(`${STATUS} --grace 2s --timeout 100s`, proxy.via);
  await untilWatching(cluster, proxy);
  proxy.silence();
  const silencedAt = performance.now();
  await release();
  await assertEnds(status, 'complete');
  const noticed = proxy.seen({ path: PODS, where: ({ at }) => at > silencedAt })[0];
  assert.ok(noticed.at - silencedAt < 45_000);
});

test('a watch that goes silent just before the pods crash gives no complete', async ({
  cluster,
  rollwright,
  proxy,
}) => {
  const container = running('httpd -p 8080 -h /data; until [ -e /flag/crash ]; do sleep 0.2; done; exit 1');
  const volumeMounts = [{ name: 'flag', mountPath: '/flag' }];
  const pod = { volumes: [{ name: 'flag', emptyDir: {} }] };
  await cluster.settle(deployment('web', { replicas: 1, container: { ...container, volumeMounts }, pod }));
  const [{ metadata }] = await cluster.pods('web');
  const status = rollwright.start('status deploy/web --stable-for 20s --max-restarts 1 --json', proxy.via);
  await untilWatching(cluster, proxy);
  proxy.silence({ path: PODS });
  await cluster.kubectl(['exec', metadata.name, '--', 'sh', '-c', '(sleep 0.5; touch /flag/crash) >/dev/null 2>&1 &']);
  await assertEnds(status, 'failed', ['CrashLoop']);
});

test('a watch that goes silent just before the pods recover gives no failed', async ({
  cluster,
  rollwright,
  proxy,
}) => {
  const { release } = await held(cluster);
  const status = rollwright.start(`${STATUS} --progress-deadline 20s`, proxy.via);
  await untilWatching(cluster, proxy);
  proxy.silence({});
  await release();
  await assertEnds(status, 'complete');
});

test('rides out cuts, 410s, 429s, 5xx and an outage in one wait', async ({ cluster, rollwright, proxy }) => {
  const { release } = await held(cluster);
  const throttle = proxy.inject({ path: PODS }, { status: 429, retryAfter: 2 }, 1);
  const status = rollwright.start(STATUS, proxy.via);
  const lists = () => proxy.seen({ path: PODS, watch: false });
  await untilWatching(cluster, proxy);
  assert.equal(throttle.hits, 1);
  assert.ok(lists()[1].at - lists()[0].at >= 1990, 'it did not honour Retry-After');

  const listed = lists().length;
  proxy.expireWatches();
  await cluster.until('a new list', () => lists().length > listed);
  for (const fault of ['expire', { status: 410 }, { status: 500 }, { status: 503 }, { status: 504 }]) {
    const rule = proxy.inject({ path: PODS, watch: true }, fault, 1);
    proxy.cut();
    await cluster.until(`a watch that meets ${JSON.stringify(fault)}`, () => rule.hits === 1);
    await untilWatching(cluster, proxy);
  }
  const outage = proxy.outage();
  await release();
  await cluster.until('some retries', () => outage.hits > 15);
  outage.lift();
  await assertEnds(status, 'complete');
});

test('follows by lists where only watches fail', async ({ cluster, rollwright, proxy }) => {
  const { release } = await held(cluster);
  const refusal = proxy.inject({ watch: true }, { status: 502 });
  const status = rollwright.start(`${STATUS} --grace 1s`, proxy.via);
  await cluster.until('a second list', () => refusal.hits > 0 && proxy.seen({ path: PODS, watch: false }).length > 1);
  await release();
  await assertEnds(status, 'complete');
});

test('an outage past the grace, or a first connection that fails, is unknown', async ({
  cluster,
  rollwright,
  proxy,
}) => {
  await held(cluster);
  const status = rollwright.start(`${STATUS} --grace 2s`, proxy.via);
  await untilWatching(cluster, proxy);
  const outage = proxy.outage();
  await assertEnds(status, 'unknown', ['Unreachable']);

  // With a grace longer than the test may last, only giving up at once can pass.
  const patient = (name) => rollwright.start(`status deploy/${name} --grace 1h --json`, proxy.via);
  await assertEnds(patient('web'), 'unknown', ['Unreachable']);
  outage.lift();
  proxy.inject({ path: /stalls$/ }, 'stall');
  proxy.inject({ path: /errs$/ }, { status: 503 });
  for (const command of ['stalls', 'errs'].map(patient)) await assertEnds(command, 'unknown', ['Unreachable']);
});

test('--timeout ends with one last look, on new connections', async ({ cluster, rollwright, proxy }) => {
  await held(cluster);
  const cutOff = rollwright.start(`${STATUS} --timeout 5s`, proxy.via);
  await untilWatching(cluster, proxy);
  proxy.silence();
  assert.equal((await outcomeOf(cutOff)).outcome, 'progressing');

  const before = proxy.seen({ path: PODS, watch: true }).length;
  const unanswered = rollwright.start(`${STATUS} --timeout 5s`, proxy.via);
  await cluster.until('a new watch', () => proxy.seen({ path: PODS, watch: true }).length > before);
  const stall = proxy.inject({ path: PODS, watch: false }, 'stall');
  const { outcome, message } = (await unanswered.finished).report;
  assert.deepEqual([outcome, stall.hits], ['unknown', 1]);
  assert.match(message, /did not answer within 3s/);
});

test.for([{ status: 503 }, 'stall'])(
  'events and nodes that meet %j cost only detail',
  async (fault, { cluster, rollwright, proxy }) => {
    await held(cluster);
    const broken = ['events', 'nodes'].map((name) => proxy.inject({ path: new RegExp(`/${name}$`) }, fault));
    const status = rollwright.start(`${STATUS} --grace 1s --progress-deadline 12s`, proxy.via);
    await assertEnds(status, 'failed', ['ProbeFailing', 'ProgressDeadlineExceeded']);
    assert.ok(broken.every(({ hits }) => hits > 0));
  },
);

test('a wrong local clock has no effect', async ({ cluster, rollwright, files }) => {
  const shifted = (days) => {
    const script = `const Real = Date, now = () => Real.now() + ${days} * 864e5;
      globalThis.Date = class extends Real { constructor(...given) { super(...(given.length ? given : [now()])); } static now = now; };`;
    return { env: { NODE_OPTIONS: `--require ${files.write(`clock${days}.cjs`, script)}` } };
  };
  const { release } = await held(cluster);
  await rollwright.ends('progressing', 'status deploy/web --watch=false', shifted(2));
  await release();
  await rollwright.ends('progressing', 'status deploy/web --watch=false --stable-for 1h', shifted(2));
  await rollwright.ends('complete', 'status deploy/web --stable-for 1s --timeout 30s', shifted(-2));

  for (const words of ['pods', 'pods --watch --timeout 1s', 'history deploy/web']) {
    assert.match((await rollwright.run(words, shifted(2))).stdout, /\s\d+(s|m|m\d+s)\s/, words);
  }

  await rollwright.ends('complete', 'restart deploy/web', shifted(2));
  const { annotations } = (await cluster.get('deployments', 'web')).spec.template.metadata;
  assert.ok(Math.abs(Date.parse(annotations['kubectl.kubernetes.io/restartedAt']) - Date.now()) < 600_000);
});

test("renews a plugin's token and a token file in mid-wait", async ({ cluster, rollwright, proxy, files }) => {
  const { release } = await held(cluster);
  await cluster.kubectl([
    'create',
    'rolebinding',
    'view',
    '--clusterrole=view',
    `--serviceaccount=${cluster.namespace}:default`,
  ]);
  const [first, second] = await Promise.all(
    ['1h', '2h'].map((time) => cluster.kubectl(['create', 'token', 'default', `--duration=${time}`])),
  );
  const apiVersion = 'client.authentication.k8s.io/v1';
  const issue = (token) => ({
    tokenFile: files.write('token', token),
    reply: files.write('reply', JSON.stringify({ apiVersion, kind: 'ExecCredential', status: { token } })),
  });
  const { tokenFile, reply } = issue(first);
  const logins = [{ tokenFile }, { exec: { apiVersion, command: 'cat', args: [reply], interactiveMode: 'Never' } }];
  const commands = logins.map((login) => {
    const KUBECONFIG = files.kubeconfig(({ cluster, user }) => {
      cluster.server = proxy.url;
      Object.assign(user, { token: undefined }, login);
    });
    return rollwright.start(STATUS, { env: { KUBECONFIG } });
  });
  await cluster.until('both to watch', () => proxy.openWatches({ path: PODS }).length === 2);

  const expiry = proxy.inject({ where: ({ headers }) => headers.authorization === `Bearer ${first}` }, { status: 401 });
  proxy.cut();
  await cluster.until('a refusal', () => expiry.hits > 0);
  issue(second);
  await release();
  for (const command of commands) await assertEnds(command, 'complete');
});

test('a settled status reads one list per kind, and nothing holds it afterwards', async ({
  cluster,
  rollwright,
  proxy,
  files,
  shell,
}) => {
  const one = { replicas: 1 };
  await cluster.settle(
    deployment('a', one),
    deployment('b', { replicas: 0 }),
    statefulSet('db', one),
    daemonSet('agent'),
  );
  await rollwright.ends('complete', 'status deploy/a deploy/b sts/db ds/agent --stable-for 0s', proxy.via);
  const lists = proxy.seen({ where: ({ path }) => !/\/(a|b|db|agent)$/.test(path) });
  assert.deepEqual(lists.map(({ path }) => path.split('/').at(-1)).sort(), [
    'controllerrevisions',
    'daemonsets',
    'deployments',
    'pods',
    'replicasets',
    'statefulsets',
  ]);

  // The library cannot call process.exit, so it shows whether a socket or timer is left after a wait.
  const script = `import { connect } from ${JSON.stringify(rollwright.library)};
    const report = await (await connect()).restart({ targets: ['deploy/a'], wait: true, stableFor: 0, timeout: '1h' });
    await new Promise((resolve) => setTimeout(resolve, 100));
    await new Promise(setImmediate);
    console.log(JSON.stringify([report.outcome, process.getActiveResourcesInfo().filter((type) => /TCP|TLS|Timeout/.test(type))]));`;
  const { stdout, stderr } = await shell.run([process.execPath, files.write('call.mjs', script)], proxy.via);
  assert.equal(stdout.trim(), '["complete",[]]', stderr);
});
