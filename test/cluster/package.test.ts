import assert from 'node:assert/strict';
import { readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { publint } from 'publint';
import { formatMessage } from 'publint/utils';
import { test } from '../support/fixture.js';
import { blocksOf } from '../support/manual/pages.js';
import { deployment } from '../support/objects.js';
import { MANIFEST, packagingIn } from '../support/package.js';

// Each test builds the package, and npm may have to download the tools for it.
const PATIENT = { timeout: 600_000 };
const NOTICES = 'dist/THIRD-PARTY-NOTICES.txt';

const web = (image: string) => deployment('web', { image, replicas: 1 });

/** Fails to compile where a type has decayed to `any`. */
const MISUSE = `import { connect, podStatus } from 'rollwright';
// @ts-expect-error
connect().deploy({ filenames: 'k8s/' });
// @ts-expect-error
(await connect().status()).workloads[0].outcome === 'done';
// @ts-expect-error
podStatus({ status: { phase: 1 } });
`;

async function expectCommandsToWork({ shell, files, cluster }, bin: string) {
  const env = { PATH: `${bin}:${shell.env.PATH}` };
  async function exits(expected: number, words: string, ...paths: string[]) {
    const { code, stdout, stderr } = await shell.run([...words.split(' '), ...paths], { env });
    assert.equal(code, expected, `${words}\n${stderr}${stdout}`);
    return stdout;
  }

  for (const name of Object.keys(MANIFEST.bin)) {
    assert.ok((await exits(0, `${name} --version`)).includes(MANIFEST.version));
  }
  assert.match(await exits(0, 'kubectl rollwright --help'), /kubectl rollwright/);

  const deploy = 'rollwright deploy --stable-for 0s -f';
  for (const image of ['web:1', 'web:2']) await exits(0, deploy, files.manifest(web(image)));
  assert.match(await exits(1, deploy, files.manifest(web('web:404'))), /ImageNotFound.*rolled back/s);
  await cluster.expectImages('web', ['web:2']);
  await exits(0, 'kubectl rollwright undo deployment/web --to-revision 1 --stable-for 0s');
  await cluster.expectImages('web', ['web:1']);
}

async function expectDocumentedProgramsToWork({ shell, files, cluster }, project: string) {
  const [deploying, judging, ...untested] = blocksOf('docs/library.md', 'ts');
  assert.deepEqual(untested, []);
  const programs = { 'deploy.mts': deploying, 'judge.mts': judging, 'misuse.mts': MISUSE };
  for (const [name, text] of Object.entries(programs)) files.write(`project/${name}`, text);
  await packagingIn(shell, files.dir).compile(project, Object.keys(programs));

  const KUBECONFIG = files.kubeconfig(({ config }) => {
    config.contexts[0].name = 'production';
    config['current-context'] = '';
  });
  function deploy(image: string) {
    files.write('k8s/web.json', JSON.stringify(web(image)));
    return shell.run([process.execPath, join(project, 'deploy.mjs')], { env: { KUBECONFIG } });
  }

  const good = await deploy('web:2');
  assert.equal(good.code, 0, good.stderr + good.stdout);
  const bad = await deploy('web:404');
  assert.match(bad.stderr, /^web: ImageNotFound: /);
  assert.match(bad.stdout, /^configured web\nrestored web\n/);
  assert.equal(bad.code, 1);
  await cluster.expectImages('web', ['web:2']);

  const judged = await shell.run([process.execPath, join(project, 'judge.mjs')]);
  const promised = [...judging.matchAll(/ \/\/ (.*\n)/g)].map(([, line]) => line).join('');
  assert.deepEqual([judged.stderr, judged.stdout], ['', promised]);
}

/** The patch keeps the length, which is all that V8 checks before it takes bytecode. */
async function expectPatchToCount(shell, command: string) {
  const core = join(realpathSync(command), '..', 'core.js');
  const patched = MANIFEST.version.replace(/\d/g, 'x');
  writeFileSync(core, readFileSync(core, 'utf8').replaceAll(`"${MANIFEST.version}"`, `"${patched}"`));
  assert.ok((await shell.run([command, '--version'])).stdout.includes(patched));
}

async function expectTidyTarball(shell, path: string) {
  const tarball = new Uint8Array(readFileSync(path)).buffer;
  const { messages, pkg } = await publint({ pack: { tarball }, strict: true });
  assert.deepEqual(
    messages.map((message) => formatMessage(message, pkg, { color: false })),
    [],
  );

  const { stdout: listing } = await shell.run(['tar', '-tzf', path]);
  const names = listing.match(/(?<=^package\/).+/gm);
  const types = posix.normalize(MANIFEST.exports['.'].types);
  assert.deepEqual(names.filter((name) => !name.startsWith('dist/')).sort(), ['LICENSE', 'README.md', 'package.json']);
  assert.deepEqual(
    names.filter((name) => /\.([cm]?ts|map)$/.test(name)),
    [types],
  );

  const { stdout: notices } = await shell.run(['tar', '-xzOf', path, `package/${NOTICES}`]);
  // Bundled through an alias, with a scope, and with its licence only in its README.
  for (const library of ['yaml', '@ioredis/commands', 'pg-types']) {
    const notice = notices.split(/^-{80}\n\n/m).find((text) => text.startsWith(`${library} `));
    assert.match(notice ?? `none for ${library}`, /Copyright.*Permission/s);
  }
}

test('the tarball is tidy, and gives the commands and the library', PATIENT, async ({ shell, files, cluster }) => {
  const packaging = packagingIn(shell, files.dir);
  const tarball = await packaging.tarball();
  await expectTidyTarball(shell, tarball);
  const bin = await packaging.installGlobally(tarball);
  await expectCommandsToWork({ shell, files, cluster }, bin);
  await expectPatchToCount(shell, join(bin, 'rollwright'));
  await expectDocumentedProgramsToWork({ shell, files, cluster }, await packaging.installInProject(tarball));
});

test('a global install from a git URL gives the commands', PATIENT, async ({ shell, files, cluster }) => {
  const packaging = packagingIn(shell, files.dir);
  await expectCommandsToWork({ shell, files, cluster }, await packaging.installGlobally(await packaging.gitUrl()));
});

test('a project that depends on a git URL gets the library', PATIENT, async ({ shell, files, cluster }) => {
  const packaging = packagingIn(shell, files.dir);
  const project = await packaging.installInProject(await packaging.gitUrl());
  await expectDocumentedProgramsToWork({ shell, files, cluster }, project);
});
