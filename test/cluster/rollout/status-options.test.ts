import { expect } from 'vitest';
import { connect, type ProgressEvent } from '../../../src/index.js';
import { test } from '../../support/fixture.js';
import { daemonSet, deployment, replicaSet, statefulSet } from '../../support/objects.js';
import { outcomes } from '../../support/verdicts.js';

const none = { replicas: 0 };
const nowhere = { pod: { nodeSelector: { disk: 'none' } } };

test('workloads that want no pods are complete, and trouble is listed first', async ({ cluster, rollwright }) => {
  const metadata = { labels: { test: cluster.namespace } };
  await cluster.apply(
    deployment('a', { ...none, metadata }),
    statefulSet('b', none),
    daemonSet('c', nowhere),
    replicaSet('d', none),
  );
  const empty = await rollwright.ends('complete', 'status');
  expect(empty.workloads.map(({ name }) => name).sort()).toEqual(['a', 'b', 'c', 'd']);

  await cluster.apply(
    deployment('waits', { ...nowhere, metadata }),
    statefulSet('broken', { image: 'Web:1', metadata }),
  );
  await cluster.untilWaiting('broken', /InvalidImageName/);
  const everywhere = await rollwright.ends('failed', `status -A -n default -l test=${cluster.namespace} --watch=false`);
  expect(everywhere.workloads.map(({ namespace, name }) => `${namespace}/${name}`)).toEqual(
    ['broken', 'waits', 'a'].map((name) => `${cluster.namespace}/${name}`),
  );

  const named = await rollwright.ends('progressing', 'status deploy/a deploy/waits --timeout 1s');
  expect(Object.entries(outcomes(named))).toEqual([
    ['a', 'complete'],
    ['waits', 'progressing Unschedulable'],
  ]);
});

test('--revision follows that revision alone, for each kind', async ({ cluster, rollwright }) => {
  const workloads = (image: string) => [
    deployment('web', { ...none, image }),
    statefulSet('db', { ...none, image }),
    daemonSet('agent', { ...nowhere, image }),
  ];
  await cluster.settle(...workloads('web:1'));
  await cluster.apply(...workloads('web:2'));

  for (const target of ['deploy/web', 'sts/db', 'ds/agent']) {
    await rollwright.ends('complete', `status ${target} --revision 2`);
    await rollwright.ends('superseded', `status ${target} --revision 1`);
  }
  expect((await rollwright.ends('invalid', 'status deploy/web --revision 3')).message).toContain('no revision 3');
  await rollwright.ends('invalid', 'status deploy/web sts/db --revision 2');
});

test('the library reports progress, resolves whatever the outcome, and rejects when aborted', async ({
  cluster,
  sandbox,
}) => {
  const { status } = connect({ kubeconfig: sandbox.kubeconfig, namespace: cluster.namespace });
  await cluster.apply(deployment('web', { replicas: 1 }), deployment('waits', nowhere));
  const events: ProgressEvent[] = [];

  const report = await status({ targets: ['deploy/web'], stableFor: '3s', onProgress: (event) => events.push(event) });

  expect(report.outcome).toBe('complete');
  expect(events[0]).toMatchObject({ type: 'workload', workload: { outcome: 'progressing' } });
  expect(events.at(-1)).toEqual({ type: 'workload', workload: report.workloads[0] });
  expect((await status({ targets: ['deploy/absent'] })).outcome).toBe('invalid');

  const stop = new AbortController();
  const reason = new Error('enough');
  const waiting = status({ targets: ['deploy/waits'], signal: stop.signal, onProgress: () => stop.abort(reason) });
  await expect(waiting).rejects.toBe(reason);
  await expect(status({ signal: stop.signal })).rejects.toBe(reason);
  await expect(status({ stableFor: 'soon' })).rejects.toThrow(/stableFor/);
});
