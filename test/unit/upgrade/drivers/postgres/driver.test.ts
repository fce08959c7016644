import { expect, test } from 'vitest';
import { PodConfig } from '../../../../../src/upgrade/drivers/pod-config.js';
import { portOf } from '../../../../../src/upgrade/drivers/postgres/connection/container.js';
import { loginFor } from '../../../../../src/upgrade/drivers/postgres/connection/login.js';
import { withoutSecrets } from '../../../../../src/upgrade/drivers/postgres/connection/session.js';
import { isOnVolume, withDataOnVolume } from '../../../../../src/upgrade/drivers/postgres/data-directory.js';
import { includesOf } from '../../../../../src/upgrade/drivers/postgres/sync/auth-files.js';
import { membershipsForVersion } from '../../../../../src/upgrade/drivers/postgres/sync/memberships.js';
import { roleRenames } from '../../../../../src/upgrade/drivers/postgres/sync/roles.js';
import { valueClause } from '../../../../../src/upgrade/drivers/postgres/sync/setting-values.js';

const podWith = (container: object, mountPath = '/var/lib/postgresql/data') => ({
  containers: [{ name: 'db', volumeMounts: [{ name: 'data', mountPath }], ...container }],
});
const configWith = (variables: object, args: string[] = []) =>
  new PodConfig({}, 'shop', {}, { args, env: Object.entries(variables).map(([name, value]) => ({ name, value })) });

test.for([
  [podWith({ image: 'postgres:18.4' }), '/var/lib/postgresql/data'],
  [podWith({ image: 'registry.example:5000/postgres' }), '/var/lib/postgresql/data'],
  [podWith({ image: 'pgvector/pgvector:pg18', envFrom: [{}] }), '/var/lib/postgresql/data/pgdata'],
  [podWith({ image: 'postgres:18', env: [{ name: 'PGDATA', value: '/own' }] }), '/own'],
  [podWith({ image: 'postgres:17-alpine' }), undefined],
  [podWith({ image: 'postgres:18' }, '/var/lib/postgresql'), undefined],
])('%j keeps its data in %s', ([pod, folder]) => {
  expect(withDataOnVolume(pod).containers[0].env?.map(({ value }) => value)).toEqual(folder && [folder]);
});

test("the data directory of 18 is not on a volume that is mounted as 17's was", () => {
  const folders = ['/var/lib/postgresql/18/docker', '/var/lib/postgresql/data', '/var/lib/postgresql/database'];
  expect(folders.map((folder) => isOnVolume(podWith({}), folder))).toEqual([false, true, false]);
});

test("the superuser is the official image's user, but not Bitnami's", async () => {
  const official = { POSTGRES_USER: 'shop', POSTGRES_PASSWORD: 'one' };
  expect(await loginFor(configWith(official), undefined)).toEqual({ user: 'shop', password: 'one' });
  expect(await loginFor(configWith({ ...official, POSTGRES_POSTGRES_PASSWORD: 'two' }), undefined)).toEqual({
    user: 'postgres',
    password: 'two',
  });
});

test('the port is found in the arguments or the variables', async () => {
  const configs = [
    configWith({}, ['-c', 'port=1']),
    configWith({ PGPORT: '2' }),
    configWith({ POSTGRESQL_PORT_NUMBER: '3' }),
    configWith({}),
  ];
  expect(await Promise.all(configs.map(portOf))).toEqual([1, 2, 3, 5432]);
});

test('a renamed role takes the name of one that is gone, which steps aside', () => {
  const present = [
    { oid: '10', name: 'old' },
    { oid: '20', name: 'app' },
  ];
  expect(roleRenames([{ oid: '1', name: 'app' }], present, { 1: '10', 2: '20' }).map(({ sql }) => sql)).toEqual([
    'alter role "old" rename to "rollwright_10"',
    'alter role "app" rename to "rollwright_20"',
    'alter role "rollwright_10" rename to "app"',
  ]);
});

test("before 16 a member has one grant of a role, and the role's creator none", () => {
  const grant = (member: string, grantor: string | null, admin: boolean, inherit: boolean) => ({
    role: 'team',
    member,
    grantor,
    admin,
    inherit,
    set: inherit,
  });
  const grants = [
    grant('boss', null, true, false),
    grant('lead', null, true, false),
    grant('lead', 'boss', false, true),
  ];
  expect(membershipsForVersion(grants, 15, ['boss'])).toEqual([grant('lead', null, true, true)]);
  expect(membershipsForVersion(grants, 16, ['boss'])).toEqual(grants);
});

test.for([
  ['search_path', '"$user", Public,"a, ""b"""', `'$user', 'public', 'a, "b"'`],
  ['search_path', '""', "''"],
  ['shared_preload_libraries', 'Auto_Explain, "$libdir/x"', "'Auto_Explain', '$libdir/x'"],
  ['app.note', "it's, one", "'it''s, one'"],
])('%s = %s is set as %s', ([name, value, clause]) => {
  expect(valueClause(name, value)).toBe(clause);
});

test('the files that pg_hba.conf names are found, but not in comments or quotes', () => {
  const rules = `# @comment
    host @dbs,shop @"my users" all md5 # @late
    host all "@quoted",me@example all md5
    include_dir "hba d"
    include_if_exists /etc/more.conf`;
  expect(includesOf(Buffer.from(rules))).toEqual([
    { name: 'dbs', isFolder: false },
    { name: 'my users', isFolder: false },
    { name: 'hba d', isFolder: true },
    { name: '/etc/more.conf', isFolder: false },
  ]);
});

test('an error shows no password, and no hash of one', () => {
  const text = `near "password=0a1b2c dbname" or SCRAM-SHA-256$4096:c2FsdA==$a:b or md5${'0'.repeat(32)}`;
  expect(withoutSecrets(text)).toBe('near "password=*** dbname" or *** or ***');
});
