// Look-alikes of Bitnami's images: conda-forge's servers, with the paths, user and start-up that Bitnami's charts expect.
import { chmod, copyFile, cp, mkdir, rm, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { installFromConda, installFromDebian, installOnce } from '../packages.js';
import { run } from '../run.js';
import { addPrograms, debianLibraryFolder } from './conda-programs.js';
import { addPostgres } from './postgres.js';

const LOCALE = 'en_US.UTF-8';

/** User 1001 is in group 0 unless the pod says otherwise, and writes to `folders` as that group. */
async function addBase(root: string, name: string, folders: string[]) {
  // busybox's `timeout` never exits with 124, which the charts' probes test for.
  await rm(join(root, 'bin/timeout'));
  await addPrograms(root, '/', ['bash', 'timeout']);
  await mkdir(join(root, 'usr'), { recursive: true });
  await symlink('/bin', join(root, 'usr/bin'));
  for (const folder of folders) {
    await mkdir(join(root, folder), { recursive: true });
    await chmod(join(root, folder), 0o775);
  }
  await symlink('/bin', join(root, 'opt/bitnami', name, 'bin'));
  const env = { PATH: `/opt/bitnami/${name}/bin:/bin`, HOME: '/', BITNAMI_APP_NAME: name };
  return { user: '1001', workingDir: '/', env };
}

/** The charts bring their own start scripts, so the image has none. */
export async function buildBitnamiKeyValue(root: string, cache: string, name: 'redis' | 'valkey', version: string) {
  const prefix = await installFromConda(cache, [`${name}-server=${version}`], {});
  await addPrograms(root, prefix, [`${name}-server`, `${name}-cli`]);
  const data = `/bitnami/${name}/data`;
  const base = await addBase(root, name, [data, `/opt/bitnami/${name}/etc`, `/opt/bitnami/${name}/tmp`]);
  return { ...base, command: [`${name}-server`, '--dir', data], env: { ...base.env, APP_VERSION: version } };
}

export async function buildBitnamiPostgres(root: string, cache: string, version: string) {
  await addPostgres(root, cache, version);
  const home = '/opt/bitnami/postgresql';
  const base = await addBase(root, 'postgresql', ['/bitnami/postgresql', `${home}/conf`, `${home}/tmp`]);
  for (const folder of ['lib', 'share']) await symlink(`/${folder}`, join(root, home, folder));

  const debian = await installFromDebian(cache, ['libnss-wrapper', 'locales'], {});
  await copyFile(join(debianLibraryFolder(debian), 'libnss_wrapper.so'), join(root, 'lib/libnss_wrapper.so'));
  await cp(await compileLocale(cache, debian), join(root, 'usr/lib/locale'), { recursive: true });
  // initdb asks this program which collations to create.
  await addPrograms(root, '/usr', ['locale']);

  const scripts = '/opt/bitnami/scripts/postgresql';
  await cp(new URL('bitnami-postgresql', import.meta.url), join(root, scripts), { recursive: true });
  return {
    ...base,
    entrypoint: [`${scripts}/entrypoint.sh`],
    command: [`${scripts}/run.sh`],
    env: { ...base.env, APP_VERSION: `${version}.0`, LANG: LOCALE },
  };
}

function compileLocale(cache: string, debian: string): Promise<string> {
  return installOnce(cache, ['locale', LOCALE], {}, async (prefix) => {
    await mkdir(prefix);
    const env = { ...process.env, I18NPATH: join(debian, 'usr/share/i18n') };
    await run(['localedef', '--inputfile=en_US', '--charmap=UTF-8', join(prefix, 'en_US.utf8')], { env });
  });
}
