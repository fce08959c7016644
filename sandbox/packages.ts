import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { SandboxError } from './errors.js';
import { withLock } from './lock.js';
import { isOnPath, run } from './run.js';
import type { Progress } from './settings.js';

/** The folder that a set of packages is installed in. Another set gets another folder. */
export function prefixOf(cache: string, packages: string[]): string {
  const digest = createHash('sha256').update(packages.join(' ')).digest('hex').slice(0, 8);
  return join(cache, `${packages[0]?.replace('=', '-')}-${digest}`);
}

/** Installs conda-forge packages (`name` or `name=version`) into the cache, and returns their prefix. */
export function installFromConda(cache: string, packages: string[], progress: Progress): Promise<string> {
  return installOnce(cache, packages, progress, async (prefix) => {
    const installer = ['micromamba', 'mamba', 'conda'].find(isOnPath);
    if (!installer) {
      throw new SandboxError(
        `micromamba, mamba or conda must be on PATH to install ${packages.join(', ')}; ` +
          'see https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html',
      );
    }
    const channel = ['--override-channels', '--channel', 'conda-forge'];
    await run([installer, 'create', '--yes', '--prefix', prefix, ...channel, ...packages], {
      signal: progress.signal,
    });
  });
}

/**
 * Unpacks Debian packages, and the dependencies that this machine lacks, into the cache.
 * Unlike installing, that needs no root, starts no service and cannot displace Docker's containerd.
 */
export function installFromDebian(cache: string, packages: string[], progress: Progress): Promise<string> {
  return installOnce(cache, packages, progress, async (prefix) => {
    if (!isOnPath('apt-get')) {
      throw new SandboxError(`apt-get must be on PATH to fetch ${packages.join(', ')}: the sandbox needs Debian`);
    }
    const work = join(prefix, 'apt');
    await mkdir(join(work, 'lists/partial'), { recursive: true });
    const options = { cwd: work, signal: progress.signal, env: { ...process.env, LC_ALL: 'C' } };
    const apt = (...args: string[]) =>
      run(['apt-get', '-o', `Dir::State::Lists=${work}/lists`, '-o', `Dir::Cache=${work}`, ...args], options);

    await apt('update', '--error-on=any');
    const plan = await apt('install', '--simulate', '--no-install-recommends', ...packages);
    await apt('download', ...new Set([...packages, ...(plan.match(/(?<=^Inst )\S+/gm) ?? [])]));
    for (const file of await readdir(work)) {
      if (file.endsWith('.deb')) await run(['dpkg-deb', '--extract', file, prefix], options);
    }
    await rm(work, { recursive: true });
  });
}

/** Has `install` fill a folder of the cache, unless it has before. */
export async function installOnce(
  cache: string,
  packages: string[],
  progress: Progress,
  install: (prefix: string) => Promise<void>,
): Promise<string> {
  const prefix = prefixOf(cache, packages);
  // conda writes the prefix into what it installs, so a finished folder cannot be renamed into place.
  const finished = join(prefix, '.installed');
  await withLock(prefix, progress, async () => {
    if (existsSync(finished)) return;
    progress.onProgress?.(`installing ${packages.join(', ')}`);
    await rm(prefix, { recursive: true, force: true });
    await mkdir(cache, { recursive: true });
    await install(prefix);
    await writeFile(finished, '');
  });
  return prefix;
}
