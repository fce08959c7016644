import assert from 'node:assert/strict';
import fc from 'fast-check';
import { hasItsPods, REPLICA_SET } from '../../../verify/properties.js';
import { type Cluster, isReady } from '../../support/cluster.js';
import { IS_FULL } from '../../support/deploy/sweeps.js';
import { test } from '../../support/fixture.js';
import { configMap, replicaSet, slowToStop } from '../../support/objects.js';
import type { Shell } from '../../support/shell.js';

// `npm run test:chaos` tries more seeds, for more rounds.
const SEEDS = IS_FULL ? [1, 2, 3, 4, 5, 6, 7, 8] : [1];
const ROUNDS = IS_FULL ? 6 : 2;
const STATUS = 'status replicaset/web --stable-for 0s';

const WEB = replicaSet('web', { container: slowToStop(), pod: { terminationGracePeriodSeconds: 5 } });

/** Keeps the controller from making pods, so that a shortfall lasts. It does not apply to pods with a deadline. */
const QUOTA = {
  apiVersion: 'v1',
  kind: 'ResourceQuota',
  metadata: { name: 'none' },
  spec: { hard: { pods: '0' }, scopes: ['NotTerminating'] },
};

function createPod({ request, namespace }: Cluster, ownerReferences: object[]) {
  const { metadata, spec } = WEB.spec.template;
  return request('POST', `/api/v1/namespaces/${namespace}/pods`, {
    metadata: { ...metadata, generateName: 'stranger-', ownerReferences },
    spec: { ...spec, activeDeadlineSeconds: 3600 },
  });
}

/** Hits one of the pods that stay, if there is any. The controller may be deleting it at the same time. */
const onPod = (hit: (cluster: Cluster, name: string) => Promise<unknown>) => async (cluster: Cluster, n: number) => {
  const pods = (await cluster.pods('web')).filter(({ metadata }) => !metadata.deletionTimestamp);
  const name = pods[n % pods.length]?.metadata.name;
  if (name) await hit(cluster, name).catch(async (error) => assert.ok(!(await cluster.get('pods', name)), error));
};

const DISTURBANCES: Record<string, (cluster: Cluster, n: number) => Promise<unknown>> = {
  delete: onPod((cluster, name) => cluster.delete('pods', name)),
  relabel: onPod((cluster, name) => cluster.patch('pods', name, { metadata: { labels: { app: 'debug' } } })),
  disown: onPod((cluster, name) => cluster.patch('pods', name, { metadata: { ownerReferences: null } })),
  orphan: (cluster) => createPod(cluster, []),
  async "another owner's pod"(cluster) {
    const { uid } = (await cluster.get('configmaps', 'other')).metadata;
    await createPod(cluster, [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'other', uid, controller: true }]);
  },
  scale: (cluster, n) => cluster.patch('replicasets', 'web', { spec: { replicas: n % 4 } }),
};

function roundsFor(seed: number) {
  const step = fc.tuple(fc.constantFrom(...Object.keys(DISTURBANCES)), fc.nat(11));
  const round = fc.record({ isHeld: fc.boolean(), steps: fc.array(step, { minLength: 2, maxLength: 4 }) });
  // The first leaves as many ready pods as are wanted, of which one is terminating.
  return [{ isHeld: true, steps: [['delete', seed]] }, ...fc.sample(round, { seed, numRuns: ROUNDS, unbiased: true })];
}

/** Every state that the namespace's pods go through from now on, with its version. */
async function watchPods(cluster: Cluster, shell: Shell) {
  const path = `/api/v1/namespaces/${cluster.namespace}/pods`;
  const versionOf = ({ metadata }) => Number(metadata.resourceVersion);
  const first = await cluster.request('GET', path);
  const watch = shell.start(['kubectl', 'get', '--raw', `${path}?watch=true&resourceVersion=${versionOf(first)}`]);

  function states() {
    const all = [{ version: versionOf(first), pods: first.items }];
    for (const { type, object } of watch.output.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line))) {
      const others = all.at(-1).pods.filter(({ metadata }) => metadata.uid !== object.metadata.uid);
      all.push({ version: versionOf(object), pods: type === 'DELETED' ? others : [...others, object] });
    }
    return all;
  }

  return {
    states,
    /** Resolves to the work's result, and a function that gives the states so far known to have stood meanwhile. */
    async during<T>(work: () => Promise<T>) {
      const before = await cluster.request('GET', path);
      const result = await work();
      const end = versionOf(await cluster.request('GET', path));
      const later = () => states().filter(({ version }) => version > versionOf(before) && version <= end);
      return { result, stood: () => [before.items, ...later().map(({ pods }) => pods)] };
    },
  };
}

for (const seed of SEEDS) {
  test(`a disturbed ReplicaSet gets its pods back, and only then is complete (seed ${seed})`, async ({
    cluster,
    rollwright,
    shell,
    annotate,
  }) => {
    await cluster.settle(configMap('other', {}), WEB);
    const history = await watchPods(cluster, shell);
    const tally = { disturbances: 0, complete: 0, progressing: 0 };

    for (const { isHeld, steps } of roundsFor(seed)) {
      if (isHeld) {
        await cluster.apply(QUOTA);
        await cluster.until(
          'the quota to count',
          async () => (await cluster.get('resourcequotas', 'none')).status.used,
        );
      }
      for (const [kind, n] of steps) await DISTURBANCES[kind](cluster, n);
      tally.disturbances += steps.length;
      const set = { ...(await cluster.get('replicasets', 'web')), kind: 'ReplicaSet' };
      const matches = (pods) => hasItsPods({ replicaSet: set, pods });
      const isServing = (pods) => matches(pods) && matches(pods.filter(isReady));
      const round = JSON.stringify(steps);

      async function ask(words: string) {
        const { result, stood } = await history.during(() => rollwright.json(words));
        const { outcome, message } = result.report;
        assert.match(outcome, /^(complete|progressing)$/, `after ${round}: ${message}`);
        tally[outcome]++;
        if (outcome === 'complete')
          await cluster.until(`a state that bears out "${message}" after ${round}`, () => stood().some(isServing), 5);
        return outcome;
      }

      const [followed] = await Promise.all([
        ask(`${STATUS} --timeout 90s`),
        ask(`${STATUS} --watch=false`).then(() => cluster.delete('resourcequotas', 'none')),
      ]);
      assert.equal(followed, 'complete', `after ${round}`);

      await cluster.until(`its pods after ${round}`, async () => isServing(await cluster.pods()));
      const { result, stood } = await history.during(() => ask(`${STATUS} --watch=false`));
      assert.equal(result, 'complete', `once it has its pods after ${round}`);
      assert.ok(stood().every(matches), `it lost its pods again after ${round}`);

      for (const { pods } of history.states()) {
        const isCountedAlike = REPLICA_SET.always['status counts pods by the same predicate'];
        assert.ok(isCountedAlike({ replicaSet: set, pods, isReportedComplete: false }), JSON.stringify(pods));
      }
    }

    assert.ok(tally.progressing > 0, 'status was never asked while pods were lacking');
    await annotate(JSON.stringify({ ...tally, states: history.states().length }));
  }, 600_000);
}
