import { posix } from 'node:path';
import type { Server } from '../connection/server.js';
import { literal, QueryError } from '../connection/session.js';
import { isOnVolume } from '../data-directory.js';
import { MismatchError, without } from './changes.js';
import { reloadConfiguration } from './reload.js';

// pg_hba.conf and pg_ident.conf, with the files that they include. They can hold passwords, so no message quotes them.

interface AuthFile {
  /** The same on both sides, wherever their data directories are: the setting, and the way from its file to this one. */
  setting: 'hba_file' | 'ident_file';
  relative: string;
  path: string;
  content: Buffer;
}

interface AuthFiles {
  paths: Record<AuthFile['setting'], string>;
  files: AuthFile[];
  /** The first that has changed since the server read it. */
  unloaded: string | undefined;
}

const SETTINGS = ['hba_file', 'ident_file'] as const;
/** As in the server. */
const DEEPEST = 10;

const ruleLines = (content: Buffer = Buffer.of()) =>
  String(content)
    .split('\n')
    .map((line) => line.trim())
    .filter((line) => line !== '' && !line.startsWith('#'));

/** The files and folders that a file names, as it spells them. */
export function includesOf(content: Buffer): { name: string; isFolder: boolean }[] {
  return ruleLines(content).flatMap((line) => {
    const words = [...(line.match(/(?:"[^"]*"|[^\s,"#])+|#.*/g) ?? [])].filter((word) => !word.startsWith('#'));
    const [first = '', second = ''] = words;
    const names =
      words.length === 2 && /^include(_if_exists|_dir)?$/.test(first)
        ? [second]
        : words.filter((word) => /^@./.test(word)).map((word) => word.slice(1));
    return names.map((name) => ({ name: name.replaceAll('"', ''), isFolder: first === 'include_dir' }));
  });
}

async function readAuthFiles({ control }: Server): Promise<AuthFiles> {
  const read = (paths: string) =>
    control.rows<{ path: string; content: Buffer | null; isUnloaded: boolean | null }>(
      `select path, case when not isdir then pg_read_binary_file(path) end as content, modification > pg_conf_load_time() as "isUnloaded"
      from unnest(${paths}) with ordinality as paths (path, place), pg_stat_file(path, true) order by place`,
    );
  const roots = await read(`array[${SETTINGS.map((setting) => `current_setting('${setting}')`).join(', ')}]`);
  const found: AuthFiles = {
    paths: { hba_file: roots[0]?.path ?? '', ident_file: roots[1]?.path ?? '' },
    files: [],
    unloaded: undefined,
  };
  const add = async (setting: AuthFile['setting'], relative: string, rows: typeof roots, depth: number) => {
    const [{ path = '', content = null, isUnloaded = false } = {}] = rows;
    if (!content || depth > DEEPEST || found.files.some((file) => file.setting === setting && file.path === path))
      return;
    found.files.push({ setting, relative, path, content });
    if (isUnloaded) found.unloaded ??= path;
    for (const { name, isFolder } of includesOf(content)) {
      const included = posix.isAbsolute(name) ? name : posix.join(posix.dirname(relative), name);
      const entries = isFolder
        ? await control.column(`select name from pg_ls_dir(${literal(pathIn(found, setting, included))}, true, false) name
            where name ~ '^[^.].*\\.conf$'`)
        : [''];
      for (const entry of entries.map((file) => posix.join(included, file)))
        await add(setting, entry, await read(`array[${literal(pathIn(found, setting, entry))}]`), depth + 1);
    }
  };
  for (const [i, setting] of SETTINGS.entries()) await add(setting, '', roots.slice(i), 0);
  return found;
}

function pathIn({ paths }: AuthFiles, setting: AuthFile['setting'], relative: string): string {
  return relative === '' ? paths[setting] : posix.resolve(posix.dirname(paths[setting]), relative);
}

/** The server's own shell writes it, so it has the right owner. It is whole or absent, also after a crash. */
async function write({ control }: Server, path: string, content: Buffer): Promise<void> {
  const quote = (text: string) => `'${text.replaceAll("'", "'\\''")}'`;
  const folders = includesOf(content).flatMap(({ name, isFolder }) => (isFolder ? name : []));
  const [file, draft] = [quote(path), quote(`${path}.rollwright`)];
  const made = ['.', ...folders].map((folder) => quote(posix.resolve(posix.dirname(path), folder))).join(' ');
  const script = `mkdir -p ${made} && base64 -d >${draft} && sync ${draft} && mv ${draft} ${file} || { rm -f ${draft}; exit 1; }`;
  await control.unlogged(`copy (select '${content.toString('base64')}') to program ${literal(script)}`);
}

/** A line that the server cannot read makes it keep its old rules, and fail at its next start. */
async function brokenRule({ control, major }: Server): Promise<string | undefined> {
  const hba = "select format('rule in line %s of pg_hba.conf', line_number) from pg_hba_file_rules where type is null";
  const ident =
    "select format('map in line %s of pg_ident.conf', line_number) from pg_ident_file_mappings where error is not null";
  return (await control.column(major >= 15 ? `${hba} union all ${ident}` : hba))[0];
}

/** Why the files do not tell whom the server admits. */
export async function authFileProblem(server: Server): Promise<string | undefined> {
  const [broken, { unloaded }] = await Promise.all([brokenRule(server), readAuthFiles(server)]);
  if (broken) return `${server.where} cannot read the ${broken}; correct it, and run: SELECT pg_reload_conf()`;
  return (
    unloaded && `${unloaded} has changed since ${server.where} read it; check it, and run: SELECT pg_reload_conf()`
  );
}

/** Has `to` admit whom `from` admits, or rejects with a `MismatchError` and leaves its files as they were. */
export async function syncAuthFiles(from: Server, to: Server): Promise<void> {
  const [wanted, present] = await Promise.all([readAuthFiles(from), readAuthFiles(to)]);
  const scopeOf = ({ setting, relative }: AuthFile) => [setting, relative];
  const emptied = without(present.files, wanted.files, scopeOf).map((file) => ({ ...file, content: Buffer.of() }));
  const changes = [...wanted.files, ...emptied].flatMap(({ setting, relative, content }) => {
    const path = pathIn(present, setting, relative);
    const before = present.files.find((file) => file.path === path)?.content;
    const isSame = before && ruleLines(before).join('\n') === ruleLines(content).join('\n');
    return isSame ? [] : { path, content, before, source: pathIn(wanted, setting, relative) };
  });
  if (changes.length === 0) return present.unloaded ? reloadConfiguration(to) : undefined;

  const lasts = ({ pod }: Server, path: string) => pod.spec !== undefined && isOnVolume(pod.spec, path);
  const ephemeral = changes.find(({ path, source }) => lasts(from, source) && !lasts(to, path));
  const cure = 'give both sides the same rules';
  if (ephemeral)
    throw new MismatchError(
      `${ephemeral.path} of ${to.where} differs from that of ${from.where}, and is on no volume; ${cure}`,
    );
  const written: typeof changes = [];
  try {
    // An included file comes before the one that names it.
    for (const change of changes.toReversed()) {
      await write(to, change.path, change.content).catch((error: unknown) => {
        if (!(error instanceof QueryError) || error.isRetriable) throw error;
        throw new MismatchError(
          `${change.path} of ${to.where} differs from that of ${from.where}, and cannot be written; ${cure}`,
        );
      });
      written.unshift(change);
    }
    const broken = await brokenRule(to);
    if (broken) throw new MismatchError(`${to.where} cannot read the ${broken} of ${from.where}; change it there`);
  } catch (error) {
    for (const { path, before = Buffer.of() } of written) await write(to, path, before);
    throw error;
  }
  await reloadConfiguration(to);
}
