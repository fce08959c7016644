import { describe, expect, test } from 'vitest';
import { ApiError } from '../../../../../src/kube/errors.js';
import { EngineError } from '../../../../../src/upgrade/drivers/driver.js';
import { PodConfig } from '../../../../../src/upgrade/drivers/pod-config.js';
import { engineContainer } from '../../../../../src/upgrade/drivers/redis/connection/container.js';
import { candidateEndpoints } from '../../../../../src/upgrade/drivers/redis/connection/endpoints.js';
import { candidatePasswords } from '../../../../../src/upgrade/drivers/redis/connection/login.js';

const encoded = (data) => Object.fromEntries(Object.entries(data).map(([key, text]) => [key, btoa(text)]));

/** `objects` are by `secret/NAME` or `configmap/NAME`. */
function configOf(container, objects = {}, volumes = []) {
  const client = {
    async get({ resource: { kind }, name }) {
      const data = objects[`${kind.toLowerCase()}/${name}`];
      if (data instanceof Error) throw data;
      return data && { data: kind === 'Secret' ? encoded(data) : data };
    },
  };
  return new PodConfig(client, 'shop', { metadata: { name: 'cache-0' }, spec: { volumes } }, container);
}

const withFiles = (container, files) =>
  configOf({ ...container, volumeMounts: [{ name: 'files', mountPath: '/etc/' }] }, { 'secret/files': files }, [
    { name: 'files', secret: { secretName: 'files' } },
  ]);
const envOf = (values) => Object.entries(values).map(([name, value]) => ({ name, value }));
const script = (text: string) => ({ command: ['sh', '-c', text] });

describe("a container's configuration", () => {
  test('env wins over envFrom, and a later source over an earlier one', async () => {
    const envFrom = [
      { configMapRef: { name: 'a' } },
      { secretRef: { name: 'b' } },
      { prefix: 'P_', secretRef: { name: 'b' } },
    ];
    const env = [
      { name: 'Z', value: 'own' },
      { name: 'X', valueFrom: { secretKeyRef: { name: 'absent', key: 'x', optional: true } } },
    ];
    const config = configOf({ env, envFrom }, { 'configmap/a': { X: 'a', Y: 'a', Z: 'a' }, 'secret/b': { Y: 'b' } });
    const values = await Promise.all(['X', 'Y', 'Z', 'P_Y', 'P_X'].map((name) => config.variable(name)));
    expect(values).toEqual(['a', 'b', 'own', 'b', undefined]);
  });

  test('a reference sees only earlier variables, and $$ escapes it', async () => {
    const env = [
      { name: 'POD', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
      ...envOf({ A: '$(POD) $(B) $$(POD)', B: 'late' }),
    ];
    expect(await configOf({ env, args: ['$(A)', '$(B)'] }).commandLine()).toEqual(['cache-0 $(B) $(POD)', 'late']);
  });

  test('files are found through items, subPath and projections', async () => {
    const volumeMounts = [
      { name: 'both', mountPath: '/all/one', subPath: 'deep/renamed' },
      { name: 'both', mountPath: '/all' },
    ];
    const sources = [
      { configMap: { name: 'a' } },
      { secret: { name: 'b', items: [{ key: 'two', path: 'deep/renamed' }] } },
    ];
    const objects = { 'configmap/a': { one: '1' }, 'secret/b': { two: '2', three: '3' } };
    const files = await configOf({ volumeMounts }, objects, [{ name: 'both', projected: { sources } }]).files();
    expect(Object.fromEntries(files)).toEqual({ '/all/one': '2', '/all/deep/renamed': '2' });
  });

  test('a Secret that may not be read is named', async () => {
    const config = configOf(
      { envFrom: [{ secretRef: { name: 'b' } }] },
      { 'secret/b': new ApiError(403, { message: 'no' }) },
    );
    await expect(config.variable('X')).rejects.toEqual(new EngineError('cannot read secret/b: no'));
  });
});

describe('the password', () => {
  test.each([
    ['a variable', { env: envOf({ VALKEY_PASSWORD: 'p w' }) }, {}],
    ['a file that a variable names', { env: envOf({ REDIS_PASSWORD_FILE: '/etc/pw' }) }, { pw: 'p w\n' }],
    ['an argument', { args: ['--requirepass', '$(X)'], env: envOf({ X: 'p w' }) }, {}],
    ['a variable in a script', { ...script('redis-server --requirepass "$X"; true'), env: envOf({ X: 'p w' }) }, {}],
    ['a file that a script reads', script('redis-server --requirepass "$(cat "/etc/pw")"'), { pw: 'p w\n' }],
    ['a mounted script', {}, { 'start.sh': `ARGS+=("--requirepass" 'p w')` }],
    ['a configuration file', {}, { 'redis.conf': '# requirepass no\nREQUIREPASS "p\\x20w"\r\n' }],
  ])('is found in %s', async (_, container, files) => {
    expect(await candidatePasswords(withFiles(container, files), undefined)).toEqual(['p w']);
  });

  test('is none where it is empty', async () => {
    const container = { ...script('redis-server --requirepass "$REDIS_PASSWORD"'), env: envOf({ REDIS_PASSWORD: '' }) };
    expect(await candidatePasswords(withFiles(container, {}), undefined)).toEqual([]);
  });

  test('comes from the named Secret alone', async () => {
    const config = withFiles({ env: envOf({ REDIS_PASSWORD: 'other' }) }, { password: 'given' });
    expect(await candidatePasswords(config, { secretName: 'files' })).toEqual(['given']);
  });
});

test("ports are tried from the most to the least certain, TLS first, and never Sentinel's", async () => {
  const container = {
    env: envOf({ REDIS_PORT: 'tcp://cache:1' }),
    ports: [{ name: 'tcp-redis', containerPort: 7001 }],
  };
  const found = await candidateEndpoints(
    withFiles(container, { 'redis.conf': 'port 0\ntls-port 7000', 'sentinel.conf': 'port 26379' }),
  );
  expect(found.map(({ port, isTls }) => `${port}${isTls ? ' tls' : ''}`)).toEqual([
    '7000 tls',
    '7001',
    '6379',
    '7001 tls',
    '6379 tls',
  ]);
});

test('the server is told from its sidecars, and not guessed at', () => {
  const exporter = { name: 'stats', image: 'example/redis_exporter:1' };
  const proxy = { name: 'proxy', image: 'proxy:1' };
  const nameOf = (...containers) => engineContainer({ containers })?.name;
  expect(nameOf(exporter, proxy, { name: 'main', image: 'registry:5000/valkey:9' })).toBe('main');
  expect(nameOf({ name: 'backup', image: 'redis' }, { name: 'main', image: 'redis', args: ['redis-server'] })).toBe(
    'main',
  );
  expect(nameOf(proxy, { name: 'main', image: 'own:1' })).toBeUndefined();
});
