import { enumerate } from '../../../../base/wording.js';
import type { DriverFindings } from '../../driver.js';
import type { Settings } from '../connection/config.js';
import { CommandError } from '../connection/connection.js';
import { memoryLimit } from '../connection/container.js';
import { isOverridden } from '../replication/overrides.js';
import { type Configuration, hadValue } from './baseline.js';
import { declaredSetting } from './declared.js';

// Replication carries no settings. Those that the side which serves was given at run time go to the other side, and
// those in which the two sides' files differ do not.

/** `same`: nobody chose the difference, or it has been dealt with. */
type Choice = 'copy' | 'keep' | 'same';

async function choose(name: string, from: Configuration, to: Configuration, isRollback: boolean): Promise<Choice> {
  const [theirs, own] = [from.settings[name], to.settings[name]];
  const isTracked = from.before && to.before;
  if (own === undefined || own === theirs || (isTracked && hadValue(from, name, theirs))) return 'same';
  if (isTracked && !hadValue(to, name, own)) return 'keep';
  const [room, limit] = [memoryLimit(to.server.container), memoryLimit(from.server.container)];
  if (name === 'maxmemory' && room < limit && (Number(theirs) || limit) > room) return 'keep';
  if (isTracked && isRollback) return 'copy';

  const [setting = ''] = name.split(' ');
  const [theirFiles, ownFiles] = await Promise.all(
    [from, to].map(({ server }) => declaredSetting(server.config, setting)),
  );
  if (theirFiles !== ownFiles) return 'keep';
  if (ownFiles || (isTracked && hadValue(from, name, own))) return 'copy';
  if (!(name in to.defaults)) return isRollback ? 'same' : 'copy';
  // Its image, or a script, has a configuration that cannot be read from here.
  if (own !== to.defaults[name]) return 'keep';
  return theirs === from.defaults[name] ? 'same' : 'copy';
}

/** The settings that `to` should take over, and the names of those in which it should go on differing. */
export async function planSettings(
  from: Configuration,
  to: Configuration,
  isRollback: boolean,
): Promise<{ copied: Settings; kept: string[] }> {
  const copied: Record<string, string> = {};
  const kept: string[] = [];
  for (const [name, value] of Object.entries(from.settings)) {
    const choice = await choose(name, from, to, isRollback);
    if (choice === 'copy') copied[name] = value;
    if (choice === 'keep') kept.push(name);
  }
  return { copied, kept };
}

/** Updates `to.settings` too. What the upgrade itself overrides on a primary is left for `cleanUp`. */
export async function copySettings(
  from: Configuration,
  to: Configuration,
  { isRollback, isPrimary }: { isRollback: boolean; isPrimary: boolean },
): Promise<Pick<DriverFindings, 'errors' | 'warnings'>> {
  const { connection } = to.server;
  const source = from.server.connection.where;
  const isCopyable = (name: string) => !isPrimary || !isOverridden(name);
  // The value of a setting that we do not know could be anything.
  const isSafeToShow = (name: string) => name in to.defaults;
  const { copied, kept } = await planSettings(from, to, isRollback);
  const warnings = kept
    .filter(isCopyable)
    .map((name) =>
      isSafeToShow(name)
        ? `${name} is "${from.settings[name]}" on ${source} and "${to.settings[name]}" on ${connection.where}, which keeps its own value`
        : `${name} differs on ${source} and ${connection.where}, which keeps its own value`,
    );
  const errors: string[] = [];
  const done: string[] = [];
  for (const [name, value] of Object.entries(copied).filter(([name]) => isCopyable(name))) {
    const [setting = '', ...kind] = name.split(' ');
    const [reply] = await connection.pipeline([['CONFIG', 'SET', setting, [...kind, value].join(' ')]]);
    if (!(reply instanceof CommandError)) {
      to.settings[name] = value;
      done.push(isSafeToShow(name) ? `${name} "${value}"` : name);
    } else if (!/immutable|protected/.test(reply.reply)) {
      (isSafeToShow(name) ? errors : warnings).push(
        `${name} cannot be copied from ${source}, so give it a value there that both sides take: ${reply.message}`,
      );
    }
  }
  if (done.length > 0) {
    warnings.push(
      `${connection.where} was given ${enumerate(done, 20)}, as on ${source}; add that to the configuration, or a restart forgets it`,
    );
  }
  return { errors, warnings };
}
