import { expect } from 'vitest';
import { changesOf } from '../../support/deploy/deploys.js';
import { imageOf, passwordOf, shop } from '../../support/deploy/incidents.js';
import { namesOf, ship, UNDO } from '../../support/deploy/releases.js';
import { test } from '../../support/fixture.js';

test('a release is listed, removed and brought back, and its history says who shipped what', async ({
  cluster,
  files,
  rollwright,
}) => {
  const env = {
    GITHUB_ACTOR: 'release-bot',
    GITHUB_SHA: 'abc123',
    GITHUB_REPOSITORY: 'team/shop',
    GITHUB_RUN_ID: '7',
    GITHUB_SERVER_URL: 'https://ci.example.com',
  };
  await rollwright.ends('complete', ship(files, shop(), '--change-cause', 'first'), { env });
  const listed = async () =>
    (await rollwright.ends('complete', 'releases')).releases.map(({ name, revision, state }) => [
      name,
      revision,
      state,
    ]);
  expect(await listed()).toEqual([['shop', 1, 'deployed']]);
  expect((await rollwright.ends('complete', 'history release/shop')).revisions).toMatchObject([
    {
      changeCause: 'first',
      shippedBy: 'release-bot',
      commit: 'abc123',
      runUrl: 'https://ci.example.com/team/shop/actions/runs/7',
    },
  ]);
  const { stdout } = await rollwright.run('history release/shop --revision 1 -o yaml');
  expect(stdout).toMatch(/PASSWORD: .\[redacted\].*image: web:1/s);

  expect((await rollwright.ends('complete', 'remove release/shop --dry-run')).changes).toHaveLength(3);
  await rollwright.ends('complete', 'remove release/shop');
  expect([await namesOf(cluster, 'deployments'), await listed()]).toEqual([[], [['shop', 2, 'removed']]]);
  await rollwright.ends('failed', 'status release/shop');
  expect((await rollwright.ends('complete', 'remove release/shop')).changed).toBe(false);
  await rollwright.ends('complete', UNDO);
  expect([await imageOf(cluster), await passwordOf(cluster)]).toEqual(['web:1', 'first-password']);
});

test('diff shows what differs from files or from the release, and what people have added', async ({
  cluster,
  files,
  rollwright,
}) => {
  await rollwright.ends('complete', ship(files, shop()));
  await cluster.kubectl(['rollout', 'restart', 'deploy/web']);
  await cluster.kubectl(['annotate', 'deploy/web', 'seen=yes', '--field-manager=some-operator']);
  await rollwright.ends('complete', 'diff release/shop');
  const other = await rollwright.ends('differs', [
    'diff',
    '-f',
    files.manifest(...shop({ password: 'second-password' })),
  ]);
  expect(changesOf(other)).toEqual(['configured Secret/db']);
  expect(JSON.stringify(other)).not.toMatch(/-password|Zmlyc3Qt|c2Vjb25k/);
  await cluster.kubectl(['set', 'env', 'deploy/web', 'DEBUG=1']);
  const { stdout, code } = await rollwright.run('diff release/shop');
  expect([code, stdout]).toEqual([1, expect.stringMatching(/^-.*name: DEBUG$/m)]);
});
