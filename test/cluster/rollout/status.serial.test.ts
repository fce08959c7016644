import { expect } from 'vitest';
import { test } from '../../support/fixture.js';
import { daemonSet, statefulSet } from '../../support/objects.js';
import { causeOf, outcomes } from '../../support/verdicts.js';

test('a pod on a dead node is blamed on the node, also when it cannot terminate', async ({ cluster, rollwright }) => {
  const name = `dead-${cluster.namespace}`;
  const room = { pods: '10', cpu: '1', memory: '1Gi' };
  await cluster.request('POST', '/api/v1/nodes', {
    metadata: { name, labels: { dead: name } },
    spec: { taints: [{ key: 'dead', effect: 'NoSchedule' }] },
    status: {
      capacity: room,
      allocatable: room,
      conditions: [{ type: 'Ready', status: 'Unknown', message: 'Kubelet stopped posting node status.' }],
    },
  });
  try {
    const pod = { nodeSelector: { dead: name }, tolerations: [{ operator: 'Exists' }] };
    await cluster.apply(daemonSet('agent', { pod }), statefulSet('db', { pod, replicas: 1 }));

    const report = await rollwright.ends('failed', 'status --progress-deadline 4s');

    const blamed = 'failed NodeUnavailable ProgressDeadlineExceeded';
    expect(outcomes(report)).toEqual({ agent: blamed, db: blamed });
    expect(causeOf(report, 'agent').node).toBe(name);
    expect(report.message).toContain(name);

    await cluster.apply(daemonSet('agent', { pod, image: 'web:2' }));
    const update = await rollwright.ends('failed', 'status ds/agent --progress-deadline 6s');
    expect(outcomes(update)).toEqual({ agent: blamed });
    expect(update.workloads[0].pods.terminating).toBe(1);
  } finally {
    await cluster.delete('nodes', name);
  }
});
