import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { beforeAll, expect } from 'vitest';
import { test } from '../support/fixture.js';
import { rollwrightIn } from '../support/rollwright.js';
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

/** Version 0.1.0. */
const RELEASED = '56e2d79626549bfd88e7f695c5672c7560e29dcb';
let executable: string;

needsImages(OLD_POSTGRES, NEW_POSTGRES);

beforeAll(() => {
  const cwd = mkdtempSync(join(tmpdir(), 'rollwright-released-'));
  execFileSync('tar', ['-x'], { cwd, input: execFileSync('git', ['archive', RELEASED], { maxBuffer: 2 ** 27 }) });
  symlinkSync(resolve('node_modules'), join(cwd, 'node_modules'));
  execFileSync(process.execPath, ['--import', 'tsx', 'scripts/build.ts'], { cwd });
  executable = join(cwd, 'dist/rollwright.js');
  return () => rmSync(cwd, { recursive: true });
}, 300_000);

test('an upgrade that 0.1.0 left open rolls back without harm to blue, or goes on to its commit', async ({
  cluster,
  rollwright,
  shell,
}) => {
  await cluster.settle(...databaseObjects());
  const shop = await startShop(cluster);
  const [released, blue] = [rollwrightIn(shell, executable), psqlIn(cluster, 'db-0')];
  await scriptIn(cluster, 'db-0')("sed -i '1i host all barred all reject' $PGDATA/pg_hba.conf");
  await blue(`alter role all set timezone = 'Asia/Tokyo'; alter system set work_mem = '17MB'; select pg_reload_conf();
    create role team; create role guest; create role first; create table notes (n int primary key); alter table notes owner to first`);
  // That version gives green none of these.
  const KEPT = `select current_setting('timezone'), current_setting('work_mem'), pg_has_role('guest', 'team', 'usage'),
    exists (select from pg_hba_file_rules where auth_method = 'reject'), to_regrole('newcomer'),
    (select tableowner from pg_tables where tablename = 'notes')`;

  await released.ends('complete', `${START_DB} --until prepared`);
  await blue('grant team to guest with inherit false; reassign owned by first to team');
  await released.ends('complete', 'upgrade switch db');
  await shop.query('create role newcomer');
  await rollwright.ends('complete', 'upgrade rollback db');
  await shop.check(OLD_POSTGRES);
  expect([await shop.query(KEPT), await shop.query(REMAINS)]).toEqual(['Asia/Tokyo|17MB|f|t|newcomer|team', '']);

  await released.ends('complete', `${START_DB} --until prepared`);
  await rollwright.ends('complete', 'upgrade switch db');
  await rollwright.ends('complete', 'upgrade commit db');
  await shop.check(NEW_POSTGRES);
  expect([await shop.query(KEPT), await shop.query(REMAINS)]).toEqual(['Asia/Tokyo|17MB|f|t|newcomer|team', '']);
});
