import { expect, test } from 'vitest';
import { PodConfig } from '../../../src/upgrade/drivers/pod-config.js';
import { isOnVolume, withDataOnVolume } from '../../../src/upgrade/drivers/postgres/layout.js';
import { loginFor, portOf } from '../../../src/upgrade/drivers/postgres/login.js';
import { roleChanges } from '../../../src/upgrade/drivers/postgres/roles.js';
import { withoutSecrets } from '../../../src/upgrade/drivers/postgres/session.js';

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

test('a role that is gone loses its login and its memberships, once', () => {
  const from = { roles: { team: 'noinherit nologin x' }, members: [] };
  const to = { roles: { team: 'noinherit nologin x', left: 'noinherit login x' }, members: [['team', 'left', false]] };
  expect(roleChanges(from, to)).toEqual(['alter role left nologin', 'revoke team from left cascade']);
  expect(roleChanges(from, { roles: { ...from.roles, left: 'noinherit nologin x' }, members: [] })).toEqual([]);
});

test('an error shows no password, and no hash of one', () => {
  const text = `near "password=0a1b2c dbname" or SCRAM-SHA-256$4096:c2FsdA==$a:b or md5${'0'.repeat(32)}`;
  expect(withoutSecrets(text)).toBe('near "password=*** dbname" or *** or ***');
});
