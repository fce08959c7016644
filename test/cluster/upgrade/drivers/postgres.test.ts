import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { test } from '../../../support/fixture.js';
import {
  databaseObjects,
  NEW_POSTGRES,
  OLD_POSTGRES,
  psqlIn,
  REMAINS,
  START_DB,
  startShop,
} from '../../../support/upgrade/postgres.js';
import { lifeOf } from '../../../support/upgrade/redis.js';
import { needsImages } from '../../../support/upgrade/redis-upgrades.js';
import { userObjects } from '../../../support/upgrade/scenes.js';

needsImages(OLD_POSTGRES, NEW_POSTGRES);

const ODD = `it's a "DB" x=1`;
const CONTENTS = `select count(*), sum(gross), max(tags -> 'n') from "My Schema"."Line; Items";
  select tableoid::regclass, day, n from events order by n; select count(*) from secrets; table totals; table "Doubled";
  select schemaname, sequencename, last_value from pg_sequences order by 2;
  select relispopulated from pg_class where relname = 'unfilled'; show timezone;
  select has_table_privilege('Read "Only"', '"My Schema"."Line; Items"', 'select');
  select rolname, rolpassword, rolconnlimit, pg_has_role(oid, 'Read "Only"', 'member') from pg_authid where rolname !~ '^(pg_|rollwright)' order by 1`;

test('PostgreSQL 16 goes to 18 and back with all that it holds, and all that was done meanwhile', async ({
  cluster,
  rollwright,
}) => {
  await cluster.settle(...databaseObjects());
  await psqlIn(cluster, 'db-0')(readFileSync('test/fixtures/postgres/shop.sql', 'utf8'));
  const [shop, life, objects] = await Promise.all([startShop(cluster), lifeOf(cluster, 'db-0'), userObjects(cluster)]);
  const [blue, green] = ['db-0', 'db-1-0'].map((pod) => psqlIn(cluster, pod, ODD));
  const work = (
    password: string,
  ) => `insert into events (day) values ('2026-07-07'); update "My Schema"."Line; Items" set net = net + 1 where "Id" = 1;
    insert into secrets select max(n) + 1 from secrets; alter role "app user" password '${password}'; create role "${password}" in role "Read ""Only""";
    refresh materialized view totals; refresh materialized view "Doubled"; create temp table scratch (n serial primary key); drop table scratch`;

  const prepared = await rollwright.json(`${START_DB} --until prepared`);
  expect(prepared.report.outcome, prepared.stdout).toBe('complete');
  await expect(blue('alter table events add note text')).rejects.toThrow(
    'ALTER TABLE is not allowed while rollwright upgrades',
  );
  for (const drop of ['drop table secrets', 'drop table secrets cascade', 'drop schema "My Schema" cascade'])
    await expect(blue(drop)).rejects.toThrow('not allowed');
  await expect(blue('create index concurrently half on secrets (n)')).rejects.toThrow('not allowed');
  expect(await blue("select to_regclass('half')")).toBe('');
  await blue(work('second'));
  const before = await blue(CONTENTS);
  await rollwright.ends('complete', 'upgrade switch db');
  await shop.check(NEW_POSTGRES);
  expect(await green(CONTENTS)).toBe(before);
  expect(await psqlIn(cluster, 'db-1-0', 'bare')("select nextval('tickets'), * from answer")).toBe('42|42');
  await expect(cluster.kubectl(['exec', 'db-0', '--', 'psql', '-U', 'postgres', '-c', 'select'])).rejects.toThrow(
    'fenced by rollwright',
  );
  for (const change of ['create index on events (day)', 'drop table secrets cascade'])
    await expect(green(change)).rejects.toThrow('not allowed');
  const stored = await cluster.kubectl(['get', 'upgrades,events', '-o', 'yaml']);
  expect(prepared.stdout + prepared.stderr + stored).not.toMatch(/change-me|SCRAM/);

  await green(work('third'));
  const after = await green(CONTENTS);
  await rollwright.ends('complete', 'upgrade rollback db');
  await shop.check(OLD_POSTGRES);
  expect([await blue(CONTENTS), await blue(REMAINS), await shop.query(REMAINS)]).toEqual([after, '', '']);
  expect([await lifeOf(cluster, 'db-0'), await userObjects(cluster)]).toEqual([life, objects]);
}, 300_000);

test('the preflight lists every obstacle with its cure, and changes nothing', async ({ cluster, rollwright }) => {
  const args = ['-c', 'max_prepared_transactions=1', '-c', 'max_logical_replication_workers=1'];
  await cluster.settle(...databaseObjects((container) => Object.assign(container, { args })));
  const blue = psqlIn(cluster, 'db-0');
  await blue(`create table "Audit Log" (line text); create role plain login;
    create table documents as select to_json(repeat(md5(n::text), 30)) as body from generate_series(1, 30000) n;
    select pg_create_physical_replication_slot('standby'); begin; insert into "Audit Log" values (''); prepare transaction 'open';`);
  const { message } = await rollwright.ends('invalid', START_DB);
  for (const cure of [
    'ALTER SYSTEM SET wal_level = logical',
    '"-c max_logical_replication_workers=2"',
    '--allow-restart',
    'give public.documents a primary key',
    "pg_drop_replication_slot('standby')",
    "COMMIT PREPARED 'open'",
  ])
    expect(message).toContain(cure);
  expect((await rollwright.ends('invalid', `${START_DB} --auth-user plain`)).message).toContain(
    '"plain" is no superuser',
  );
  expect([await blue(REMAINS), (await cluster.list('statefulsets')).length]).toEqual(['standby', 1]);
});
