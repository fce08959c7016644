import { expect } from 'vitest';
import { namesOf } from '../support/deploy/releases.js';
import { test } from '../support/fixture.js';
import { configMap } from '../support/objects.js';
import { IN_HANDOVER, killsIn } from '../support/upgrade/kills.js';
import { OPERATOR_IMAGE, withOperator } from '../support/upgrade/operator.js';
import {
  databaseObjects,
  NEW_POSTGRES,
  OLD_POSTGRES,
  psqlIn,
  REMAINS,
  START_DB,
  startShop,
} from '../support/upgrade/postgres.js';
import { needsImages } from '../support/upgrade/redis-upgrades.js';

needsImages(OLD_POSTGRES, NEW_POSTGRES, OPERATOR_IMAGE);

const ROLLBACK = 'upgrade rollback db';

test('under pgbench at scale 10, no transaction is lost through a switch, a rollback, a second upgrade and its commit', async ({
  cluster,
  rollwright,
}) => {
  await cluster.settle(...databaseObjects());
  const shop = await startShop(cluster, 10);
  const history = async () => Number(await shop.query('select count(*) from pgbench_history'));

  const started = await rollwright.json(START_DB);
  expect(started.report.outcome, started.stdout).toBe('complete');
  expect(started.stderr).toMatch(/the copy, with \d of 5 tables done \(.*copied\).*lag/s);
  await shop.check(NEW_POSTGRES);
  const atSwitch = await history();
  await rollwright.ends('complete', ROLLBACK);
  await shop.check(OLD_POSTGRES);
  expect([await shop.query(REMAINS), (await history()) > atSwitch]).toEqual(['', true]);

  await rollwright.ends('complete', START_DB);
  await rollwright.ends('complete', 'upgrade commit db');
  await shop.check(NEW_POSTGRES);
  expect([await shop.query(REMAINS), await shop.query('select count(*) from pgbench_accounts')]).toEqual([
    '',
    '1000000',
  ]);
  await shop.query('create table allowed_again ()');
});

test('a command that is killed at each step is carried on, restarts of both sides included', async ({
  cluster,
  rollwright,
  proxy,
}) => {
  // A password from a file, and an init script that runs on green too.
  const objects = databaseObjects((container, pod) => {
    container.env[1] = { name: 'POSTGRES_PASSWORD_FILE', value: '/secret/password' };
    container.volumeMounts.push(
      { name: 'secret', mountPath: '/secret' },
      { name: 'init', mountPath: '/docker-entrypoint-initdb.d' },
    );
    pod.volumes = [
      { name: 'secret', secret: { secretName: 'db' } },
      { name: 'init', configMap: { name: 'init' } },
    ];
  });
  await cluster.settle(
    configMap('init', {
      'seed.sql': 'create role seeded; create table seed (n int primary key); insert into seed values (1), (2)',
    }),
    ...objects,
  );
  const shop = await startShop(cluster);
  await shop.query('delete from seed where n = 1');
  const { killAt, killPod } = killsIn({ cluster, rollwright, proxy }, 'db');

  await killAt(START_DB, 'pinned', 'provisioned', 'replicated', 'prepared', 'fenced');
  await killPod('db-0');
  await killAt(START_DB, 'routed', 'promoted');
  await rollwright.ends('complete', START_DB);
  await killPod('db-1-0');
  await shop.check(NEW_POSTGRES);
  await killAt(ROLLBACK, 'prepared', ...IN_HANDOVER, 'tidied');
  await rollwright.ends('complete', ROLLBACK);
  await shop.check(OLD_POSTGRES);

  await rollwright.ends('complete', START_DB);
  await rollwright.ends('complete', 'upgrade commit db --keep-name --delete-volumes');
  await shop.check(NEW_POSTGRES);
  expect([await shop.query('table seed'), await shop.query(REMAINS), await namesOf(cluster, 'statefulsets')]).toEqual([
    '2',
    '',
    ['db'],
  ]);
});

test('a long transaction delays the switch, and a write that blue cannot get ends the rollback', async ({
  cluster,
  rollwright,
}) => {
  await cluster.settle(...databaseObjects());
  const shop = await startShop(cluster);
  await shop.query('create table slow (n int primary key); create table gate (n int primary key)');
  await rollwright.ends('complete', `${START_DB} --until prepared`);
  const long = shop.query(
    'insert into slow values (1); do $$ begin for i in 1..600 loop exit when exists (table gate); perform pg_sleep(0.1); end loop; end $$',
  );
  await cluster.until('it to be long', () =>
    shop.query("select 1 from pg_stat_activity where backend_xid is not null and xact_start < now() - interval '2 s'"),
  );
  const switching = rollwright.start('upgrade switch db --json');
  await switching.printed(/waiting for a long transaction to end/);
  await shop.query('insert into gate values (1)');
  await long;
  expect((await switching.finished).report.outcome).toBe('complete');
  await shop.check(NEW_POSTGRES);
  expect(await shop.query('table slow')).toBe('1');

  await shop.query('explain analyze create table slipped as select 1');
  expect((await rollwright.ends('invalid', `${ROLLBACK} --grace 3s`)).message).toContain(
    'lacks the table public.slipped',
  );
  await rollwright.ends('complete', `${ROLLBACK} --force`);
  await shop.query('insert into orders default values');
  expect(await shop.query(REMAINS)).toBe('');
});

test('a green that lacks an extension or rows is given up, and nothing of ours stays on blue', async ({
  cluster,
  rollwright,
  proxy,
}) => {
  await cluster.settle(...databaseObjects());
  const shop = await startShop(cluster);
  await shop.query(
    'create extension adminpack; create table items as select generate_series(1, 10) n; alter table items add primary key (n)',
  );
  expect((await rollwright.ends('failed', START_DB)).message).toContain('lacks the extension adminpack');

  await shop.query('drop extension adminpack');
  await cluster.until("green's claim to go", async () => (await cluster.list('persistentvolumeclaims')).length === 1);
  const green = psqlIn(cluster, 'db-1-0');
  const copying = { write: true, where: ({ body }) => body.includes('bytesCopied') };
  const loseARow = () => cluster.until('the copy', () => green('delete from items where n = 1 returning n'));
  proxy.inject(copying, { before: loseARow }, 1);
  expect((await rollwright.ends('failed', START_DB.replace('0s', '25s'), proxy.via)).message).toContain(
    'public.items has 9 rows, and blue 10',
  );
  await shop.check(OLD_POSTGRES);
  expect(await shop.query(REMAINS)).toBe('');
});

test('the operator upgrades it with its own role, and a deleted Upgrade leaves nothing of ours', async ({
  cluster,
  rollwright,
  files,
}) => {
  await cluster.settle(...databaseObjects());
  const shop = await startShop(cluster);
  await withOperator({ cluster, rollwright, files }, 'db', { driver: 'postgres', images: [{ image: NEW_POSTGRES }] });
  await shop.check(NEW_POSTGRES);
  expect(await shop.query(REMAINS)).toBe('');
});
