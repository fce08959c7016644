import { appendFile, chmod, copyFile, cp, mkdir, readdir, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { installFromConda } from '../packages.js';
import { addLibraries, addPrograms } from './conda-programs.js';

const PROGRAMS = [
  'postgres',
  'initdb',
  'pg_ctl',
  'pg_isready',
  'psql',
  'pg_dump',
  'pg_dumpall',
  'pg_restore',
  'pg_basebackup',
  'pg_controldata',
  'pgbench',
];
/** The server's modules share a folder with the libraries of other packages. */
const MODULES = /^(?!lib).*\.so$|^libpqwalreceiver\.so$/;
const UNUSED = /\/share\/(doc|man|locale|terminfo|gtk-doc|icu)$/;

/** conda-forge's server, clients and contrib modules, in /bin, /lib and /share. */
export async function addPostgres(root: string, cache: string, version: string): Promise<void> {
  const prefix = await installFromConda(cache, [`postgresql=${version}`], {});
  await addPrograms(root, prefix, PROGRAMS);
  for (const name of (await readdir(join(prefix, 'lib'))).filter((file) => MODULES.test(file))) {
    await copyFile(join(prefix, 'lib', name), join(root, 'lib', name));
    await addLibraries(root, prefix, join(prefix, 'lib', name));
  }
  await cp(join(prefix, 'share'), join(root, 'share'), {
    recursive: true,
    verbatimSymlinks: true,
    filter: (path) => !UNUSED.test(path),
  });
  // The place of the time zones is compiled in.
  await mkdir(dirname(join(root, prefix)), { recursive: true });
  await symlink('/', join(root, prefix));
}

/** The official image's user, variables and data directories. */
export async function buildPostgres(root: string, cache: string, version: string) {
  await addPostgres(root, cache, version);
  await addPrograms(root, '/', ['bash']);
  await appendFile(join(root, 'etc/passwd'), 'postgres:x:999:999::/var/lib/postgresql:/bin/sh\n');
  await mkdir(join(root, 'var/lib/postgresql'), { recursive: true });
  await chmod(join(root, 'var/lib/postgresql'), 0o1777);
  await copyFile(new URL('postgres.sh', import.meta.url), join(root, 'bin/docker-entrypoint.sh'));
  await chmod(join(root, 'bin/docker-entrypoint.sh'), 0o755);
  const major = Number.parseInt(version, 10);
  const PGDATA = major < 18 ? '/var/lib/postgresql/data' : `/var/lib/postgresql/${major}/docker`;
  return { entrypoint: ['docker-entrypoint.sh'], command: ['postgres'], env: { PGDATA, PG_MAJOR: String(major) } };
}
