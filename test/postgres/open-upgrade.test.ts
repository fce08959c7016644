import { expect } from 'vitest';
import { test } from '../support/fixture.js';
import {
  databaseObjects,
  NEW_POSTGRES,
  OLD_POSTGRES,
  psqlIn,
  REMAINS,
  START_DB,
  scriptIn,
  startShop,
} from '../support/upgrade/postgres.js';
import { needsImages } from '../support/upgrade/redis-upgrades.js';

const BEFORE_16 = 'postgres:15.18';
const ROLLBACK = 'upgrade rollback db';

needsImages(OLD_POSTGRES, NEW_POSTGRES, BEFORE_16);

test('backups, new databases and concurrent refreshes work while an upgrade is open', async ({
  cluster,
  rollwright,
}) => {
  await cluster.settle(...databaseObjects());
  const [blue, green] = ['db-0', 'db-1-0'].map((pod) => psqlIn(cluster, pod));
  await blue(`create role app login createdb; alter database shop owner to app; set role app;
    create table items (n int primary key); insert into items values (1);
    create materialized view totals as select count(*) from items; create unique index on totals (count)`);
  // A table without a key takes no updates in a database that has our publication.
  const use = 'create table fresh as select 1 n; update fresh set n = 2; select count(*) from items';
  const restores = (pod: string, user: string) =>
    scriptIn(
      cluster,
      pod,
    )(`export PGUSER=${user}; psql="psql -Atq -v ON_ERROR_STOP=1"
      pg_dump shop >/tmp/dump && $psql shop -c 'create database copy' && $psql copy -f /tmp/dump >/dev/null && $psql copy -c '${use}'
      $psql shop -c 'drop database if exists copy'`);
  const refresh = (pod: string, n: number) =>
    scriptIn(
      cluster,
      pod,
    )(
      `psql -U app shop -Atq -c 'insert into items values (${n})' -c 'refresh materialized view concurrently totals' -c 'table totals'`,
    );

  await rollwright.ends('complete', `${START_DB} --until prepared`);
  expect.soft(await restores('db-0', 'app')).toBe('1');
  expect.soft(await restores('db-0', 'postgres')).toBe('1');
  // A side still has its subscription, with a password, in the first seconds that it serves.
  const dump = await scriptIn(cluster, 'db-1-0')("PGOPTIONS='-c session_preload_libraries=' pg_dump -U postgres shop");
  expect.soft([dump.includes('CREATE TABLE public.items'), dump.includes('rollwright')]).toEqual([true, false]);
  expect.soft(await refresh('db-0', 2)).toBe('2');
  await expect(blue('create index concurrently half on items (n)')).rejects.toThrow('not allowed');

  await rollwright.ends('complete', 'upgrade switch db');
  expect.soft(await green('table totals')).toBe('2');
  // A command that waits for a long transaction holds its sessions meanwhile, as the operator always does.
  const long = green(`begin; insert into items values (3); do $$ begin for i in 1..600 loop
    exit when exists (select from pg_roles where rolname = 'gate'); perform pg_sleep(0.1); end loop; end $$; commit`);
  await cluster.until('it to be long', () =>
    green("select 1 from pg_stat_activity where backend_xid is not null and xact_start < now() - interval '2 s'"),
  );
  const rollingBack = rollwright.start(`${ROLLBACK} --json`);
  await rollingBack.printed(/waiting for statefulset\/db to catch up/);
  expect.soft(await restores('db-1-0', 'app')).toBe('2');
  await green('create role gate');
  await long;
  expect((await rollingBack.finished).report.outcome).toBe('complete');
  expect([await blue('select count(*) from items'), await blue(REMAINS)]).toEqual(['3', '']);
});

test('a server with more databases than free connections is upgraded, and turns no client away', async ({
  cluster,
  rollwright,
}) => {
  await cluster.settle(...databaseObjects(({ args }) => args.push('-c', 'max_connections=12')));
  const names = Array.from({ length: 14 }, (_, i) => `tenant${i}`);
  await psqlIn(
    cluster,
    'db-0',
  )(
    names
      .map((name, i) => `create database ${name};\n\\c ${name}\ncreate sequence s start ${i + 1}; select nextval('s');`)
      .join('\n'),
  );
  const shop = await startShop(cluster);
  await rollwright.ends('complete', `${START_DB} --dry-run`);
  await rollwright.ends('complete', START_DB);
  await shop.check(NEW_POSTGRES);
  expect(await psqlIn(cluster, 'db-1-0', 'tenant13')("select nextval('s')")).toBe('15');
  await rollwright.ends('complete', ROLLBACK);
  await shop.check(OLD_POSTGRES);
  expect(await psqlIn(cluster, 'db-0', 'tenant13')("select nextval('s')")).toBe('16');
  expect(await cluster.kubectl(['logs', 'db-0'])).not.toMatch(/too many clients|slots are reserved/);
});

test("a superuser's change follows where the table's owner may not make it, and a stream that has stopped is reported", async ({
  cluster,
  rollwright,
}) => {
  await cluster.settle(...databaseObjects());
  const [blue, green] = ['db-0', 'db-1-0'].map((pod) => psqlIn(cluster, pod));
  await blue(`create role app; create table audit (n int primary key); insert into audit values (1), (2);
    alter table audit owner to app; revoke delete on audit from app`);
  await rollwright.ends('complete', START_DB);
  const status = async () => JSON.stringify((await rollwright.json('upgrade status db')).report);
  expect(await status()).toContain('"rollbackAvailable":true');

  await blue('insert into audit values (3)');
  await green('insert into audit values (3); delete from audit where n = 1');
  await cluster.until('the conflict', async () => /duplicate key/.test(await cluster.kubectl(['logs', 'db-0'])));
  const stopped = 'has stopped applying the changes to the database';
  expect.soft(await status()).toMatch(new RegExp(`"rollbackAvailable":false.*${stopped}`));
  expect.soft((await rollwright.ends('invalid', ROLLBACK)).message).toContain(stopped);

  await blue('delete from audit where n = 3');
  await rollwright.ends('complete', ROLLBACK);
  expect(await blue('table audit order by n')).toBe('2\n3');
});

test.for([
  [BEFORE_16, '', 'PostgreSQL before 16 cannot replicate as the owner'],
  [OLD_POSTGRES, 'alter table pages enable row level security, force row level security', 'bound by its row security'],
])("on %s, no function of a table's owner runs as a superuser", async ([image, sql, why], { cluster, rollwright }) => {
  await cluster.settle(...databaseObjects((container) => Object.assign(container, { image })));
  const [blue, green] = ['db-0', 'db-1-0'].map((pod) => psqlIn(cluster, pod));
  await blue(`create role app; grant create on schema public to app; set role app;
    create function checked(int) returns boolean language plpgsql as $$ begin raise warning 'checked by %', current_user; return true; end $$;
    create table pages (n int primary key check (checked(n))); insert into pages values (1); ${sql}`);
  const { message } = await rollwright.ends('invalid', START_DB);
  expect(message).toContain('the table public.pages calls public.checked(integer), which would run as a superuser');
  expect(message).toContain(why);

  await blue(/ALTER FUNCTION .* SECURITY DEFINER/.exec(message)[0]);
  await rollwright.ends('complete', START_DB);
  await green('insert into pages values (2)');
  const onGreen = await cluster.kubectl(['logs', 'db-1-0']);
  await rollwright.ends('complete', ROLLBACK);
  const callers = (onGreen + (await cluster.kubectl(['logs', 'db-0']))).match(/WARNING: +checked by \w+/g);
  expect([await blue('table pages'), [...new Set(callers)]]).toEqual(['1\n2', ['WARNING:  checked by app']]);
});
