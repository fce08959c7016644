import type { Report } from '../api/reports.js';
import type { ConnectionOptions } from '../kube/connection/options.js';
import type { ProgressEvent } from '../rollout/run.js';
import type { Flags, Values } from './flags/flag.js';
import type { Line } from './terminal/line.js';
import type { Screen } from './terminal/screen.js';

export interface Program {
  /** As the user types it. */
  name: string;
  version: string;
  commands: readonly Command[];
}

export interface Invocation<F extends Flags = Flags> {
  program: Program;
  operands: string[];
  flags: Values<F>;
  connection: ConnectionOptions;
  /** Whether stdout is kept for the report. */
  json: boolean;
  stdout: Screen;
  signal: AbortSignal;
  /** A quiet event is not shown, but a change is still remembered for the report of an interrupt. */
  onProgress(event: ProgressEvent, how?: { quietly: boolean }): void;
  /** Lets the command wind up after a first signal. A second one ends it at once, with this report. */
  outlastSignal(notice: string, abandoned: () => Report): void;
}

export interface Result {
  report: Report;
  /** What stdout gets without `--json`: lines for people, or text that is already safe to print. */
  show?(): Line[] | string;
  /** For stderr, where stdout is taken by `-o`. */
  aside?(): Line[];
}

/** The first word that some subcommands share. */
export interface CommandGroup {
  name: string;
  /** Explains the terms that its subcommands use. */
  description: string;
}

export interface Command<F extends Flags = Flags> {
  /** One word, or several for a subcommand. */
  name: string;
  /** Another word for it. */
  alias?: string;
  group?: CommandGroup;
  /** How help shows the words after the name. Empty for a command that takes none. */
  operands: string;
  /** What the shell offers for those words. */
  completes?: { kinds: readonly string[] } | { words: readonly string[] };
  /** Empty for a command that is not listed. */
  summary: string;
  description: string;
  /** What each does, and its words after the program's name. */
  examples: readonly (readonly [string, string])[];
  flags: F;
  run(invocation: Invocation<F>): Promise<Result>;
}

export function listed({ commands }: Pick<Program, 'commands'>): Command[] {
  return commands.filter(({ summary }) => summary);
}

export function command<F extends Flags>(definition: Command<F>): Command<F> {
  return definition;
}
