import assert from 'node:assert/strict';
import { test } from '../support/fixture.js';
import {
  claimTemplate,
  configMap,
  crashing,
  daemonSet,
  deployment,
  job,
  neverReady,
  replicaSet,
  service,
  statefulSet,
} from '../support/objects.js';
import { documentedRules, userWith } from '../support/roles.js';
import { NEW_REDIS, OLD_REDIS, redisObjects } from '../support/upgrade/redis.js';

const ALL = 'deploy/web sts/db ds/agent';
const one = (options = {}) => ({ replicas: 1, ...options });
const causeOf = ({ workloads }, code) => workloads[0].causes.find((cause) => cause.code === code);

/** Runs commands as users who have the documented roles of these names, and nothing else. */
function roles(cluster, files) {
  return (...names) => userWith(cluster, files, names.join('-'), names.flatMap(documentedRules));
}

test('status, pods, history and undo work with exactly their roles', async ({ cluster, rollwright, files }) => {
  const [status, pods, history, undo] = await Promise.all(
    ['status', 'pods', 'history', 'undo'].map((name) => roles(cluster, files)(name)),
  );
  await cluster.apply(
    deployment('web', one()),
    statefulSet('db', one()),
    daemonSet('agent'),
    replicaSet('bare', { replicas: 0 }),
  );
  await rollwright.ends('complete', `status ${ALL} rs/bare --stable-for 2s`, status);
  await rollwright.ends('complete', 'status --stable-for 0s', status);
  for (const words of [`${ALL} rs/bare`, 'deploy,sts,ds,rs', `${ALL} --watch --timeout 2s`]) {
    const report = await rollwright.ends('complete', `pods ${words}`, pods);
    assert.deepEqual(
      report.pods.map(({ revision }) => revision),
      [1, 1, 1],
    );
  }

  const bad = { image: 'web:404' };
  await cluster.apply(deployment('web', one(bad)), statefulSet('db', one(bad)), daemonSet('agent', bad));
  await cluster.untilWaiting('db', /ErrImagePull|BackOff/);
  for (const words of [ALL, 'deploy,sts,ds --diff']) {
    assert.equal((await rollwright.ends('complete', `history ${words}`, history)).revisions.length, 6);
  }
  assert.ok(causeOf(await rollwright.ends('unknown', 'undo deploy/web', status), 'Forbidden'));
  const { changes } = await rollwright.ends('complete', `undo ${ALL} --stable-for 0s`, undo);
  assert.deepEqual(
    changes.map(({ action }) => action),
    ['undone', 'undone', 'undone', 'deleted'],
  );
});

test('a role for one workload by name serves its file, also with a selector', async ({
  cluster,
  rollwright,
  files,
}) => {
  const [workloads, ...others] = documentedRules('status');
  const user = await userWith(cluster, files, 'web-only', [
    { ...workloads, resources: ['deployments'], resourceNames: ['web'] },
    { ...workloads, resources: ['replicasets'] },
    ...others,
  ]);
  const web = deployment('web', { replicas: 0 });
  await cluster.settle(web);
  const status = `status -f ${files.manifest(web)} --stable-for 0s`;
  assert.equal((await rollwright.ends('complete', `${status} -l app=web`, user)).workloads.length, 1);
  await rollwright.ends('invalid', `${status} -l app=other`, user);
});

test('restart, pause and resume work with exactly their roles', async ({ cluster, rollwright, files }) => {
  const as = roles(cluster, files);
  const [restart, pause, waiting] = await Promise.all([as('restart'), as('pause'), as('restart', 'status')]);
  const nowhere = { pod: { nodeSelector: { none: 'such' } } };
  await cluster.settle(deployment('web', one()), statefulSet('db', { replicas: 0 }), daemonSet('agent', nowhere));
  for (const [words, user] of [
    [`restart ${ALL}`, restart],
    ['restart -l app=db', restart],
    ['pause deploy/web', pause],
    ['resume -l app=web', pause],
    [`restart ${ALL} --wait --stable-for 0s`, waiting],
  ]) {
    assert.equal((await rollwright.ends('complete', words, user)).changed, true, words);
  }
});

test('deploy and the verbs on a release work with exactly its role', async ({ cluster, rollwright, files }) => {
  const user = await roles(cluster, files)('deploy');
  const deploy = (...objects) => `deploy -f ${files.manifest(...objects)} --release shop --stable-for 0s --prune`;
  const db = statefulSet('db', { replicas: 0, volumeClaimTemplates: [claimTemplate('data')] });
  await rollwright.ends('complete', deploy(deployment('web', one()), db, configMap('old', {})), user);
  const next = deploy(deployment('web', one({ image: 'web:2' })), service('web'), job('seed', 'true'));
  await rollwright.ends('complete', `${next} --steps 1 --hold 0s --check-http 8080/`, user);
  assert.deepEqual(await cluster.list('statefulsets'), []);
  for (const verb of ['status --stable-for 0s', 'history', 'pods', 'undo --stable-for 0s'])
    await rollwright.ends('complete', `${verb} release/shop`, user);
  await cluster.expectImages('web', ['web:1']);
  assert.deepEqual([(await cluster.list('statefulsets')).length, await cluster.list('services')], [1, []]);
  assert.deepEqual([await cluster.list('leases'), (await cluster.list('secrets')).length], [[], 1]);
});

test('upgrade works with exactly its role', async ({ cluster, rollwright, files, sandbox }) => {
  await Promise.all([sandbox.load(OLD_REDIS, NEW_REDIS), rollwright.ends('complete', 'install --crd-only --apply')]);
  const user = await roles(cluster, files)('upgrade');
  await cluster.settle(...redisObjects());
  const start = `upgrade start sts/cache --driver redis --image ${NEW_REDIS} --stable-for 0s`;
  for (const words of [`${start} --until prepared`, 'upgrade rollback cache', start, 'upgrade status cache'])
    await rollwright.ends('complete', words, user);
  await rollwright.ends('complete', 'upgrade commit cache --keep-name --delete-volumes', user);
  await cluster.expectImages('cache', [NEW_REDIS]);
});

test('without events and logs the verdict is the same, with less detail', async ({ cluster, rollwright, files }) => {
  const as = roles(cluster, files);
  const [plain, detailed] = await Promise.all([as('status'), as('status', 'detail')]);
  await cluster.apply(
    deployment('crash', one({ container: crashing('no database') })),
    deployment('deaf', one({ container: neverReady() })),
  );

  const crash = async (user) =>
    causeOf(await rollwright.ends('failed', 'status deploy/crash --max-restarts 1', user), 'CrashLoop');
  assert.deepEqual([(await crash(detailed)).logs, (await crash(plain)).logs], [['no database'], []]);

  await cluster.until('a failed probe', async () =>
    (await cluster.list('events')).some(
      ({ reason, involvedObject }) => reason === 'Unhealthy' && involvedObject.name.startsWith('deaf'),
    ),
  );
  const deaf = async (user) =>
    JSON.stringify((await rollwright.ends('failed', 'status deploy/deaf --progress-deadline 4s', user)).workloads);
  assert.match(await deaf(detailed), /connection refused/);
  assert.doesNotMatch(await deaf(plain), /connection refused|Forbidden/);
});

test('without pods nothing can be said, and nothing is undone', async ({ cluster, rollwright, files }) => {
  const rules = documentedRules('undo').filter(({ resources }) => !resources.includes('pods'));
  const user = await userWith(cluster, files, 'blind', rules);
  await cluster.settle(deployment('web', { replicas: 0 }));
  await cluster.settle(deployment('web', { replicas: 0, image: 'web:2' }));
  for (const words of ['status deploy/web', 'pods deploy/web', 'undo deploy/web', 'undo -l app=web']) {
    const report = await rollwright.ends('unknown', words, user);
    assert.match(causeOf(report, 'Forbidden').message, /cannot list resource "pods"/);
  }
  assert.equal((await cluster.get('deployments', 'web')).metadata.generation, 2);
});
