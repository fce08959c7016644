import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, vi } from 'vitest';
import { readManifests } from '../../../src/manifests/read.js';
import { hasOldKubectl, test } from '../../support/fixture.js';
import { configMap, HEAD, SAVED, VALUES } from '../../unit/manifests/samples.js';

async function expectSame(cluster, sources, flags) {
  // An empty local patch prints what kubectl read, for any kind.
  const output = await cluster.kubectl(['patch', '--local', '--type=merge', '--patch={}', '--output=json', ...flags]);
  const objects = (await readManifests(sources)).map(({ object }) => object);
  expect(objects, flags.join(' ')).toEqual(JSON.parse(`[${output.replace(/^}\n{/gm, '},{')}]`));
}

const expectSameFile = (cluster, file) => expectSame(cluster, { filenames: [file] }, ['-f', file]);

describe('manifests give the same objects as in kubectl', () => {
  test('in every encoding and layout', async ({ cluster, files, sandbox }) => {
    const forms = SAVED.forms.filter(({ name }) => !(hasOldKubectl(sandbox) && name === 'JSON between separators'));
    for (const { name, bytes } of forms) await expectSameFile(cluster, files.write(`${name}.yaml`, bytes));
  });

  test('for scalars, keys, anchors and blocks', async ({ cluster, files }) => {
    for (const [index, [yaml]] of VALUES.entries()) files.write(`in/${index}.yaml`, `${HEAD}x: ${yaml}`);
    await expectSameFile(cluster, join(files.dir, 'in'));
  });

  test('for generated values and keys that look like numbers', async ({ cluster, files }) => {
    const word = fc.string({ unit: fc.constantFrom(...'0001789+-._eExXoObn'), minLength: 2, maxLength: 4 });
    const items = fc.sample(word, { seed: 1, numRuns: 5000 }).map((text) => `- value: ${text}\n- ${text}: key\n`);
    await expectSameFile(cluster, files.write('a.yaml', `${HEAD}x:\n${items.join('')}`));
  });

  test('for a folder, with and without -R', async ({ cluster, files }) => {
    const names = ['b.yml', 'Z.yaml', 'a/in.yaml', 'a.yaml', 'a-b.json', '.hidden.yaml', 'c.YAML', 'd.yaml.bak'];
    for (const [index, name] of names.entries()) files.write(`in/${name}`, configMap(`file-${index}`));
    const root = join(files.dir, 'in');
    await expectSameFile(cluster, root);
    await expectSame(cluster, { filenames: [root], recursive: true }, ['-R', '-f', root]);
  });

  test('for a kustomization', async ({ cluster, files, sandbox, onTestFinished }) => {
    vi.stubEnv('PATH', sandbox.bin);
    onTestFinished(() => void vi.unstubAllEnvs());
    files.write('a.yaml', configMap('a'));
    files.write('kustomization.yaml', 'resources: [a.yaml]\nsecretGenerator:\n- {name: b, literals: [a=yes]}\n');
    await expectSame(cluster, { kustomize: files.dir }, ['-k', files.dir]);
  });
});

test('an object saved from the server loses what the server set', async ({ cluster, namespace }) => {
  const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a', namespace }, data: { a: 'yes' } };
  await cluster.apply(object);
  const manifests = await cluster.kubectl(['get', 'configmap', 'a', '--output=yaml', '--show-managed-fields']);
  expect((await readManifests({ manifests })).map((manifest) => manifest.object)).toEqual([object]);
});
