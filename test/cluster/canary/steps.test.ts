import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { namesOf } from '../../support/deploy/releases.js';
import { test } from '../../support/fixture.js';
import {
  daemonSet,
  deployment,
  neverReady,
  partitioned,
  running,
  service,
  statefulSet,
} from '../../support/objects.js';

const FAST = ['--stable-for', '0s', '--hold', '0s'];
const DIES_ON_DEMAND = running(
  'trap exit TERM; httpd -p 8080 -h /data; until [ -e /data/die ]; do sleep 0.2; done; echo leak; exit 7',
);
const db = (options = {}) => statefulSet('db', { replicas: 3, podManagementPolicy: 'Parallel', ...options });
const linesOf = (path: string) => readFileSync(path, 'utf8').trim().split('\n');
const strategyOf = async (cluster) => (await cluster.get('statefulsets', 'db')).spec.updateStrategy;

/** Watches the pods from now on. The function gives the app of each pod that has ever had the image. */
async function watchFor(shell, image: string) {
  const columns = 'custom-columns=:metadata.uid,:metadata.labels.app,:spec.containers[0].image';
  const watch = shell.start(['kubectl', 'get', 'pods', '--watch', '--no-headers', '-o', columns]);
  await watch.printed(/web:1/);
  return () => {
    const rows = watch.output.stdout.split('\n').map((line) => line.split(/\s+/));
    return [...new Map(rows.filter((row) => row[2] === image).map(([uid, app]) => [uid, app])).values()].sort();
  };
}

test('a bad release reaches only the pods of its step, and no DaemonSet or Recreate Deployment', async ({
  cluster,
  rollwright,
  files,
  shell,
}) => {
  const release = (image: string) => [
    db({ image }),
    deployment('web', { image, replicas: 3 }),
    deployment('single', { image, replicas: 1, strategy: { type: 'Recreate' } }),
    daemonSet('agent', { image }),
  ];
  await cluster.settle(...release('web:1'));
  const strategy = await strategyOf(cluster);
  const reached = await watchFor(shell, 'web:2');
  const check = '[ $(echo $ROLLWRIGHT_PODS | wc -w) = 2 ]';
  const words = ['deploy', '-f', files.manifest(...release('web:2')), '--steps', '1,67%', '--check', check, ...FAST];
  assert.ok((await rollwright.ends('failed', words)).rolledBack);
  assert.deepEqual(reached(), ['db', 'db', 'web', 'web']);
  for (const app of ['db', 'web']) await cluster.expectImages(app, ['web:1', 'web:1', 'web:1']);
  assert.deepEqual([await strategyOf(cluster), await namesOf(cluster, 'deployments')], [strategy, ['single', 'web']]);
});

test('a release that never gets ready stops at the first step', async ({ cluster, rollwright, files, shell }) => {
  await cluster.settle(db());
  const reached = await watchFor(shell, 'web:2');
  const file = files.manifest(db({ image: 'web:2', container: neverReady() }));
  const deploy = rollwright.start(['deploy', '-f', file, '--steps', '1,2', '--json', ...FAST]);
  await deploy.printed(/ProbeFailing/, 120);
  deploy.kill('SIGINT');
  assert.ok((await deploy.finished).report.rolledBack);
  assert.deepEqual(reached(), ['db']);
  await cluster.expectImages('db', ['web:1', 'web:1', 'web:1']);
});

test('afterwards the strategy is as a plain apply of the files gives it', async ({ cluster, rollwright, files }) => {
  const strategies = { none: {}, typed: { updateStrategy: { type: 'RollingUpdate' } }, held: partitioned(1) };
  const release = (image: string) =>
    Object.entries(strategies).map(([name, given]) =>
      statefulSet(name, { image, podManagementPolicy: 'Parallel', ...given }),
    );
  const live = async () => (await cluster.list('statefulsets')).map(({ spec }) => spec.updateStrategy);
  await cluster.settle(...release('web:1'));
  const before = await live();
  await rollwright.ends('complete', [
    'deploy',
    '-f',
    files.manifest(...release('web:2')),
    '--steps',
    '1,100%',
    ...FAST,
  ]);
  assert.deepEqual(await live(), before);
  await cluster.expectImages('held', ['web:1', 'web:2']);
  for (const app of ['none', 'typed']) await cluster.expectImages(app, ['web:2', 'web:2']);
});

test('the canary is behind the same Services, and is gone afterwards', async ({ cluster, rollwright, files }) => {
  await cluster.settle(service('web'), deployment('web', { replicas: 1 }));
  const seen = files.write('seen', '');
  const endpoints = `kubectl get endpointslices -o 'jsonpath={..endpoints[?(@.conditions.ready==true)].targetRef.name}'`;
  const check = `until ${endpoints} | grep -q $ROLLWRIGHT_PODS; do sleep 0.2; done; echo $ROLLWRIGHT_PODS >> ${seen}`;
  const file = files.manifest(service('web'), deployment('web', { replicas: 1, image: 'web:2' }));
  await rollwright.ends('complete', ['deploy', '-f', file, '--steps', '1', '--check', check, ...FAST]);
  assert.deepEqual(
    linesOf(seen).map((pod) => pod.includes('canary')),
    [true, false],
  );
  await cluster.expectImages('web', ['web:2']);
  assert.deepEqual(await namesOf(cluster, 'deployments'), ['web']);
});

test('one crash during --hold fails the deploy', async ({ cluster, rollwright, files, shell }) => {
  await cluster.settle(deployment('web', { replicas: 2 }));
  const reached = await watchFor(shell, 'web:2');
  const file = files.manifest(deployment('web', { replicas: 2, image: 'web:2', container: DIES_ON_DEMAND }));
  const deploy = rollwright.start(`deploy -f ${file} --steps 1 --hold 90s --stable-for 0s --json`);
  await deploy.printed(/holding for/);
  const [canary] = await cluster.list('pods', 'rollwright.dev/canary');
  await cluster.kubectl(['exec', canary.metadata.name, '--', 'touch', '/data/die']);
  const { outcome, rolledBack, workloads } = (await deploy.finished).report;
  const [
    {
      name,
      causes: [{ code, exitCode, logs }],
    },
  ] = workloads;
  assert.deepEqual(
    [outcome, rolledBack, name, code, exitCode, logs],
    ['failed', true, 'web', 'CrashLoop', 7, ['leak']],
  );
  assert.deepEqual(reached(), ['web']);
});

test('a crash fails the deploy though the pod is back before the hold has first looked', async ({
  cluster,
  rollwright,
  files,
  shell,
}) => {
  await cluster.settle(deployment('web', { replicas: 1 }));
  const file = files.manifest(deployment('web', { replicas: 1, image: 'web:2', container: DIES_ON_DEMAND }));
  const crash = `pod=$(kubectl get pods -l rollwright.dev/canary -o name) && kubectl exec $pod -- touch /data/die &&
    kubectl wait $pod '--for=jsonpath={.status.containerStatuses[0].restartCount}=1'`;
  // A listener that blocks stands for an API server that is slow to answer.
  const script = `import { execSync } from 'node:child_process';
    import { connect } from ${JSON.stringify(rollwright.library)};
    const onProgress = ({ message }) => /holding for/.test(message) && execSync(${JSON.stringify(crash)});
    const options = { filenames: [${JSON.stringify(file)}], steps: [1], hold: '10s', stableFor: 0, onProgress };
    const { outcome, workloads } = await connect().deploy(options);
    console.log(outcome, workloads[0].causes[0]?.exitCode);`;
  const { stdout, stderr } = await shell.run([process.execPath, files.write('deploy.mjs', script)]);
  assert.equal(stdout, 'failed 7\n', stdout + stderr);
});

test('a restored partition that keeps a pod on the failed revision is not called a rollback', async ({
  cluster,
  rollwright,
  files,
}) => {
  await cluster.settle(db({ replicas: 2, ...partitioned(1) }));
  const file = files.manifest(db({ replicas: 2, image: 'web:2' }));
  const { message } = await rollwright.ends('rollback-incomplete', ['deploy', '-f', file, '--check', 'false', ...FAST]);
  assert.match(message, /keeps pod\/db-0 on the revision that was undone/);
});
