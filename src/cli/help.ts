import wrapAnsi from 'wrap-ansi';
import { type Command, type CommandGroup, listed, type Program } from './command.js';
import { type Flags, type NamedFlag, named } from './flags/flag.js';
import { CONNECTION, GENERAL } from './flags/groups.js';

const ABOUT = 'Ship to Kubernetes, get a true verdict with its cause, and get back safely.';

export const TARGET_FORMS =
  'A TARGET is KIND/NAME, KIND NAME..., a bare KIND, or release/NAME for the objects that were deployed together. ' +
  'You can also choose targets with -f, -k, -l and --field-selector.';

export const EXIT_CODES =
  'Exit codes: 0 complete, 1 failed, 2 invalid, 3 progressing or blocked, 4 superseded, 5 unknown, 6 rollback-incomplete.';

export function flagSyntax({ name, short, value, inline }: NamedFlag): string {
  return `${short ? `-${short}, ` : ''}--${name}${value ? ` ${value}` : ''}${inline ? `[=${inline}]` : ''}`;
}

export function usage(program: string, { name, operands }: Command): string {
  return [program, name, operands, '[flags]'].filter(Boolean).join(' ');
}

function wrap(text: string, width: number, indent = 0): string {
  return wrapAnsi(text, Math.max(width - indent, 10)).replace(/^/gm, ' '.repeat(indent));
}

/** Terms beside their meanings or, where that leaves too little room, above them. */
function glossary(title: string, entries: readonly (readonly [string, string])[], width: number): string {
  const indent = Math.max(...entries.map(([term]) => term.length)) + 4;
  const rows = entries.map(([term, meaning]) =>
    width - indent < 30
      ? `  ${term.trim()}\n${wrap(meaning, width, 6)}`
      : `  ${term}`.padEnd(indent) + wrap(meaning, width, indent).trimStart(),
  );
  return [`${title}:`, ...rows].join('\n');
}

function flagList(title: string, flags: Flags, width: number): string {
  const entry = (flag: NamedFlag) => [`${flag.short ? '' : '    '}${flagSyntax(flag)}`, flag.about] as const;
  return glossary(title, named(flags).map(entry), width);
}

function examples(program: string, list: Command['examples'], width: number): string {
  const entries = list.map(([what, words]) => `${wrap(what, width - 4).replace(/^/gm, '  # ')}\n  ${program} ${words}`);
  return `Examples:\n${entries.join('\n\n')}`;
}

function overview({ name, commands }: Program, width: number): string[] {
  const summaries = listed({ commands }).map((command) => [command.name, command.summary] as const);
  const samples = commands.filter((command) => ['status', 'undo', 'deploy'].includes(command.name));
  return [
    `Usage: ${name} COMMAND [flags]`,
    wrap(ABOUT, width),
    glossary('Commands', summaries, width),
    examples(
      name,
      samples.flatMap((command) => command.examples.slice(0, 1)),
      width,
    ),
    flagList('Flags of every command', { ...GENERAL, ...CONNECTION }, width),
    wrap(`${EXIT_CODES} For a command's own flags, run: ${name} COMMAND --help`, width),
  ];
}

function subcommands({ name, commands }: Program, group: CommandGroup, width: number): string[] {
  const members = listed({ commands }).filter((command) => command.group === group);
  const summaries = members.map((command) => [command.name.slice(group.name.length + 1), command.summary] as const);
  const samples = members.flatMap((command) => command.examples.slice(0, 1));
  return [
    wrap(`Usage: ${name} ${group.name} COMMAND [flags]`, width),
    wrap(group.description, width),
    glossary('Commands', summaries, width),
    examples(name, samples, width),
    wrap(`For a command's own flags, run: ${name} ${group.name} COMMAND --help`, width),
  ];
}

function details({ name }: Program, command: Command, width: number): string[] {
  const { namespace, context } = CONNECTION;
  return [
    wrap(`Usage: ${usage(name, command)}`, width),
    wrap(command.description, width),
    ...(command.operands.includes('TARGET') ? [wrap(TARGET_FORMS, width)] : []),
    examples(name, command.examples, width),
    flagList('Flags', { ...command.flags, namespace, context, json: GENERAL.json }, width),
    wrap(`For the other connection flags and the exit codes, run: ${name} --help`, width),
  ];
}

type Topic = Command | CommandGroup | undefined;

function paragraphs(program: Program, topic: Topic, width: number): string[] {
  if (!topic) return overview(program, width);
  return 'run' in topic ? details(program, topic, width) : subcommands(program, topic, width);
}

export function helpText(program: Program, topic: Topic, columns: number | undefined): string {
  return `${paragraphs(program, topic, Math.min(columns ?? 100, 120)).join('\n\n')}\n`;
}
