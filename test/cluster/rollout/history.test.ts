import assert from 'node:assert/strict';
import { test } from '../../support/fixture.js';
import { daemonSet, deployment, statefulSet } from '../../support/objects.js';

const MARKS = 'rollwright.dev/revisions';

test('lists each kind with images, cause and result, and shows what changed', async ({ cluster, rollwright }) => {
  const fleet = (image, cause) => {
    const options = { image, metadata: { annotations: { 'kubernetes.io/change-cause': cause } } };
    return [
      deployment('web', { ...options, replicas: 1 }),
      statefulSet('db', { ...options, replicas: 0 }),
      daemonSet('agent', { ...options, pod: { nodeSelector: { none: 'such' } } }),
    ];
  };
  await cluster.settle(...fleet('web:1', 'first'));
  await cluster.apply(...fleet('web:404', 'second\u001b[2J'));
  await rollwright.ends('complete', 'undo deploy/web sts/db ds/agent --stable-for 0s');

  const { revisions } = await rollwright.ends('complete', 'history deploy/web sts/db ds/agent');
  const rows = (name, result) => [
    [name, 2, false, ['web:404'], 'second\u001b[2J', result],
    [name, 3, true, ['web:1'], 'first', null],
  ];
  assert.deepEqual(
    revisions.map((row) => [row.name, row.revision, row.current, row.images, row.changeCause, row.result]),
    [...rows('web', 'failed'), ...rows('db', null), ...rows('agent', null)],
  );
  const created = (await cluster.list('replicasets')).map(({ metadata }) => metadata.creationTimestamp);
  assert.deepEqual([revisions[1].created, revisions[0].created], created.sort());

  const { stdout } = await rollwright.run('history deploy/web');
  assert.match(stdout, /^2\b.*failed/m);
  assert.ok(!stdout.includes('\u001b'));
  for (const target of ['deploy/web', 'sts/db', 'ds/agent']) {
    const { diffs } = await rollwright.ends('complete', `history ${target} --diff`);
    const changed = diffs[0].diff.split('\n').filter((line) => /^[-+] /.test(line));
    assert.deepEqual(
      changed.map((line) => line.replace(/ +(- )?/, ' ')),
      ['- image: web:404', '+ image: web:1'],
    );
  }
  const one = await rollwright.ends('complete', 'history sts/db --revision 2');
  assert.equal(one.revisions[0].template.spec.containers[0].image, 'web:404');
  assert.match((await rollwright.ends('invalid', 'history ds/agent --revision 1')).message, /it has 2, 3/);
});

test('goes by owner, not by labels, and refuses a newer format of its marks', async ({ cluster, rollwright }) => {
  const twin = (image) => ({ ...deployment('web', { replicas: 0, image }), metadata: { name: 'twin' } });
  await cluster.settle(deployment('web', { replicas: 0 }), twin('web:2'));
  await cluster.settle(twin('web:3'));
  assert.equal((await rollwright.ends('complete', 'history deploy/web')).revisions.length, 1);
  await rollwright.ends('invalid', 'undo deploy/web');

  await cluster.patch('deployments', 'twin', { metadata: { annotations: { [MARKS]: '{"version":2}' } } });
  for (const verb of ['history', 'undo']) {
    assert.match((await rollwright.ends('invalid', `${verb} deploy/twin`)).message, /revisions annotation of format 2/);
  }
});
