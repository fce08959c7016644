import type { CommandArgs, Connection } from './connection.js';
import { textsOf } from './connection.js';

export type Settings = Readonly<Record<string, string>>;

/** A setting that the server lacks is left out. */
export async function readSettings(connection: Connection, ...names: string[]): Promise<Settings> {
  const words = textsOf(await connection.send('CONFIG', 'GET', ...names));
  return Object.fromEntries(words.flatMap((name, i) => (i % 2 === 0 ? [[name, words[i + 1] ?? '']] : [])));
}

export function configSet(settings: Settings): CommandArgs {
  return ['CONFIG', 'SET', ...Object.entries(settings).flat()];
}

/** Sets, all or none, those that the server has and that differ. */
export async function applySettings(connection: Connection, wanted: Settings): Promise<void> {
  if (Object.keys(wanted).length === 0) return;
  const current = await readSettings(connection, ...Object.keys(wanted));
  const changes = Object.entries(wanted).filter(([name, value]) => name in current && current[name] !== value);
  if (changes.length > 0) await connection.send(...configSet(Object.fromEntries(changes)));
}
