import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { isReady } from '../support/cluster.js';
import { test } from '../support/fixture.js';
import { withNetworkPolicies } from '../support/servers/network-policies.js';
import {
  GRID_IMAGES,
  gridObjects,
  LARGE,
  NEW_GRID,
  OLD_GRID,
  READ_THROUGH_WARNING,
  START_GRID,
  singlePodGrid,
  startClients,
} from '../support/upgrade/infinispan.js';
import { killsIn } from '../support/upgrade/kills.js';
import { needsImages } from '../support/upgrade/redis-upgrades.js';
import { refusalOf } from '../support/upgrade/scenes.js';

needsImages(...GRID_IMAGES);

const ROLLBACK = 'upgrade rollback grid';

const forbidPrivileges = ({ kubectl, namespace }) =>
  kubectl(['label', `namespace/${namespace}`, 'pod-security.kubernetes.io/enforce=baseline']);

test('where pods may not have NET_ADMIN, a NetworkPolicy moves the client, but only once it is seen to be enforced', async ({
  cluster,
  rollwright,
  sandbox,
  shell,
}) => {
  await forbidPrivileges(cluster);
  await cluster.settle(...singlePodGrid());
  const clients = await startClients(cluster, 300);

  const spec = { podSelector: {}, ingress: [{}] };
  await cluster.apply({ apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', metadata: { name: 'open' }, spec });
  expect(await refusalOf({ cluster, rollwright }, START_GRID)).toMatch(
    /violates PodSecurity.*networkpolicy\/open would override it.*clients-follow/s,
  );
  await cluster.kubectl(['delete', 'networkpolicy/open']);

  expect((await rollwright.ends('failed', START_GRID)).message).toContain('it is not enforced');
  await clients.check(OLD_GRID);

  await withNetworkPolicies(cluster, sandbox, shell, async () => {
    await rollwright.ends('complete', START_GRID);
    console.log('switch', await clients.check(NEW_GRID));
    await rollwright.ends('complete', ROLLBACK);
    await clients.check(OLD_GRID);
  });
  expect(await cluster.kubectl(['get', 'networkpolicies', '-o', 'name'])).toBe('');
});

test('a server that names its Service to clients is read through, and not by way of that Service', async ({
  cluster,
  rollwright,
}) => {
  await cluster.settle(
    ...singlePodGrid((server) => {
      server.endpoints[0].connectors.hotrod.hotrodConnector = { externalHost: 'grid', externalPort: 11222 };
    }),
  );
  const clients = await startClients(cluster, LARGE, { usesRest: false, image: NEW_GRID });
  expect((await rollwright.ends('complete', START_GRID)).warnings.join()).toMatch(READ_THROUGH_WARNING);
  await clients.check(NEW_GRID);
  await rollwright.ends('complete', ROLLBACK);
  await clients.check(OLD_GRID);
});

test('a BASIC client of several pods keeps a cache from being read through, and follows once that is mirrored', async ({
  cluster,
  rollwright,
}) => {
  await cluster.settle(...gridObjects());
  const clients = await startClients(cluster, LARGE, { usesRest: false, isBasic: true });
  const { podIP } = (await cluster.get('pods', 'clients')).status;
  const refusal = await refusalOf({ cluster, rollwright }, START_GRID);
  expect(refusal).toContain(`the Hot Rod clients at ${podIP} are connected to only some pods`);

  const [longerPause] = /--max-pause \w+/.exec(refusal);
  const { warnings } = await rollwright.ends('complete', `${START_GRID} ${longerPause}`);
  expect(warnings.join()).not.toMatch(READ_THROUGH_WARNING);
  await clients.check(NEW_GRID);
  await rollwright.ends('complete', ROLLBACK);
  await clients.check(OLD_GRID);
});

test('with TCP probes, a blue that restarts behind its firewall is opened again, and is not restarted after the switch', async ({
  cluster,
  rollwright,
  proxy,
}) => {
  const objects = singlePodGrid();
  const probe = { tcpSocket: { port: 11222 }, periodSeconds: 1, failureThreshold: 5 };
  Object.assign(objects.at(-1).spec.template.spec.containers[0], {
    startupProbe: { ...probe, failureThreshold: 200 },
    readinessProbe: probe,
    livenessProbe: probe,
  });
  await cluster.settle(...objects);
  const restarts = async () => (await cluster.get('pods', 'grid-0')).status.containerStatuses[0].restartCount;
  await killsIn({ cluster, rollwright, proxy }, 'grid').killAt(START_GRID, 'fenced');
  await cluster.kubectl(['exec', 'grid-0', '-c', 'infinispan', '--', 'kill', '1']);
  await cluster.until(
    'the restart',
    async () => (await restarts()) === 1 && isReady(await cluster.get('pods', 'grid-0')),
    120,
  );

  await rollwright.ends('complete', ROLLBACK);
  const clients = await startClients(cluster, 300);
  await rollwright.ends('complete', START_GRID);
  await sleep(12_000);
  await clients.check(NEW_GRID);
  expect(await restarts()).toBe(1);
});
