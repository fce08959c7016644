import { parseArgs } from 'node:util';
import { didYouMean } from '../base/suggestion.js';
import type { ConnectionOptions } from '../kube/connection/options.js';
import { InvalidError } from '../kube/errors.js';
import type { Command, CommandGroup, Program } from './command.js';
import { type Flags, type NamedFlag, named, readBoolean, readFlag, type Values } from './flags/flag.js';
import { CONNECTION, GENERAL, IGNORED } from './flags/groups.js';

interface GivenFlag {
  name: string;
  /** `-n` or `--namespace`, never with the value, which may be a password. */
  spelling: string;
  value: string | undefined;
  /** The word right after a flag that has no value, unless that is a flag too. */
  next?: string | undefined;
}

/** A command line, split but not yet checked. */
export interface Words {
  command: Command | undefined;
  operands: string[];
  flags: GivenFlag[];
}

export type Request =
  | { type: 'help'; command: Command | undefined; group: CommandGroup | undefined }
  | { type: 'version' }
  | {
      type: 'run';
      command: Command;
      operands: string[];
      flags: Values<Flags>;
      connection: ConnectionOptions;
      warnings: string[];
    };

export function flagsOf(command: Command | undefined): NamedFlag[] {
  return named({ ...command?.flags, ...GENERAL, ...CONNECTION, ...IGNORED });
}

/** parseArgs would read `-w=false` as a run of one-letter flags. */
function spellOut(arg: string, flags: readonly NamedFlag[]): string[] {
  const [, letters = '', value] = /^-([A-Za-z]+)=(.*)$/s.exec(arg) ?? [];
  const run = [...letters].map((letter) => flags.find(({ short }) => short === letter));
  const last = run.pop();
  if (!last || !run.every((flag) => flag && !flag.value)) return [arg];
  return [...run.map((flag) => `--${flag?.name}`), `--${last.name}=${value}`];
}

/** Flags may precede the command, so a flag must take a value in every command that has it, or in none. */
export function split({ commands }: Program, args: readonly string[]): Words {
  const known = [...commands.flatMap(({ flags }) => named(flags)), ...flagsOf(undefined)];
  const options = known.map(({ name, short, value }) => {
    return [name, { type: value ? 'string' : 'boolean', ...(short && { short }) }] as const;
  });
  const { tokens, positionals } = parseArgs({
    args: args.flatMap((arg) => spellOut(arg, known)),
    options: Object.fromEntries(options),
    strict: false,
    tokens: true,
  });
  const flags = tokens.flatMap((token, i): GivenFlag[] => {
    if (token.kind !== 'option') return [];
    const after = tokens[i + 1];
    const next = token.value === undefined && after?.kind === 'positional' ? after.value : undefined;
    return [{ name: token.name, spelling: token.rawName, value: token.value, next }];
  });
  const words = positionals.slice(positionals[0] === 'rollout' ? 1 : 0);
  if (words[0] === 'help' || words[0] === 'options') {
    words.shift();
    flags.push({ name: 'help', spelling: '--help', value: undefined });
  }
  const command = commands.find(
    ({ name, alias }) => (alias && alias === words[0]) || name.split(' ').every((word, i) => word === words[i]),
  );
  return { command, operands: words.slice(command?.name.split(' ').length), flags };
}

/** Answers even for a command line that is wrong elsewhere. */
export function isSet({ flags }: Words, name: keyof typeof GENERAL): boolean {
  const last = flags.findLast((flag) => flag.name === name);
  return last !== undefined && readBoolean(last.value ?? 'true') !== false;
}

export function valuesOf<F extends Flags>(flags: F, words: Words): Values<F> {
  const values: Record<string, unknown> = {};
  for (const flag of named(flags)) {
    for (const { name, value } of words.flags) {
      if (name === flag.name) values[flag.key] = readFlag(flag, value, values[flag.key]);
    }
  }
  return values as Values<F>;
}

function checkFlags(program: Program, { command, flags }: Words): void {
  const known = command ? flagsOf(command) : program.commands.flatMap(flagsOf);
  const unknown = flags.find((given) => !known.some(({ name }) => name === given.name));
  if (!unknown) return;
  const spellings = known.filter(({ about }) => about).map(({ name }) => `--${name}`);
  const advice =
    (unknown.name === 'output' && '; --json prints its report') ||
    (unknown.name.length > 1 && didYouMean(unknown.spelling, spellings)) ||
    `; see ${program.name} ${command ? `${command.name} ` : ''}--help`;
  throw new InvalidError(`${command?.name ?? program.name} has no flag ${unknown.spelling}${advice}`);
}

/** For `--watch false`. After a bare kind the word may be a name, as in `deployment --dry-run server`. */
function checkDetachedValues(command: Command, { operands: [first], flags }: Words): void {
  if (command.operands && !command.operands.includes('TARGET')) return;
  const known = flagsOf(command);
  for (const { name, next } of flags) {
    if (next === undefined || !(next === first || first?.includes('/'))) continue;
    if (known.find((flag) => flag.name === name)?.read(next, undefined) === undefined) continue;
    throw new InvalidError(`--${name} takes its value after "=", as in --${name}=${next}`);
  }
}

const ALSO_KNOWN_AS = new Map([
  ['rollback', 'undo'],
  ['apply', 'deploy'],
  ['wait', 'status'],
  ['unpause', 'resume'],
]);

function unknownCommand({ name, commands }: Program, word: string): InvalidError {
  const names = commands.map((command) => command.name);
  const verbs = names.flatMap((one) => (one.startsWith(`${word} `) ? [one.slice(word.length + 1)] : []));
  if (verbs.length > 0) return new InvalidError(`${word} takes one of ${verbs.join(', ')}; see ${name} ${word} --help`);
  const advice =
    didYouMean(
      ALSO_KNOWN_AS.get(word) ?? word,
      names.map((one) => one.replace(/ .*/, '')),
    ) || `; see ${name} --help`;
  return new InvalidError(`there is no command "${word}"${advice}`);
}

export function interpret(program: Program, words: Words): Request {
  const { command, operands } = words;
  // First, as the value of a mistyped --token would pass for the command, and be printed.
  checkFlags(program, words);
  const { help, version, json } = valuesOf(GENERAL, words);
  if (version || (!command && operands[0] === 'version')) return { type: 'version' };
  const group = command ? undefined : program.commands.find((one) => one.group?.name === operands[0])?.group;
  if (!command && operands[0] !== undefined && !(help && group)) throw unknownCommand(program, operands[0]);
  if (help || (!command && !json)) return { type: 'help', command, group };
  if (!command) throw new InvalidError(`name a command; see ${program.name} --help`);
  checkDetachedValues(command, words);
  if (!command.operands && operands.length > 0) {
    throw new InvalidError(`${command.name} takes only flags, not "${operands[0]}"; a file goes after -f`);
  }
  const { warningsAsErrors, matchServerVersion } = valuesOf(IGNORED, words);
  return {
    type: 'run',
    command,
    operands,
    flags: valuesOf(command.flags, words),
    connection: valuesOf(CONNECTION, words),
    // A script that passes one of these counts on a check, and must learn that there is none.
    warnings: [
      ...(warningsAsErrors
        ? ['--warnings-as-errors has no effect; to act on warnings, read "warnings" in --json']
        : []),
      ...(matchServerVersion ? ['--match-server-version has no effect'] : []),
    ],
  };
}
