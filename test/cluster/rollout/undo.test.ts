import assert from 'node:assert/strict';
import { test } from '../../support/fixture.js';
import { daemonSet, deployment, slowToStop } from '../../support/objects.js';

const QUICK = '--stable-for 0s';
const KINDS = ['deployments', 'daemonsets'];
const idle = (name, options = {}) => deployment(name, { replicas: 0, ...options });
const imageOf = ({ spec }) => spec.template.spec.containers[0].image;
const labelled = (tier, options = {}) => ({ metadata: { labels: { tier } }, ...options });

test('good, bad, bad goes back to good exactly, and a retried undo stays there', async ({ cluster, rollwright }) => {
  const metadata = { annotations: { team: 'payments' }, labels: { tier: 'edge' } };
  await cluster.settle(deployment('web', { replicas: 1, metadata }));
  const good = await cluster.get('deployments', 'web');
  const [survivor] = await cluster.pods('web');
  const additions = {
    container: { env: [{ name: 'NEW', value: '1' }] },
    pod: { volumes: [{ name: 'scratch', emptyDir: {} }], initContainers: [{ name: 'init', image: 'web:404' }] },
  };
  await cluster.apply(deployment('web', { replicas: 1, metadata, image: 'web:404' }));
  await cluster.untilWaiting('web', /ErrImagePull|BackOff/);
  await cluster.apply(deployment('web', { replicas: 1, metadata, image: 'web:405', ...additions }));

  const { changed, changes } = await rollwright.ends('complete', `undo deploy/web ${QUICK}`);
  assert.deepEqual([changed, changes.length, changes[0].fromRevision, changes[0].toRevision], [true, 1, 3, 1]);
  const back = await cluster.get('deployments', 'web');
  assert.deepEqual(back.spec, good.spec);
  assert.deepEqual([back.metadata.annotations.team, back.metadata.labels], ['payments', metadata.labels]);
  assert.deepEqual(
    (await cluster.pods('web')).map((pod) => pod.metadata.uid),
    [survivor.metadata.uid],
  );

  const again = await rollwright.ends('complete', `undo deploy/web ${QUICK}`);
  assert.equal(again.changed, false);
  assert.match(again.message, /already taken back/);
  assert.equal((await cluster.get('deployments', 'web')).metadata.generation, back.metadata.generation);

  // --to-revision goes anywhere, and a plain undo comes back from there.
  const forced = await rollwright.ends('failed', `undo deploy/web --to-revision 3 ${QUICK}`);
  assert.equal(forced.workloads[0].causes[0].code, 'ImageNotFound');
  await rollwright.ends('complete', `undo deploy/web ${QUICK}`);
  await cluster.expectImages('web', ['web:1']);
});

test('orders revisions as numbers, across gaps and past 9', async ({ cluster, rollwright }) => {
  await cluster.settle(idle('web', { revisionHistoryLimit: 3 }));
  const { spec } = await cluster.get('deployments', 'web');
  for (const tag of [2, 3, 4, 5, 6, 7, 8, 9, 10, 11]) {
    spec.template.spec.containers[0].image = `web:${tag}`;
    const { metadata } = await cluster.patch('deployments', 'web', { spec });
    await cluster.until(
      'the controller',
      async () => (await cluster.get('deployments', 'web')).status.observedGeneration >= metadata.generation,
    );
  }
  const undoneTo = async (flags = '') => {
    await rollwright.ends('complete', `undo deploy/web ${flags}`);
    return imageOf(await cluster.get('deployments', 'web'));
  };
  assert.deepEqual(
    [await undoneTo(), await undoneTo(), await undoneTo('--to-revision 9')],
    ['web:10', 'web:11', 'web:9'],
  );
  for (const absent of [2, 10]) {
    const { message, changed } = await rollwright.ends('invalid', `undo deploy/web --to-revision ${absent}`);
    assert.match(message, new RegExp(`no revision ${absent}; it has 8, 12, 13, 14`));
    assert.equal(changed, false);
  }
  assert.equal((await rollwright.ends('complete', 'undo deploy/web --to-revision 14')).changed, false);
});

test('selectors choose what is undone, and a dry run changes nothing', async ({ cluster, rollwright }) => {
  const fleet = (image) => [
    daemonSet('agent', labelled('edge', { image })),
    idle('web', labelled('edge', { image })),
    idle('api', { image }),
  ];
  const all = async () => (await Promise.all(KINDS.map((kind) => cluster.list(kind)))).flat();
  const images = async () => Object.fromEntries((await all()).map((one) => [one.metadata.name, imageOf(one)]));
  const written = async () =>
    (await all()).map(({ metadata: { generation, annotations } }) => ({ generation, annotations }));
  await cluster.settle(...fleet('web:1'), idle('new', labelled('edge')));
  await cluster.settle(...fleet('web:2'));

  const before = await written();
  for (const mode of ['client', 'server']) {
    const { changed, dryRun, changes } = await rollwright.ends('complete', `undo -l tier=edge --dry-run=${mode}`);
    assert.deepEqual([changed, dryRun, changes.map(({ name }) => name).sort()], [true, true, ['agent', 'web']]);
    assert.match(JSON.stringify(changes[0].patch), /web:1/);
  }
  assert.match((await rollwright.ends('invalid', 'undo deploy/web deploy/new')).message, /new has no earlier revision/);
  await rollwright.ends('invalid', 'undo -l tier=none');
  assert.deepEqual(await written(), before);

  const { warnings } = await rollwright.ends('complete', `undo -l tier=edge ${QUICK}`);
  assert.match(warnings.join(), /deployment\/new has no earlier revision, so it is skipped/);
  assert.deepEqual(await images(), { agent: 'web:1', web: 'web:1', api: 'web:2', new: 'web:1' });
  await cluster.expectImages('agent', ['web:1']);
  await rollwright.ends('complete', 'undo deployments --field-selector metadata.name=api --wait=false');
  assert.equal((await images()).api, 'web:1');
});

test('undoes the rest where one selected workload cannot be', async ({ cluster, rollwright }) => {
  const fleet = (image) => ['a', 'b', 'c'].map((name) => idle(name, labelled('edge', { image })));
  await cluster.settle(...fleet('web:1'));
  await cluster.settle(...fleet('web:2'));
  await cluster.patch('deployments', 'b', { spec: { paused: true } });

  assert.match((await rollwright.ends('invalid', 'undo deploy/b')).message, /paused.*rollwright resume/);
  const named = await rollwright.ends('failed', 'undo deploy/a deploy/b --dry-run');
  assert.deepEqual(
    named.changes.map(({ name }) => name),
    ['a'],
  );
  const { workloads } = await rollwright.ends('failed', 'undo deployments -l tier=edge');
  assert.deepEqual(
    workloads.map(({ name, outcome }) => `${name} ${outcome}`),
    ['a complete', 'b failed', 'c complete'],
  );
  assert.deepEqual((await cluster.list('deployments')).map(imageOf), ['web:1', 'web:2', 'web:1']);
});

test('points to the release that a workload is part of', async ({ cluster, rollwright }) => {
  const partOf = (version) => ({
    annotations: { 'rollwright.dev/release': JSON.stringify({ version, namespace: 'shop', name: 'store' }) },
  });
  const fleet = (image) => [
    idle('part', { image, metadata: partOf(1) }),
    idle('newer', { image, metadata: partOf(3) }),
    idle('plain', { image }),
  ];
  await cluster.settle(...fleet('web:1'));
  await cluster.settle(...fleet('web:2'));
  const { code, stderr } = await rollwright.run('undo deployments');
  assert.equal(code, 0, stderr);
  assert.deepEqual(stderr.match(/^.*release\/.*$/gm), [
    'only the pod template of deployment/part goes back; rollwright undo release/store -n shop also restores its configuration',
  ]);
});

test('a DaemonSet goes back once, and remembers the revision that failed', async ({ cluster, rollwright }) => {
  await cluster.settle(daemonSet('agent'));
  await cluster.apply(daemonSet('agent', { image: 'web:404' }));
  await cluster.untilWaiting('agent', /ErrImagePull|BackOff/);
  await rollwright.ends('complete', `undo ds/agent ${QUICK}`);
  assert.equal((await rollwright.ends('complete', `undo ds/agent ${QUICK}`)).changed, false);
  await cluster.expectImages('agent', ['web:1']);

  await cluster.settle(daemonSet('agent', { image: 'web:2' }));
  await rollwright.ends('complete', `undo ds/agent --to-revision 3 ${QUICK}`);
  const { revisions } = await rollwright.ends('complete', 'history ds/agent');
  assert.deepEqual(
    revisions.map(({ revision, result }) => [revision, result]),
    [
      [2, 'failed'],
      [4, null],
      [5, null],
    ],
  );
  await cluster.expectImages('agent', ['web:1']);
});

test('the way back gets a progress deadline of its own', async ({ cluster, rollwright, files }) => {
  const apply = (pod) => {
    const options = {
      replicas: 1,
      progressDeadlineSeconds: 8,
      pod: { readinessGates: [{ conditionType: 'test/never' }], ...pod },
    };
    return cluster.kubectl(['apply', '--server-side', '-f', files.manifest(deployment('web', options))]);
  };
  await apply();
  await cluster.expectImages('web', ['web:1 (unready)'], { within: 60 });
  // Going back only removes a field, which leaves no time in the managers' records.
  await apply({ nodeSelector: { disk: 'none' } });
  await rollwright.ends('failed', 'status deploy/web --progress-deadline 9s');
  await rollwright.ends('progressing', 'undo deploy/web --timeout 2s');
});

test('undoes a Recreate Deployment whose bad revision has no ReplicaSet yet', async ({ cluster, rollwright }) => {
  const options = {
    replicas: 1,
    strategy: { type: 'Recreate' },
    container: slowToStop(),
    pod: { terminationGracePeriodSeconds: 8 },
  };
  await cluster.settle(deployment('web', { ...options, replicas: 0, image: 'web:3' }));
  await cluster.settle(deployment('web', options));
  await cluster.apply(deployment('web', { ...options, image: 'web:404' }));
  assert.equal((await rollwright.ends('complete', 'undo deploy/web --wait=false')).changes[0].toRevision, 2);
  assert.equal((await rollwright.ends('complete', `undo deploy/web ${QUICK}`)).changed, false);
  await cluster.expectImages('web', ['web:1'], { within: 30 });
});
