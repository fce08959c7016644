import assert from 'node:assert/strict';
import {
  configured,
  configuredWeb,
  inNamespace,
  killAfter,
  modesOf,
  namesOf,
  settings,
  ship,
  UNDO,
  writeTo,
} from '../../support/deploy/releases.js';
import { IS_FULL } from '../../support/deploy/sweeps.js';
import { test } from '../../support/fixture.js';
import { configMap, deployment, slowToStop, statefulSet } from '../../support/objects.js';

// `npm run test:chaos` sweeps over a release with pods and steps. Otherwise the sweep goes over one without pods, and
// the tests after it kill at the writes that matter most to pods.
const LANES = IS_FULL ? 3 : 2;
const SWEEP = { timeout: IS_FULL ? 2_400_000 : 900_000 };
const FLAGS = '--release shop --stable-for 0s --prune --steps 1 --hold 0s';

/** From one mode to another, a ConfigMap changes, two workloads roll, one object is created and one is pruned. */
function releaseOf(MODE: string, pods: number) {
  return [
    settings(MODE),
    configMap(`only-${MODE}`, {}),
    deployment('web', { replicas: pods, container: configured }),
    statefulSet('db', { replicas: 2 * pods, container: configured, podManagementPolicy: 'Parallel' }),
  ];
}

async function shopIn(parts, pods: number) {
  const { cluster, rollwright, files } = parts;
  const deploy = (mode: string) => `deploy -f ${files.manifest(...releaseOf(mode, pods))} ${FLAGS}`;
  const specs = async () => [
    (await cluster.get('deployments', 'web')).spec,
    (await cluster.get('statefulsets', 'db')).spec,
  ];
  await rollwright.ends('complete', deploy('a'));
  const original = await specs();
  return {
    ...parts,
    deploy,
    async expect(mode: string) {
      assert.deepEqual((await cluster.get('configmaps', 'settings')).data, { MODE: mode });
      assert.deepEqual(await namesOf(cluster, 'configmaps'), [`only-${mode}`, 'settings']);
      assert.deepEqual(await namesOf(cluster, 'deployments'), ['web']);
      assert.deepEqual(await namesOf(cluster, 'leases'), []);
      assert.deepEqual(
        [...(await modesOf(cluster, 'web')), ...(await modesOf(cluster, 'db'))],
        Array(3 * pods).fill(mode),
      );
      const now = await specs();
      if (mode === 'a') return assert.deepEqual(now, original);
      for (const [i, { template, ...rest }] of now.entries()) {
        assert.notDeepEqual(template, original[i].template);
        assert.deepEqual({ ...original[i], ...rest }, original[i]);
        assert.deepEqual(rest.updateStrategy, original[i].updateStrategy);
      }
    },
  };
}

/** Tries the 1st write, the 2nd and so on, until the command ends before it. Each try leaves mode "a" standing. */
async function sweep(context, least: number, attempt: (shop, isNth) => Promise<boolean>) {
  let next = 1;
  let kills = 0;
  const lane = async (parts) => {
    const shop = await shopIn(parts, IS_FULL ? 1 : 0);
    for (let wasKilled = true; wasKilled; kills += Number(wasKilled)) {
      const nth = next++;
      wasKilled = await attempt(shop, (_, count) => count === nth).catch((error) => {
        error.message = `after a kill at write ${nth}: ${error.message}`;
        throw error;
      });
    }
  };
  await Promise.all(Array.from({ length: LANES }, () => inNamespace(context, lane)));
  assert.ok(kills >= least, `only ${kills} kills`);
}

async function finishing(shop, isFatal) {
  const wasKilled = await killAfter(shop, shop.deploy('b'), isFatal);
  await shop.rollwright.ends('complete', shop.deploy('b'));
  await shop.expect('b');
  await shop.rollwright.ends('complete', UNDO);
  await shop.expect('a');
  return wasKilled;
}

async function undoing(shop, isFatal) {
  const wasKilled = await killAfter(shop, shop.deploy('b'), isFatal);
  await shop.rollwright.ends('complete', UNDO);
  await shop.expect('a');
  return wasKilled;
}

const failing = (shop) => `${shop.deploy('c')} --check false`;

test('killed after any write, a deploy is taken back by undo', SWEEP, ({ sandbox, api, files, shell, signal }) =>
  sweep({ sandbox, api, files, shell, signal }, 12, undoing),
);

// `npm test` has time for one sweep.
if (IS_FULL) {
  test(
    'killed after any write, a deploy is finished by running it again',
    SWEEP,
    ({ sandbox, api, files, shell, signal }) => sweep({ sandbox, api, files, shell, signal }, 12, finishing),
  );

  test(
    'killed after any write of its restore, a second try still goes back to the first point',
    SWEEP,
    ({ sandbox, api, files, shell, signal }) =>
      sweep({ sandbox, api, files, shell, signal }, 8, async (shop, isNth) => {
        assert.ok(await killAfter(shop, shop.deploy('b'), writeTo(/statefulsets/)));
        // The restore begins with the first JSON patch of the ConfigMap.
        let count = 0;
        const isRestoring = ({ path, headers }) =>
          count > 0 || (/settings/.test(path) && /json-patch/.test(headers['content-type']));
        const wasKilled = await killAfter(
          shop,
          failing(shop),
          (request) => isRestoring(request) && isNth(request, ++count),
        );
        await shop.rollwright.ends('complete', UNDO);
        await shop.expect('a');
        return wasKilled;
      }),
  );
}

test('pods get the configuration that a killed deploy had not rolled out', async ({
  cluster,
  rollwright,
  files,
  proxy,
}) => {
  assert.ok(await finishing(await shopIn({ cluster, rollwright, files, proxy }, 1), writeTo(/settings/)));
});

test('a deploy killed at a step is finished, with no canary or partition left', async ({
  cluster,
  rollwright,
  files,
  proxy,
}) => {
  assert.ok(await finishing(await shopIn({ cluster, rollwright, files, proxy }, 1), writeTo(/canary/)));
});

test('a deploy killed after its steps is undone, though the undo is killed too', async ({
  cluster,
  rollwright,
  files,
  proxy,
}) => {
  const shop = await shopIn({ cluster, rollwright, files, proxy }, 1);
  assert.ok(await killAfter(shop, shop.deploy('b'), writeTo(/only-a/)));
  assert.ok(await killAfter(shop, UNDO, writeTo(/statefulsets/)));
  await rollwright.ends('complete', UNDO);
  await shop.expect('a');
});

test('the old files roll the pods that a killed undo left on the new configuration', async ({
  cluster,
  rollwright,
  files,
  proxy,
}) => {
  const deploy = (mode: string) => `deploy -f ${files.manifest(...configuredWeb(mode))} ${FLAGS}`;
  for (const mode of ['a', 'b']) await rollwright.ends('complete', deploy(mode));
  assert.ok(await killAfter({ cluster, rollwright, proxy }, UNDO, writeTo(/settings/)));
  await rollwright.ends('complete', deploy('a'));
  assert.deepEqual(await modesOf(cluster, 'web'), ['a']);
});

test('undo rolls the pods that kubectl took back without their configuration, though it is killed first', async ({
  cluster,
  rollwright,
  files,
  proxy,
}) => {
  for (const mode of ['a', 'b']) await rollwright.ends('complete', ship(files, configuredWeb(mode)));
  await cluster.kubectl(['rollout', 'undo', 'deployment/web']);
  await rollwright.ends('complete', 'status deployment/web --stable-for 0s');
  assert.deepEqual(await modesOf(cluster, 'web'), ['b']);
  assert.ok(await killAfter({ cluster, rollwright, proxy }, UNDO, writeTo(/settings/)));
  await rollwright.ends('complete', UNDO);
  assert.deepEqual(await modesOf(cluster, 'web'), ['a']);
});

test('undo waits for a workload that a killed deploy was pruning, and makes it again', async ({
  cluster,
  rollwright,
  files,
  proxy,
}) => {
  const old = deployment('old', { replicas: 1, container: slowToStop(), pod: { terminationGracePeriodSeconds: 8 } });
  await rollwright.ends('complete', `deploy -f ${files.manifest(old)} ${FLAGS}`);
  const pruning = `deploy -f ${files.manifest(configMap('settings', {}))} ${FLAGS}`;
  assert.ok(await killAfter({ cluster, rollwright, proxy }, pruning, writeTo(/deployments\/old/)));
  await rollwright.ends('complete', UNDO);
  await cluster.expectImages('old', ['web:1']);
});

test('other files get past a pod that never got ready, and go back to the first point if they fail', async ({
  cluster,
  rollwright,
  files,
  proxy,
}) => {
  const shop = await shopIn({ cluster, rollwright, files, proxy }, 1);
  const running = rollwright.start(shop.deploy('broken'));
  await cluster.until('a broken pod', async () => (await modesOf(cluster, 'db')).includes('broken'));
  running.kill('SIGKILL');
  const points = async () =>
    (await rollwright.ends('complete', 'history release/shop')).revisions.map(({ revision, created }) => [
      revision,
      created,
    ]);
  const begun = await points();
  // This one waits for the Lease to run out.
  const { report, stderr } = await rollwright.json(failing(shop));
  assert.match(stderr, /held by a deploy on /);
  assert.deepEqual([report.rolledBack, report.workloads[0].causes[0].code], [true, 'CheckFailed']);
  assert.deepEqual(await points(), begun);
  await shop.expect('a');
});
