import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { basename, join } from 'node:path';
import { expect } from 'vitest';
import { decodeRecord, recordSecret } from '../../../src/release/helm/record.js';
import { helmIn, installHelm3, shipChart, shopChart, writeChart } from '../../support/deploy/charts.js';
import { imageOf } from '../../support/deploy/incidents.js';
import { modeOf } from '../../support/deploy/releases.js';
import { test } from '../../support/fixture.js';
import { configMap } from '../../support/objects.js';

test('a chart comes from an archive, a repository or an OCI registry', async ({
  cluster,
  files,
  rollwright,
  sandbox,
  shell,
  signal,
}) => {
  const { helm } = helmIn(shell);
  await helm('package', shopChart(files), '-d', 'packed');
  await helm('repo', 'index', 'packed');
  const repository = createServer(({ url }, response) =>
    response.end(readFileSync(join(files.dir, 'packed', basename(url)))),
  ).listen(0, '127.0.0.1');
  await once(repository, 'listening');
  const registry = shell.start([
    join(await installHelm3(sandbox, signal), 'crane'),
    'registry',
    'serve',
    '--address',
    '127.0.0.1:0',
  ]);
  await registry.printed(/serving on port \d+/);
  const oci = `oci://127.0.0.1:${/port (\d+)/.exec(registry.output.stderr)[1]}/charts`;
  await helm('push', 'packed/shop-1.0.0.tgz', oci, '--plain-http');
  const sources = [
    ['packed/shop-1.0.0.tgz'],
    ['shop', '--repo', `http://127.0.0.1:${repository.address().port}`, '--chart-version', '^1'],
    [`${oci}/shop`, '--plain-http'],
  ];
  try {
    for (const [i, [chart, ...flags]] of sources.entries()) {
      await rollwright.ends('complete', shipChart(chart, ...flags, '--values', '-'), { stdin: `mode: m${i}` });
      expect(await modeOf(cluster)).toBe(`m${i}`);
    }
  } finally {
    repository.close();
  }
});

test('an install brings the CRDs of its enabled subcharts, and takes a key that is rendered twice', async ({
  cluster,
  files,
  rollwright,
}) => {
  const group = `${cluster.namespace}.example.com`;
  const definition = (kind: string) => ({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${kind.toLowerCase()}s.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural: `${kind.toLowerCase()}s` },
      versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }],
    },
  });
  const subchart = (name: string, kind: string) => ({
    [`charts/${name}/Chart.yaml`]: `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n`,
    [`charts/${name}/crds/crd.yaml`]: definition(kind),
  });
  const chart = writeChart(files, {
    'Chart.yaml':
      'apiVersion: v2\nname: shop\nversion: 1.0.0\ndependencies: [{ name: used, version: 1.0.0 }, { name: spare, version: 1.0.0, condition: spare.enabled }]\n',
    'values.yaml': 'spare: { enabled: false }',
    ...subchart('used', 'Gadget'),
    ...subchart('spare', 'Spare'),
    'templates/gadget.yaml': `apiVersion: ${group}/v1\nkind: Gadget\nmetadata:\n  name: first\n  name: last\n`,
  });
  const definitions = async () =>
    (await cluster.kubectl(['get', 'crd', '-o', 'name'])).split('\n').filter((name) => name.endsWith(group));
  try {
    await rollwright.ends('complete', shipChart(chart, '--dry-run'));
    expect(await definitions()).toEqual([]);
    await rollwright.ends('complete', shipChart(chart));
    expect(await definitions()).toEqual([expect.stringContaining('/gadgets.')]);
    await cluster.kubectl(['get', `gadgets.${group}/last`]);
  } finally {
    await cluster.kubectl(['delete', 'crd', `gadgets.${group}`, '--ignore-not-found', '--wait=false']);
  }
});

test('bad input is refused by its cause, changes nothing, and shows no secret value', async ({
  cluster,
  files,
  rollwright,
}) => {
  const chart = shopChart(files, {
    'templates/check.yaml': '{{ if .Values.broken }}{{ fail (print "no good: " .Values.auth.password) }}{{ end }}',
    'templates/plain.yaml': configMap('plain', { url: 'db://{{ (.Values.auth).password }}' }),
  });
  const refusal = async (flags: string[], options = {}) =>
    (await rollwright.ends('invalid', shipChart(chart, ...flags), options)).message;
  const login = ['--set', 'auth.password=hunter-two'];
  expect(await refusal([...login, '--set', 'broken=1'])).toMatch(/check.yaml.*no good: \[redacted\]/s);
  expect(await refusal(['--values', files.write('bad.yaml', 'a: 1\n b: 2')])).toMatch(/bad.yaml:\d/);
  expect(await refusal(['--values', 'missing.yaml'])).toMatch(/missing.yaml: no such file/);
  expect(await refusal([], { env: { PATH: files.dir } })).toMatch(/needs helm.*helm.sh/);
  expect(await cluster.list('secrets')).toEqual([]);
  const { stdout } = await rollwright.run(shipChart(chart, ...login, '--dry-run'));
  expect(stdout).toContain('db://[redacted]');

  await rollwright.ends('complete', shipChart(chart));
  const record = await cluster.get('secrets', 'sh.helm.release.v1.shop.v1');
  const { metadata, data } = recordSecret({ ...decodeRecord(record), info: { status: 'pending-install' } }, {});
  await cluster.patch('secrets', metadata.name, { metadata, data });
  expect(await refusal(['--set', 'tag=2'])).toMatch(/pending-install in Helm.*helm uninstall shop/);
  expect(await imageOf(cluster)).toBe('web:1');
});
