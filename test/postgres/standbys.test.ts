import { expect } from 'vitest';
import { namesOf } from '../support/deploy/releases.js';
import { test } from '../support/fixture.js';
import { configMap, service } from '../support/objects.js';
import {
  databaseObjects,
  NEW_POSTGRES,
  OLD_POSTGRES,
  psqlIn,
  START_DB,
  startShop,
} from '../support/upgrade/postgres.js';
import { needsImages } from '../support/upgrade/redis-upgrades.js';

needsImages(OLD_POSTGRES, NEW_POSTGRES);

const CLONE = `[ -s "$PGDATA/PG_VERSION" ] || until PGPASSWORD=$POSTGRES_PASSWORD pg_basebackup -h db -U postgres -D "$PGDATA" -R -c fast; do sleep 1; done
  exec docker-entrypoint.sh postgres`;

/** The example, and a StatefulSet that copies it through its Service. */
function withStandby() {
  const [secret, writes, primary] = databaseObjects((container, pod) => {
    container.volumeMounts.push({ name: 'init', mountPath: '/docker-entrypoint-initdb.d' });
    container.env.push({ name: 'PGDATA', value: '/var/lib/postgresql/data/pg' });
    pod.volumes = [{ name: 'init', configMap: { name: 'init' } }];
  });
  const standby = structuredClone(primary);
  standby.metadata.name = 'reads';
  standby.spec.selector.matchLabels = standby.spec.template.metadata.labels = { app: 'reads' };
  Object.assign(standby.spec.template.spec.containers[0], {
    command: ['sh', '-c', `${CLONE.replace('; done', '; done; chown -R postgres "$PGDATA"')}`],
    args: undefined,
  });
  const admit = "copy (select 'host replication all all scram-sha-256') to program 'cat >>pg_hba.conf'";
  return [
    secret,
    writes,
    service('reads', { ports: [{ port: 5432 }] }),
    configMap('init', { 'admit.sql': admit }),
    primary,
    standby,
  ];
}

test('a primary and its standby switch, roll back and commit as one, and a standby that is down is found first', async ({
  cluster,
  rollwright,
}) => {
  await cluster.settle(...withStandby());
  const shop = await startShop(cluster);
  const read = (sql: string) =>
    cluster.kubectl(['exec', 'orders', '-c', 'w0', '--', 'psql', '-h', 'reads', '-Atc', sql]).catch(() => '');
  const expectReads = async (image: string) => {
    await shop.check(image);
    const id = await shop.query('insert into orders default values returning id');
    await cluster.until(
      'the standby to get it',
      async () => (await read(`select count(*) from orders where id = ${id}`)) === '1',
    );
    expect(await read("select 'postgres:' || current_setting('server_version'), pg_is_in_recovery()")).toBe(
      `${image}|t`,
    );
  };
  const standby = psqlIn(cluster, 'reads-0');
  const upstream = await standby('show primary_conninfo');
  const follow = (conninfo: string) =>
    standby(`alter system set primary_conninfo = $$${conninfo}$$; select pg_reload_conf()`);
  await follow('');
  await cluster.until('it to stop', async () => (await standby('select count(*) from pg_stat_wal_receiver')) === '0');
  expect((await rollwright.ends('invalid', START_DB)).message).toMatch(/pod\/reads-0 does not stream from pod\/db-0/);
  await follow(upstream);
  await expectReads(OLD_POSTGRES);

  await rollwright.ends('complete', START_DB);
  await expectReads(NEW_POSTGRES);
  await rollwright.ends('complete', 'upgrade rollback db');
  await expectReads(OLD_POSTGRES);
  expect(await standby('show primary_conninfo')).toBe(upstream);

  await rollwright.ends('complete', START_DB);
  await rollwright.ends('complete', 'upgrade commit db --keep-name --delete-volumes');
  await expectReads(NEW_POSTGRES);
  expect([await namesOf(cluster, 'statefulsets'), (await cluster.get('services', 'reads')).spec.selector]).toEqual([
    ['db', 'reads'],
    { app: 'reads' },
  ]);
});
