import assert from 'node:assert/strict';
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { RunOptions, Shell } from './shell.js';

export const MANIFEST = JSON.parse(readFileSync('package.json', 'utf8'));

/** Packs and installs copies of the work tree, which itself is only read. */
export function packagingIn(shell: Shell, dir: string) {
  async function run(command: string[], options: RunOptions) {
    const { code, stdout, stderr } = await shell.run(command, options);
    assert.equal(code, 0, `${command.join(' ')} failed:\n${stderr}${stdout}`);
    return stdout.trim();
  }

  // The developer's environment and HOME say which registry to use, and hold the cache that `npm ci` has filled.
  const asDeveloper = (command: string[], cwd: string) => run(command, { cwd, env: process.env });

  async function npm(args: string[], cwd: string) {
    // --prefix would make npm look for its global settings under the new prefix.
    const settings = await asDeveloper(['npm', 'config', 'get', 'globalconfig'], cwd);
    const flags = [`--globalconfig=${settings}`, '--prefer-offline', '--no-audit', '--no-fund', '--loglevel=warn'];
    return asDeveloper(['npm', ...args, ...flags], cwd);
  }

  /** What a clone would hold, were every change committed. */
  async function copyWorkTree() {
    const copy = join(dir, 'source');
    const listed = await asDeveloper(['git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard'], '.');
    for (const path of listed.split('\0').filter(existsSync)) cpSync(path, join(copy, path));
    return copy;
  }

  return {
    async tarball() {
      const copy = await copyWorkTree();
      symlinkSync(resolve('node_modules'), join(copy, 'node_modules'));
      await npm(['pack'], copy);
      return join(copy, `${MANIFEST.name}-${MANIFEST.version}.tgz`);
    },

    async gitUrl() {
      const copy = await copyWorkTree();
      const author = ['-c', 'user.name=test', '-c', 'user.email=test@example.com'];
      for (const args of [['init'], ['add', '.'], [...author, 'commit', '--message=Copy the work tree']]) {
        await run(['git', ...args], { cwd: copy, env: { PATH: process.env.PATH } });
      }
      return `git+file://${copy}`;
    },

    /** Resolves to the folder that holds the commands. */
    async installGlobally(source: string) {
      const prefix = join(dir, 'global');
      await npm(['install', '--global', '--prefix', prefix, source], dir);
      return join(prefix, 'bin');
    },

    /** Resolves to the folder of a new project that depends on the package. */
    async installInProject(source: string) {
      const project = join(dir, 'project');
      mkdirSync(project);
      await npm(['install', '--prefix', project, source], project);
      return project;
    },

    /** Compiles TypeScript files in a project, checking the package's declarations too. */
    compile(project: string, names: string[]) {
      const strict = ['--strict', '--exactOptionalPropertyTypes', '--skipLibCheck', 'false', '--skipDefaultLibCheck'];
      const node = ['--module', 'nodenext', '--moduleResolution', 'nodenext', '--target', 'es2023', '--lib', 'es2023'];
      const types = ['--typeRoots', resolve('node_modules/@types'), '--types', 'node'];
      const tsc = resolve('node_modules/typescript/bin/tsc');
      return run([process.execPath, tsc, ...strict, ...node, ...types, ...names], { cwd: project });
    },
  };
}
