import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { test } from '../support/fixture.js';
import { killsIn } from '../support/upgrade/kills.js';
import {
  CHECKSUMS,
  databaseObjects,
  NEW_POSTGRES,
  OLD_POSTGRES,
  psqlIn,
  REMAINS,
  START_DB,
  schemaIn,
  startShop,
} from '../support/upgrade/postgres.js';
import { lifeOf } from '../support/upgrade/redis.js';
import { needsImages } from '../support/upgrade/redis-upgrades.js';
import { KEEP_NAME } from '../support/upgrade/scenes.js';

const [OLDEST, SEVENTEEN] = ['postgres:14.23', 'postgres:17.10'];
needsImages(OLDEST, OLD_POSTGRES, SEVENTEEN, NEW_POSTGRES);

const APPLICATION = readFileSync('test/fixtures/postgres/application.sql', 'utf8');

const work = (
  n: number,
) => `set role app; update tags set tag = tag + 1 where item = 2; update links set note = '[${n}]';
  update ranks set id = 3 - id; update changelog set body = '${n}' where id = 2; insert into sessions (seen) values (1.0 / ${n + 2});
  select lo_put(4242, 5, '${n}'), lo_from_bytea(${5000 + n}, ''); insert into pages values (${10 + n}, 'B'); update moods set n = n + 1;
  refresh materialized view totals`;

const ON_START = `set role app; create table if not exists tags (); alter table pages add column if not exists title text;
  create index if not exists pages_slug on pages (title); create or replace function fold(text) returns text immutable language sql as 'select lower($1)';
  alter table stock alter id set not null; grant select on pages to public`;

test('an ordinary schema on a default server goes to 18 and back, through kills, and is then as it was', async ({
  cluster,
  rollwright,
  proxy,
}) => {
  await cluster.settle(...databaseObjects((container) => delete container.args));
  const [blue, green] = ['db-0', 'db-1-0'].map((pod) => psqlIn(cluster, pod));
  const shop = await startShop(cluster);
  await blue(APPLICATION);
  const schema = await schemaIn(cluster, 'db-0');
  const start = `${START_DB} --allow-restart`;
  expect((await rollwright.ends('invalid', START_DB)).message).toMatch(/wal_level = replica.*--allow-restart/);

  const { killAt } = killsIn({ cluster, rollwright, proxy }, 'db');
  await killAt(start, 'replicated');
  await rollwright.ends('complete', `${start} --until prepared`);
  await blue(`${work(1)}; ${ON_START}`);
  for (const change of [
    'alter table pages add note text',
    'alter table stock alter n type int using n + 1',
    "comment on table tags is 'new'",
    'revoke execute on function pg_sleep from public',
  ])
    await expect(blue(change)).rejects.toThrow('not allowed');
  // The guard reads the catalogs as a superuser, so it must not find a user's view in their place.
  await blue(
    'set role app; create temp view pg_enum as select 1 / 0 as trap; alter table pages add column if not exists title text',
  );
  const before = await blue(CHECKSUMS);
  await killAt(start, 'routed');
  await rollwright.ends('complete', start);
  await shop.check(NEW_POSTGRES);
  expect(await green(CHECKSUMS)).toBe(before);
  expect(
    await green(
      "select has_table_privilege('public', 'pages', 'select'), to_regclass('pages_slug'), obj_description(oid) from pg_constraint where conname = 'positive'",
    ),
  ).toBe('t|pages_slug|since 2020');

  await green(`${work(2)}; ${ON_START}; revoke select on pages from public`);
  const after = await green(CHECKSUMS);
  await killAt('upgrade rollback db', 'tidied');
  await rollwright.ends('complete', 'upgrade rollback db');
  await shop.check(OLD_POSTGRES);
  expect([await blue(CHECKSUMS), await blue(REMAINS), await schemaIn(cluster, 'db-0')]).toEqual([after, '', schema]);
  expect(await blue("select name from pg_file_settings where sourcefile ~ 'auto'")).toBe('');
  expect((await lifeOf(cluster, 'db-0')).restarts).toEqual([1]);
});

test('after a commit under the old name, tables have their own identities and views can be refreshed', async ({
  cluster,
  rollwright,
}) => {
  await cluster.settle(...databaseObjects((container) => delete container.args));
  const [sql, shop] = [psqlIn(cluster, 'db-0'), await startShop(cluster)];
  await sql(APPLICATION);
  const before = await sql(CHECKSUMS);
  await rollwright.ends('complete', `${START_DB} --allow-restart`);
  await rollwright.ends('complete', KEEP_NAME.replace('cache', 'db'));
  await shop.check(NEW_POSTGRES);
  expect([await sql(CHECKSUMS), await sql(REMAINS)]).toEqual([before, '']);
  expect(
    await sql(
      "select distinct relreplident from pg_class where relkind = 'r' and relnamespace = 'public'::regnamespace",
    ),
  ).toBe('d');
  await sql(`${work(1)}; reindex table pages`);
});

test.for([OLDEST, SEVENTEEN])(
  '%s goes to 18 and back, whatever timeouts its database sets',
  async (image, { cluster, rollwright }) => {
    await cluster.settle(...databaseObjects((container) => Object.assign(container, { image })));
    const [blue, shop] = [psqlIn(cluster, 'db-0'), await startShop(cluster)];
    await blue(`create table items as select n, md5(n::text) from generate_series(1, 500000) n; create unlogged table scratch as select 1 n;
    ${image === SEVENTEEN ? "alter database shop set transaction_timeout = '300ms';" : ''} alter database shop set statement_timeout = '300ms'`);
    await rollwright.ends('complete', `${START_DB} --progress-deadline 60s`);
    await shop.query('update scratch set n = 2; delete from items where n = 1');
    await rollwright.ends('complete', 'upgrade rollback db');
    await psqlIn(cluster, 'db-0', 'postgres')('alter database shop reset all');
    await shop.check(image);
    expect(await shop.query('select count(*), (table scratch) from items')).toBe('499999|2');
  },
);

test('what cannot be carried is named: too much for the pause, a table that slips past the guard, and a copy that fails', async ({
  cluster,
  rollwright,
}) => {
  await cluster.settle(...databaseObjects());
  const blue = psqlIn(cluster, 'db-0');
  await blue('create unlogged table big as select n, repeat(md5(n::text), 30) from generate_series(1, 20000) n');
  const { message } = await rollwright.ends('invalid', START_DB);
  const [cure] = /--max-pause \d+s/.exec(message);
  expect(message).toContain('ALTER TABLE public.big SET LOGGED');
  await rollwright.ends('complete', `${START_DB} ${cure}`);
  const green = psqlIn(cluster, 'db-1-0');
  expect(await green(CHECKSUMS)).toBe(await blue(CHECKSUMS));

  await green('explain analyze create table slipped as select 1 n');
  const refused = await rollwright.ends('invalid', 'upgrade rollback db --grace 3s');
  await green(/SET rollwright.*public\.slipped/.exec(refused.message)[0]);
  await rollwright.ends('complete', 'upgrade rollback db --delete-volumes');

  await blue(
    `drop table big; create table picky (n int primary key check (current_setting('server_version_num')::int < 180000)); insert into picky values (1)`,
  );
  const failed = await rollwright.ends('failed', `${START_DB} --progress-deadline 20s`);
  expect(failed.message).toMatch(/violates check constraint "picky_check"/);
  await cluster.until("green's claim to go", async () => (await cluster.list('persistentvolumeclaims')).length === 1);
});
