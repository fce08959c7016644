import { expect } from 'vitest';
import { test } from '../support/fixture.js';
import { configMap } from '../support/objects.js';
import {
  databaseObjects,
  NEW_POSTGRES,
  OLD_POSTGRES,
  psqlIn,
  REMAINS,
  RIGHTS,
  START_DB,
  scriptIn,
  startShop,
} from '../support/upgrade/postgres.js';
import { needsImages } from '../support/upgrade/redis-upgrades.js';

needsImages(OLD_POSTGRES, NEW_POSTGRES);

const RELOAD = 'select pg_reload_conf()';

test('each side admits whom the other did, and has its settings', async ({ cluster, rollwright }) => {
  await cluster.settle(...databaseObjects());
  const shop = await startShop(cluster);
  const [blue, green] = ['db-0', 'db-1-0'].map((pod) => psqlIn(cluster, pod));
  const [onBlue, onGreen, onClient] = ['db-0', 'db-1-0', 'orders'].map((pod) => scriptIn(cluster, pod));
  await blue(`create role barred login password 'pw'; create role late login password 'pw'; create role mapped login;
    set password_encryption = md5; create role legacy login password 'pw';
    alter system set work_mem = '17MB'; alter system set search_path = public, "Other One"; alter system set old_snapshot_threshold = -1;
    set app.key = ''; alter system set app.key = 'hush-hush'`);
  await onBlue(`cd $PGDATA; echo barred >barred.txt; echo 'staff root mapped' >>pg_ident.conf; echo "lock_timeout = '9s'" >>postgresql.conf
    printf '%s\\n' 'local all mapped peer map=staff' 'local all all trust' 'host all @barred.txt all reject' 'host all all all md5' >pg_hba.conf`);
  expect.soft((await rollwright.json(`${START_DB} --dry-run`)).report.message).toMatch(/pg_hba.conf has changed since/);
  await blue(RELOAD);
  const admitted = async () =>
    (
      await onClient("for u in legacy barred late; do PGPASSWORD=pw psql -U $u -Atc 'select user' 2>/dev/null; done")
    ).split('\n');
  const SETTINGS =
    "select current_setting(name, true) from unnest('{work_mem,search_path,app.key,lock_timeout}'::text[]) name";
  expect(await admitted()).toEqual(['legacy', 'late']);

  const prepared = await rollwright.json(`${START_DB} --until prepared`);
  expect(prepared.report.outcome, prepared.stdout).toBe('complete');
  expect.soft(prepared.stderr).toMatch(/PostgreSQL 18 has no such settings.*old_snapshot_threshold/s);
  await onBlue('echo late >>$PGDATA/barred.txt');
  await blue(`alter system set work_mem = '18MB'; ${RELOAD}`);
  await rollwright.ends('complete', 'upgrade switch db');
  await shop.check(NEW_POSTGRES);
  expect.soft(await admitted()).toEqual(['legacy']);
  expect.soft(await onGreen("psql -U mapped shop -Atc 'select system_user'")).toBe('peer:root');
  expect.soft(await green(SETTINGS)).toBe('18MB\npublic, "Other One"\nhush-hush\n9s');
  expect(prepared.stdout + prepared.stderr + (await cluster.kubectl(['get', 'upgrades', '-o', 'yaml']))).not.toMatch(
    /hush/,
  );

  await onGreen('echo legacy >$PGDATA/barred.txt');
  await green(`alter system set work_mem = '19MB'; alter system reset lock_timeout; ${RELOAD}`);
  await rollwright.ends('complete', 'upgrade rollback db');
  await shop.check(OLD_POSTGRES);
  expect.soft(await admitted()).toEqual(['barred', 'late']);
  expect.soft(await blue(SETTINGS)).toBe('19MB\npublic, "Other One"\nhush-hush\n0');
  expect(await onBlue('grep -c old_snapshot_threshold $PGDATA/postgresql.auto.conf')).toBe('1');
});

test('a green whose pg_hba.conf differs and is read-only is given up', async ({ cluster, rollwright }) => {
  const rules = (method: string) => ({ 'pg_hba.conf': `local all all trust\nhost all all all ${method}\n` });
  const objects = databaseObjects((container, pod) => {
    container.args.push('-c', 'hba_file=/rules/pg_hba.conf');
    container.volumeMounts.push({ name: 'rules', mountPath: '/rules' });
    pod.volumes = [{ name: 'rules', configMap: { name: 'rules' } }];
  });
  await cluster.settle(configMap('rules', rules('scram-sha-256')), ...objects);
  const patch = JSON.stringify(configMap('rules', rules('trust')));
  const { message } = await rollwright.ends('failed', [...START_DB.split(' '), '--patch', patch]);
  expect(message).toContain('/rules/pg_hba.conf of pod/db-1-0 differs from that of pod/db-0, and cannot be written');
  expect(await psqlIn(cluster, 'db-0')(REMAINS)).toBe('');
});

test('roles, rights, owners and their settings follow a switch and a rollback', async ({ cluster, rollwright }) => {
  await cluster.settle(...databaseObjects());
  const shop = await startShop(cluster);
  const [blue, green] = ['db-0', 'db-1-0'].map((pod) => psqlIn(cluster, pod));
  await blue(`create role team; create role lead login; create role intern login; create role guest login; create role leaver login;
    create role heir; create role "Old Name" login; create role auditor; create database spare;
    grant team to lead, auditor with admin option; grant team to intern granted by lead;
    alter role all set timezone = 'Asia/Tokyo'; alter role guest set work_mem = '5MB'; revoke connect on database template1 from public;
    create table notes (n serial primary key); alter table notes owner to leaver; grant select on notes to "Old Name";
    create policy own on notes to "Old Name" using (true);
    create function f() returns int security definer language sql as 'select 1'; alter function f owner to leaver`);
  await psqlIn(cluster, 'db-0', 'template1')('create table seeded as select 7');
  await rollwright.ends('complete', `${START_DB} --until prepared`);

  await blue(`grant team to guest with inherit false; revoke team from intern granted by lead; revoke admin option for team from auditor;
    alter role "Old Name" rename to "New Name"; create role "Old Name"; reassign owned by leaver to heir; drop role leaver;
    alter database shop set search_path = public, "A, B"; alter role lead in database shop set app.note = 'it''s'; alter role guest reset work_mem;
    revoke temporary on database shop from public; grant create on database shop to lead with grant option;
    set role lead; grant create on database shop to intern; reset role;
    alter database shop connection limit 50; grant set on parameter log_statement to lead; drop database spare`);
  const before = await blue(RIGHTS);
  await rollwright.ends('complete', 'upgrade switch db');
  await shop.check(NEW_POSTGRES);
  expect.soft(await green(RIGHTS)).toBe(before);
  expect.soft(await shop.query('show timezone')).toBe('Asia/Tokyo');
  expect.soft(await scriptIn(cluster, 'db-1-0')("psql -U postgres template1 -Atc 'table seeded'")).toBe('7');

  await green(`alter role lead rename to swap; alter role guest rename to lead; alter role swap rename to guest;
    reassign owned by heir to auditor; drop role heir; alter role all set timezone = 'Europe/Oslo'; alter database shop reset search_path;
    alter role intern set transaction_timeout = '1h'`);
  // 16 has no such setting.
  expect
    .soft((await rollwright.json('upgrade rollback db')).report.message)
    .toMatch(/cannot begin.*"intern" SET transaction_timeout/);
  await shop.check(NEW_POSTGRES);
  await green('alter role intern reset transaction_timeout');
  const after = await green(RIGHTS);
  await rollwright.ends('complete', 'upgrade rollback db');
  await shop.check(OLD_POSTGRES);
  expect([await blue(RIGHTS), await blue(REMAINS)]).toEqual([after, '']);
});

test('there is no switch while the sides differ in what cannot be carried', async ({ cluster, rollwright }) => {
  await cluster.settle(...databaseObjects());
  const blue = psqlIn(cluster, 'db-0');
  await blue('create role staff; create table notes (n int primary key); create policy own on notes using (true)');
  await rollwright.ends('complete', `${START_DB} --until prepared`);
  await blue('set rollwright.ours = on; alter policy own on notes to staff');
  expect((await rollwright.ends('failed', 'upgrade switch db')).message).toContain(
    'the two sides differ in the policy own on public.notes',
  );
  expect(await blue(REMAINS)).toBe('');
});

test('a forced rollback keeps every write where the sides differ, and the roles where it loses writes', async ({
  cluster,
  rollwright,
}) => {
  await cluster.settle(...databaseObjects());
  const shop = await startShop(cluster);
  await shop.query('create role leaver login');
  await rollwright.ends('complete', START_DB);
  await shop.query("alter role leaver set transaction_timeout = '1h'");
  const { warnings } = await rollwright.ends('complete', 'upgrade rollback db --force');
  expect(warnings.join()).toMatch(/blue may lack changes.*transaction_timeout/);
  await shop.check(OLD_POSTGRES);

  await rollwright.ends('complete', START_DB);
  await shop.query('drop role leaver; select lo_create(0)');
  await rollwright.ends('complete', 'upgrade rollback db --force');
  expect(await shop.query("select to_regrole('leaver')")).toBe('');
});
