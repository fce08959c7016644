import { expect } from 'vitest';
import { toYaml } from '../support/files.js';
import { test } from '../support/fixture.js';
import { databaseObjects, NEW_POSTGRES, OLD_POSTGRES, psqlIn, START_DB } from '../support/upgrade/postgres.js';
import { needsImages } from '../support/upgrade/redis-upgrades.js';

needsImages(OLD_POSTGRES, NEW_POSTGRES);

const COMMIT = 'upgrade commit db --keep-name --delete-volumes';
const [OLD_TAG, NEW_TAG] = [OLD_POSTGRES, NEW_POSTGRES].map((image) => image.split(':')[1]);
const from18 = (yes: string, no: string) =>
  `{{ if semverCompare ">=18" (toString .Values.tag) }}${yes}{{ else }}${no}{{ end }}`;

/** The example as a chart. Returns a function that installs or upgrades it with a tag. */
function chartWith({ files, shell }, pgdata: string, mountPath: string) {
  const objects = databaseObjects((container, pod) => {
    // The sandbox's volumes are open only to root.
    const volumeMounts = [{ name: 'data', mountPath: '/volume' }];
    pod.initContainers = [{ name: 'open', image: 'busybox:1', command: ['chmod', '777', '/volume'], volumeMounts }];
    container.image = 'postgres:TAG';
    container.env.push({ name: 'PGDATA', value: 'FOLDER' });
    container.volumeMounts[0].mountPath = 'MOUNT';
  });
  const template = toYaml(objects)
    .replace('TAG', '{{ .Values.tag }}')
    .replace('FOLDER', pgdata)
    .replace('MOUNT', mountPath);
  files.write('chart/Chart.yaml', 'apiVersion: v2\nname: db\nversion: 1.0.0\n');
  files.write('chart/templates/db.yaml', template);
  return async (tag: string) => {
    const { code, stderr } = await shell.run([
      'helm',
      'upgrade',
      '--install',
      'db',
      './chart',
      '--wait',
      '--timeout=90s',
      `--set-string=tag=${tag}`,
    ]);
    expect(code, stderr).toBe(0);
  };
}

test('a chart that derives its layout from the tag is refused, until green is given that layout', async ({
  cluster,
  rollwright,
  files,
  shell,
}) => {
  const [pgdata, mountPath] = ['/var/lib/postgresql/18/docker', '/var/lib/postgresql'];
  const helm = chartWith(
    { files, shell },
    from18(pgdata, '/var/lib/postgresql/data/pgdata'),
    from18(mountPath, '/var/lib/postgresql/data'),
  );
  await helm(OLD_TAG);
  const db = psqlIn(cluster, 'db-0');
  await db('create table items (n int primary key); insert into items values (7)');

  const { message } = await rollwright.ends('invalid', START_DB);
  expect(message).toContain('`helm upgrade` would then start an empty database');
  const patch = /--patch '(.*)'/.exec(message)[1].replace('FOLDER', pgdata).replace('MOUNT', mountPath);
  await rollwright.ends('complete', [...START_DB.split(' '), '--patch', patch]);
  await rollwright.ends('complete', COMMIT);
  await helm(NEW_TAG);
  expect(await db("select n, current_setting('server_version') from items")).toBe(`7|${NEW_TAG}`);
});

test('a chart with a fixed layout passes', async ({ rollwright, files, shell }) => {
  await chartWith({ files, shell }, '/var/lib/postgresql/data/pgdata', '/var/lib/postgresql/data')(OLD_TAG);
  await rollwright.ends('complete', `${START_DB} --dry-run`);
});

test('the advice for wal_level works where the arguments are a start script, and green restarts to take the setting', async ({
  cluster,
  rollwright,
}) => {
  // As in Bitnami's image, the entry point runs its arguments as they are.
  const args = ['docker-entrypoint.sh', 'postgres'];
  await cluster.settle(...databaseObjects((container) => Object.assign(container, { command: ['env'], args })));
  const db = psqlIn(cluster, 'db-0');
  const { message } = await rollwright.ends('invalid', START_DB);
  await db(`${/run: (ALTER SYSTEM.*;) and restart it/.exec(message)?.[1]} alter system set max_connections = 120;
    create table items (n int primary key); insert into items values (7)`);
  await cluster.kubectl(['delete', 'pod/db-0']);
  await cluster.expectImages('db', [OLD_POSTGRES], { within: 60 });

  await rollwright.ends('complete', START_DB);
  await rollwright.ends('complete', COMMIT);
  expect(await db("select n, current_setting('server_version'), current_setting('max_connections') from items")).toBe(
    `7|${NEW_TAG}|120`,
  );
});

test("a green that would write to blue's WAL archive is refused", async ({ cluster, rollwright }) => {
  const archiving = ['-c', 'archive_mode=on', '-c', 'archive_command=cp %p $ARCHIVE/%f'];
  await cluster.settle(
    ...databaseObjects(({ args, env }) => {
      args.push(...archiving);
      env.push({ name: 'ARCHIVE', value: '/tmp' });
    }),
  );
  expect((await rollwright.ends('invalid', `${START_DB} --dry-run`)).message).toContain('green would archive its WAL');
  const containers = [{ name: 'postgres', env: [{ name: 'ARCHIVE', value: '/dev/shm' }] }];
  await rollwright.ends(
    'complete',
    `${START_DB} --dry-run --patch ${JSON.stringify({ spec: { template: { spec: { containers } } } })}`,
  );
});
