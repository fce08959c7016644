import { createHash } from 'node:crypto';
import type { Server } from '../connection/server.js';
import { identifier, literal } from '../connection/session.js';
import { asMismatch, MismatchError } from './changes.js';
import { reloadConfiguration } from './reload.js';
import { itemsOf, valueClause } from './setting-values.js';

// The settings in a data directory: those of ALTER SYSTEM, and those in its postgresql.conf. The others come with the
// pod's spec. Values can be secret, so no message of ours quotes one.

/** The last entry for a setting in the server's files. */
interface FileSetting {
  value: string;
  place: 'auto' | 'data' | 'elsewhere';
}

interface Settings {
  entries: Map<string, FileSetting>;
  /** Those in the data directory's postgresql.conf, whether or not ALTER SYSTEM overrides them. */
  inDataConf: Set<string>;
  running: Map<string, { value: string; builtIn: string; isArgument: boolean; needsRestart: boolean }>;
}

/** A digest of each setting, by its name. */
type Digests = Record<string, string>;

export interface SettingsSync {
  digests: Digests;
  warnings: string[];
  /** The settings in which `to` differs from `from` until it restarts. */
  pending: string[];
}

/** Each server has its own. */
const NOT_COPIED = /^(data_directory|(config|hba|ident|external_pid)_file|primary_(conninfo|slot_name))$/;

/** Before a setting's name: what ALTER SYSTEM had for it before we raised it. */
export const ORIGINAL = 'rollwright.original_';

export async function readSettings({ control }: Server): Promise<Settings> {
  const { entries, running } = await control.row<{
    entries: (FileSetting & { name: string })[];
    running: object;
  }>(`select
    (select coalesce(json_agg(json_build_object('name', lower(name), 'value', setting, 'place', case
        when sourcefile = current_setting('data_directory') || '/postgresql.auto.conf' then 'auto'
        when starts_with(sourcefile, current_setting('data_directory') || '/') then 'data' else 'elsewhere' end) order by seqno), '[]')
      from pg_file_settings where name is not null) as entries,
    (select json_object_agg(lower(name), json_build_object('value', setting, 'builtIn', coalesce(boot_val, ''),
      'isArgument', source = 'command line', 'needsRestart', pending_restart)) from pg_settings) as running`);
  return {
    entries: new Map(entries.map((entry) => [entry.name, entry])),
    inDataConf: new Set(entries.flatMap(({ name, place }) => (place === 'data' ? name : []))),
    running: new Map(Object.entries(running)),
  };
}

function ownEntries({ entries }: Settings): Map<string, FileSetting> {
  const isOurs = (name: string) => name.startsWith(ORIGINAL) || entries.has(ORIGINAL + name);
  return new Map(
    [...entries].filter(([name, { place }]) => place !== 'elsewhere' && !NOT_COPIED.test(name) && !isOurs(name)),
  );
}

/** Anyone can read the record, so a digest is too short to give a value away. */
function digestsOf(entries: Map<string, FileSetting>): Digests {
  const digest = (value: string) => createHash('sha256').update(value).digest('hex').slice(0, 8);
  return Object.fromEntries([...entries].map(([name, { value }]) => [name, digest(value)]));
}

/** A server whose settings name a library or certificate that it lacks does not start, or lets no one in. */
async function checkFiles(to: Server, { running }: Settings, changes: Map<string, string | undefined>): Promise<void> {
  const effective = (name: string) =>
    (running.get(name)?.isArgument ? undefined : changes.get(name)) ?? running.get(name)?.value ?? '';
  const touchesTls =
    [...changes.keys()].some((name) => name.startsWith('ssl')) && /^(on|t|y|1)/i.test(effective('ssl'));
  const certificates = (touchesTls ? ['cert', 'key', 'ca', 'crl', 'dh_params'] : []).map((kind) => `ssl_${kind}_file`);
  const libraries = ['shared_preload_libraries', 'session_preload_libraries'].filter(
    (name) => changes.get(name) && effective('dynamic_library_path') === '$libdir',
  );
  const libraryPath = (library: string) => {
    const file = `${library.replace(/^\$libdir\/|\.so$/g, '')}.so`;
    const folder = file.startsWith('/') ? "''" : "(select setting || '/' from pg_config where name = 'PKGLIBDIR')";
    return `${folder} || ${literal(file)}`;
  };
  for (const name of [...certificates, ...libraries]) {
    for (const item of itemsOf(name, effective(name)).filter(Boolean)) {
      const isLibrary = libraries.includes(name);
      const path = isLibrary ? libraryPath(item) : literal(item);
      if ((await to.control.rows(`select from pg_stat_file(${path}, true) where size is not null`)).length > 0)
        continue;
      const cure = isLibrary
        ? 'use an image that has it, or take it out of the setting'
        : 'mount it from a Secret on both sides';
      throw new MismatchError(`${to.where} lacks ${item}, which the setting ${name} names; ${cure}`);
    }
  }
}

export async function alterSystem(
  { control }: Server,
  name: string,
  value: string | undefined,
  isKnown: boolean,
): Promise<void> {
  // Before 17, ALTER SYSTEM takes an extension's or application's setting only if the session has heard of it.
  if (!isKnown) await control.rows(`select set_config(${literal(name)}, '', false)`);
  // An empty list would be stored as one empty name, with which the server does not start.
  const isReset = value === undefined || itemsOf(name, value).length === 0;
  await control.unlogged(
    `alter system ${isReset ? `reset ${identifier(name)}` : `set ${identifier(name)} to ${valueClause(name, value)}`}`,
  );
}

/** Gives `to` the values that `from` has for some settings. */
async function copySettings(to: Server, source: Settings, target: Settings, names: Iterable<string>) {
  const own = ownEntries(source);
  const changes = new Map<string, string | undefined>();
  const unknown: string[] = [];
  for (const name of new Set(names)) {
    if (source.entries.has(ORIGINAL + name) || target.entries.has(ORIGINAL + name)) continue;
    const [wanted, present] = [own.get(name)?.value, target.entries.get(name)];
    // ALTER SYSTEM cannot take an entry out of postgresql.conf.
    const value = wanted ?? (target.inDataConf.has(name) ? target.running.get(name)?.builtIn : undefined);
    const items = (text: string | undefined) => text !== undefined && JSON.stringify(itemsOf(name, text));
    if (value === undefined ? present?.place !== 'auto' : items(value) === items(present?.value)) continue;
    if (target.running.has(name) || name.includes('.')) changes.set(name, value);
    else unknown.push(name);
  }
  await checkFiles(to, target, changes);
  for (const [name, value] of changes) {
    await alterSystem(to, name, value, target.running.has(name)).catch((error: unknown) =>
      asMismatch(error, `the setting ${name}`),
    );
  }
  if (changes.size > 0) await reloadConfiguration(to);
  const after = changes.size > 0 ? await readSettings(to) : target;
  const pending = [...after.running].flatMap(([name, { value, isArgument, needsRestart }]) =>
    needsRestart && !isArgument && value !== source.running.get(name)?.value ? name : [],
  );
  const warnings =
    unknown.length > 0
      ? [`PostgreSQL ${to.major} has no such settings, so ${to.where} goes without: ${unknown.join(', ')}`]
      : [];
  return { after, pending, warnings };
}

/** Green's own arguments and mounted files count for more than blue's postgresql.conf. */
export async function copySettingsToGreen(blue: Server, green: Server): Promise<SettingsSync> {
  const [source, target] = await Promise.all([readSettings(blue), readSettings(green)]);
  const names = [
    ...[...ownEntries(source)].filter(
      ([name, { place }]) => place === 'auto' || target.entries.get(name)?.place !== 'elsewhere',
    ),
    ...[...ownEntries(target)].filter(([, { place }]) => place === 'auto'),
  ].map(([name]) => name);
  const { after, ...rest } = await copySettings(green, source, target, names);
  return { ...rest, digests: digestsOf(ownEntries(after)) };
}

/** Only what has changed on green since the switch goes back. `copied` is from an earlier try. */
export async function copySettingsToBlue(
  green: Server,
  blue: Server,
  atSwitch: Digests,
  copied: Digests,
): Promise<SettingsSync> {
  const [source, target] = await Promise.all([readSettings(green), readSettings(blue)]);
  const now = digestsOf(ownEntries(source));
  const changed = Object.keys({ ...atSwitch, ...now }).filter((name) => now[name] !== atSwitch[name]);
  // The two sides must never write to one archive.
  const names = [...changed, ...Object.keys(copied)].filter((name) => !name.startsWith('archive_'));
  const { pending, warnings } = await copySettings(blue, source, target, names);
  return { pending, warnings, digests: Object.fromEntries(names.map((name) => [name, now[name] ?? ''])) };
}
