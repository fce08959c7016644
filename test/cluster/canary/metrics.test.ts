import { expect } from 'vitest';
import { ship } from '../../support/deploy/releases.js';
import { test } from '../../support/fixture.js';
import { textOf } from '../../support/manual/pages.js';
import { deployment } from '../../support/objects.js';
import { failing, prometheusIn } from '../../support/servers/prometheus.js';

test("the guide's query promotes a canary without errors, and takes one with errors back", async ({
  cluster,
  files,
  rollwright,
  sandbox,
}) => {
  await sandbox.load('prometheus:2');
  const web = (errors: number, image: string) => [
    deployment('web', { image, replicas: 1, container: failing(errors) }),
  ];
  await Promise.all([
    cluster.settle(...prometheusIn(cluster.namespace)),
    rollwright.ends('complete', ship(files, web(0, 'web:1'))),
  ]);
  const [errorRate] = /(?<=--check-metric ').*(?=')/.exec(textOf('docs/canary-guide.md'));
  const canary = (errors: number, image: string, query: string, ...flags: string[]) =>
    ship(
      files,
      web(errors, image),
      '--steps',
      '1',
      '--hold',
      '1s',
      '--check-interval',
      '1s',
      '--prometheus',
      `${cluster.namespace}/prometheus:80`,
      '--check-metric',
      query,
      ...flags,
    );

  expect((await rollwright.ends('invalid', canary(0, 'web:2', 'sum(rate(oops[1m]) < 1'))).message).toMatch(
    /parse error/,
  );
  const silent = await rollwright.ends('failed', canary(0, 'web:2', 'absent_metric < 1', '--progress-deadline', '20s'));
  expect(silent.workloads[0].causes[0]).toMatchObject({
    code: 'CheckInconclusive',
    message: expect.stringMatching(/no data/),
  });
  const bad = await rollwright.ends('failed', canary(20, 'web:2', errorRate));
  expect([bad.rolledBack, bad.workloads[0].causes[0].message]).toEqual([true, expect.stringMatching(/read 0\.(2|19)/)]);
  await rollwright.ends('complete', canary(0, 'web:3', errorRate));
  await cluster.expectImages('web', ['web:3']);
});
