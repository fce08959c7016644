import assert from 'node:assert/strict';
import { killAfter, modeOf, settings, ship, UNDO, writeTo } from '../../support/deploy/releases.js';
import { test } from '../../support/fixture.js';
import { deployment, secret } from '../../support/objects.js';

const release = (n: number, replicas = 0) => [
  settings(`mode-${n}`),
  secret('login', { password: `hunter-${n}-hunter` }),
  deployment('web', { image: `web:${n}`, replicas }),
];
const stateOf = async (cluster) => [
  await modeOf(cluster),
  (await cluster.get('deployments', 'web')).spec.template.spec.containers[0].image,
];

test('status, pods, history and undo take a release', async ({ cluster, rollwright, files }) => {
  for (const verb of ['status', 'pods', 'history', 'undo'])
    assert.match((await rollwright.ends('invalid', `${verb} release/shop`)).message, /does not exist/);
  await cluster.apply(deployment('stranger', { replicas: 1 }));
  for (const n of [1, 2]) await rollwright.ends('complete', ship(files, release(n, 1)));
  const { workloads } = await rollwright.ends('complete', 'status release/shop --stable-for 0s');
  assert.deepEqual(
    workloads.map(({ name }) => name),
    ['web'],
  );
  await rollwright.ends('superseded', 'status release/shop --revision 1 --stable-for 0s');
  const { pods } = await rollwright.ends('complete', 'pods release/shop');
  assert.deepEqual(
    pods.map(({ name }) => name.split('-')[0]),
    ['web'],
  );
  const [{ diff }] = (await rollwright.ends('complete', 'history release/shop --diff')).diffs;
  assert.match(diff, /^-.*mode-1\n\+.*mode-2$/m);
  assert.doesNotMatch(diff, /hunter|aHVudGVy/);

  assert.equal((await rollwright.ends('complete', `${UNDO} --dry-run`)).changes.length, 3);
  assert.deepEqual(await stateOf(cluster), ['mode-2', 'web:2']);
  assert.match((await rollwright.ends('complete', UNDO)).message, /went back to revision 1/);
  assert.equal((await rollwright.ends('complete', UNDO)).changed, false);
  await cluster.expectImages('web', ['web:1']);
  const { revisions } = await rollwright.ends('complete', 'history release/shop');
  assert.deepEqual(
    revisions.map(({ current, images, result }) => [current, images, result]),
    [
      [true, ['web:1'], null],
      [false, ['web:2'], 'undone'],
    ],
  );
});

test('an undo over several deploys passes a change by hand between them, and can be retried', async ({
  cluster,
  rollwright,
  files,
  proxy,
}) => {
  for (const n of [1, 2]) await rollwright.ends('complete', ship(files, release(n)));
  await cluster.kubectl(['set', 'image', 'deploy/web', 'app=web:9']);
  await rollwright.ends('complete', ship(files, release(3)));
  assert.ok(await killAfter({ cluster, rollwright, proxy }, `${UNDO} --to-revision 1`, writeTo(/settings/)));
  await rollwright.ends('complete', `${UNDO} --to-revision 1`);
  assert.deepEqual(await stateOf(cluster), ['mode-1', 'web:1']);
});

test('to undo a deploy that was killed before its first change leaves the one before it', async ({
  cluster,
  rollwright,
  files,
  proxy,
}) => {
  await rollwright.ends('complete', ship(files, release(1)));
  assert.ok(await killAfter({ cluster, rollwright, proxy }, ship(files, release(2)), () => true));
  for (const words of [`${UNDO} --dry-run`, UNDO, UNDO])
    assert.deepEqual((await rollwright.ends('complete', words)).changes, []);
  assert.deepEqual(await stateOf(cluster), ['mode-1', 'web:1']);
});

test('an undo of the first revision says what it deletes, asks on a terminal, and can be reversed', async ({
  cluster,
  rollwright,
  files,
  shell,
}) => {
  for (const n of [1, 2]) await rollwright.ends('complete', ship(files, release(n)));
  await rollwright.ends('complete', UNDO);
  await rollwright.ends('complete', `${UNDO} --to-revision 2`);
  assert.deepEqual(await stateOf(cluster), ['mode-2', 'web:2']);

  const other = 'undo release/other';
  await rollwright.ends('complete', [
    'deploy',
    '--release',
    'other',
    '-f',
    files.manifest(secret('key', { key: 'only-copy' })),
  ]);
  const onTerminal = ['script', '-qec', `node ${rollwright.executable} ${other}`, '/dev/null'];
  const declined = await shell.run(onTerminal, { stdin: 'n\n' });
  assert.match(declined.stdout, /Delete release\/other\? \[y\/N\]/);
  assert.equal(declined.code, 2);
  assert.match((await rollwright.ends('complete', other)).warnings.join(), /deletes secret\/key.*--to-revision 1$/);
  assert.equal(await cluster.get('secrets', 'key'), undefined);
  await rollwright.ends('complete', `${other} --to-revision 1`);
  assert.equal(atob((await cluster.get('secrets', 'key')).data.key), 'only-copy');
  await rollwright.ends('complete', 'status release/other');
});

test('a log has each change once', async ({ rollwright, files }) => {
  for (const words of [ship(files, release(1)), ship(files, release(2)), UNDO]) {
    const { stdout, stderr } = await rollwright.run(words);
    assert.equal((stderr + stdout).match(/^configmap\/settings (created|configured|restored)$/gm).length, 1);
  }
});
