import { expect } from 'vitest';
import { namesOf } from '../../support/deploy/releases.js';
import { test } from '../../support/fixture.js';
import { configMap, secret } from '../../support/objects.js';
import { cliIn, NEW_REDIS, OLD_REDIS, redisObjects } from '../../support/upgrade/redis.js';
import { needsImages } from '../../support/upgrade/redis-upgrades.js';
import { claim, expectHarmless, KEEP_NAME, START, userObjects } from '../../support/upgrade/scenes.js';

needsImages(OLD_REDIS, NEW_REDIS);

const ofSize = (storage: string) => ({ resources: { requests: { storage } } });

function objectsOf(image: string, storage: string, MODE: string) {
  const [main, set] = redisObjects('cache', {
    image,
    container: { envFrom: [{ configMapRef: { name: 'cache-config' } }] },
  });
  Object.assign(set.spec.volumeClaimTemplates[0].spec, ofSize(storage));
  set.metadata.annotations = { 'meta.helm.sh/release-name': 'shop' };
  return [configMap('cache-config', { MODE, KEPT: 'yes' }), main, set];
}

test("a patch gives green a larger volume and its own ConfigMap, and Helm's files end up needing only that", async ({
  cluster,
  rollwright,
  files,
}) => {
  await cluster.settle(...objectsOf(OLD_REDIS, '1Mi', 'old'));
  await cliIn(cluster, 'cache-0')('set', 'precious', 'data');
  const patch = files.manifest(
    { spec: { volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: ofSize('2Mi') }] } },
    configMap('cache-config', { MODE: 'new' }),
  );
  const settingsOf = (pod: string) => cluster.kubectl(['exec', pod, '--', 'sh', '-c', 'echo $MODE $KEPT']);
  const sizeOf = async (claim: string) =>
    (await cluster.get('persistentvolumeclaims', claim)).spec.resources.requests.storage;

  await rollwright.ends('complete', `${START} --patch ${patch}`);
  expect([await settingsOf('cache-1-0'), await sizeOf('data-cache-1-0')]).toEqual(['new yes', '2Mi']);
  expect((await cluster.get('configmaps', 'cache-config')).data.MODE).toBe('old');
  expect((await rollwright.ends('invalid', 'upgrade commit cache')).message).toContain('Helm manages');

  await rollwright.ends('complete', KEEP_NAME);
  expect([await settingsOf('cache-0'), await sizeOf('data-cache-0')]).toEqual(['new yes', '2Mi']);
  expect(await cliIn(cluster, 'cache-0')('get', 'precious')).toBe('data');
  expect(await namesOf(cluster, 'configmaps')).toEqual(['cache-config']);
  const later = files.manifest(configMap('cache-config', { MODE: 'newer', KEPT: 'yes' }));
  await cluster.kubectl(['apply', '--server-side', '--dry-run=server', '-f', later]);
  await expectHarmless(cluster, files.manifest(...objectsOf(NEW_REDIS, '2Mi', 'new')), 'client');
}, 300_000);

test('a claim that the patch gives green is never shared with a third StatefulSet, nor deleted', async ({
  cluster,
  rollwright,
}) => {
  const using = (claimName: string) => ({ volumes: [{ name: 'own', persistentVolumeClaim: { claimName } }] });
  const container = { volumeMounts: [{ name: 'own', mountPath: '/data' }] };
  await cluster.settle(
    ...['old', 'new'].map(claim),
    ...redisObjects('cache', { volume: false, pod: using('old'), container }),
  );
  const before = await userObjects(cluster);
  await rollwright.ends(
    'complete',
    `${START} --patch ${JSON.stringify({ spec: { template: { spec: using('new') } } })}`,
  );
  expect((await rollwright.ends('invalid', KEEP_NAME)).message).toContain('both would write to its claim new');
  await rollwright.ends('complete', 'upgrade rollback cache');
  expect(await userObjects(cluster)).toEqual(before);
  expect(await namesOf(cluster, 'persistentvolumeclaims')).toEqual(['new', 'old']);
});

test("a green that crashes gives its Secret away neither in the report nor in the Upgrade's status", async ({
  cluster,
  rollwright,
}) => {
  await cluster.settle(secret('token', { TOKEN: 'only-for-the-pod' }), ...redisObjects('cache', { volume: false }));
  const command = ['sh', '-c', 'echo "refused $TOKEN" | tee /dev/termination-log; exit 1'];
  const containers = [{ name: 'app', command, envFrom: [{ secretRef: { name: 'token' } }] }];
  const patch = JSON.stringify({ spec: { template: { spec: { containers } } } });
  const { report, stdout, stderr } = await rollwright.json([
    ...START.split(' '),
    '--patch',
    patch,
    '--max-restarts',
    '1',
  ]);
  expect([report.outcome, report.workloads[0].causes[0].logs]).toEqual(['failed', ['refused [redacted]']]);
  expect(stdout + stderr + (await cluster.kubectl(['get', 'upgrades,events', '-o', 'json']))).not.toContain('only-for');
});
