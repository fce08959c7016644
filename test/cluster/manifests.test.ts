import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { devNull, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished } from 'vitest';
import { readManifests } from '../../src/manifests/read.js';
import { configMap, HEAD, SAVED, VALUES } from '../unit/manifests/samples.js';

function folder(files) {
  const root = mkdtempSync(join(tmpdir(), 'manifests-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), content);
  }
  return root;
}

/** An empty local patch prints what kubectl read, for any kind, and needs no server. */
function readByKubectl(...flags) {
  const args = ['patch', '--local', '--type=merge', '--patch={}', '--output=json', ...flags];
  const output = execFileSync('kubectl', args, { encoding: 'utf8', env: { ...process.env, KUBECONFIG: devNull } });
  return JSON.parse(`[${output.replace(/^}\n{/gm, '},{')}]`);
}

async function expectSameAsKubectl(sources, ...flags) {
  const objects = (await readManifests(sources)).map(({ object }) => object);
  expect(objects).toEqual(readByKubectl(...flags));
}

async function expectSameFile(content) {
  const file = join(folder({ 'a.yaml': content }), 'a.yaml');
  await expectSameAsKubectl({ filenames: [file] }, '-f', file);
}

describe('manifests give the same objects as in kubectl', () => {
  it.each(SAVED.forms)('for $name', ({ bytes }) => expectSameFile(bytes));

  it.each(VALUES)('for the value %j', (yaml) => expectSameFile(`${HEAD}x: ${yaml}`));

  it('for generated values and keys that look like numbers', async () => {
    const word = fc.string({ unit: fc.constantFrom(...'0001789+-._eExXoObn'), minLength: 2, maxLength: 4 });
    const words = fc.sample(word, { seed: 1, numRuns: 5000 });
    await expectSameFile(`${HEAD}x:\n${words.map((text) => `- value: ${text}\n- ${text}: key\n`).join('')}`);
  });

  it.each([false, true])('for a folder, with recursive %s', async (recursive) => {
    const names = ['b.yml', 'Z.yaml', 'a/in.yaml', 'a.yaml', 'a-b.json', '.hidden.yaml', 'c.YAML', 'd.yaml.bak'];
    const root = folder(Object.fromEntries(names.map((name, index) => [name, configMap(`file-${index}`)])));
    await expectSameAsKubectl({ filenames: [root], recursive }, '-f', root, `--recursive=${recursive}`);
  });

  it('for a kustomization', async () => {
    const root = folder({
      'a.yaml': configMap('a'),
      'kustomization.yaml': 'namePrefix: x-\nresources: [a.yaml]\nsecretGenerator:\n- {name: b, literals: [a=yes]}\n',
    });
    await expectSameAsKubectl({ kustomize: root }, '-k', root);
  });
});
