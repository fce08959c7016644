import { expect } from 'vitest';
import { expireLease, namesOf, ship } from '../../support/deploy/releases.js';
import { test } from '../../support/fixture.js';
import { deployment, service, statefulSet } from '../../support/objects.js';
import { ROUTE, startGateway } from '../../support/servers/gateway.js';

const container = { lifecycle: { preStop: { exec: { command: ['sleep', '5'] } } } };
const pod = { terminationGracePeriodSeconds: 10 };
const release = (image: string) => [service('web'), ROUTE, deployment('web', { image, container, pod })];

test('a step gets its share of a route, and no request fails at a step, an abort after a kill or a promotion', {
  timeout: 300_000,
}, async ({ cluster, files, rollwright, sandbox, shell, signal }) => {
  const gateway = await startGateway({ cluster, sandbox, shell, signal }, 18_080);
  await rollwright.ends('complete', ship(files, release('web:1')));
  const client = gateway.ask(50);
  await cluster.until('the gateway', () => client.answers().at(-1) === 'v1');
  const first = client.answers().length;
  const words = ship(
    files,
    release('web:2'),
    '--route',
    'httproute/web',
    '--steps',
    '10%',
    '--hold',
    'manual',
    '--json',
  );
  const expectWhole = async () =>
    expect([await gateway.rules(), await namesOf(cluster, 'services'), await namesOf(cluster, 'deployments')]).toEqual([
      ROUTE.spec.rules,
      ['web'],
      ['web'],
    ]);

  const killed = rollwright.start(words);
  await killed.printed(/waiting for: rollwright promote/, 120);
  const counter = gateway.ask(0);
  await cluster.until('2,000 answers', () => counter.answers().length >= 2000, 120);
  counter.stop();
  const share =
    counter
      .answers()
      .slice(0, 2000)
      .filter((answer) => answer === 'v2').length / 2000;
  expect(share).toBeGreaterThanOrEqual(0.08);
  expect(share).toBeLessThanOrEqual(0.12);
  killed.kill('SIGKILL');
  await killed.finished;
  await expireLease(cluster);
  await rollwright.ends('complete', 'abort release/shop --stable-for 0s');
  await expectWhole();

  const promoted = rollwright.start(words);
  await promoted.printed(/waiting for: rollwright promote/, 120);
  await rollwright.ends('complete', 'promote release/shop');
  expect((await promoted.finished).report.outcome).toBe('complete');
  await expectWhole();
  expect((await rollwright.ends('complete', 'status release/shop --stable-for 0s')).drift).toEqual([]);
  expect([...new Set([...client.answers().slice(first), ...counter.answers()])].sort()).toEqual(['v1', 'v2']);
  await cluster.expectImages('web', ['web:2', 'web:2']);
});

test("after an abort a StatefulSet's new pod gets no request, and none fails through its steps", {
  timeout: 300_000,
}, async ({ cluster, files, rollwright, sandbox, shell, signal }) => {
  const gateway = await startGateway({ cluster, sandbox, shell, signal }, 18_081);
  const shipping = (image: string, ...flags: string[]) =>
    ship(files, [service('web'), ROUTE, statefulSet('web', { image, replicas: 3, container, pod })], ...flags);
  const steps = ['--route', 'httproute/web', '--steps', '10%,70%', '--json', '--hold'];
  await rollwright.ends('complete', shipping('web:1'));
  const client = gateway.ask(20);
  await cluster.until('the gateway', () => client.answers().at(-1) === 'v1');
  const first = client.answers().length;

  const aborted = rollwright.start(shipping('web:2', ...steps, 'manual'));
  await aborted.printed(/waiting for: rollwright promote/, 120);
  const aborting = rollwright.ends('complete', 'abort release/shop --stable-for 0s');
  await cluster.until(
    'the restore',
    async () => (await cluster.get('statefulsets', 'web')).spec.template.spec.containers[0].image === 'web:1',
  );
  const restoring = client.answers().length;
  await aborting;
  expect([...new Set(client.answers().slice(restoring))]).toEqual(['v1']);

  await rollwright.ends('complete', shipping('web:3', ...steps, '0s'));
  expect([await gateway.rules(), await namesOf(cluster, 'services')]).toEqual([ROUTE.spec.rules, ['web']]);
  expect(client.answers().slice(first)).not.toContain('failed');
});
