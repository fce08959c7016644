import picocolors from 'picocolors';
import { defuseCommands } from './escape.js';
import { type Line, textOf } from './line.js';

export type Stream = NodeJS.WritableStream & { isTTY?: boolean; columns?: number; rows?: number };

type Wrap = (text: string, width: number) => string;

const HANGING_INDENT = 2;

/** Stdout or stderr. Once its reader has gone, what is written to it is dropped. */
export class Screen {
  readonly #closed = new AbortController();
  readonly closed = this.#closed.signal;
  /** Whether it can be drawn on. */
  readonly isLive: boolean;
  readonly #colors: ReturnType<typeof picocolors.createColors>;

  constructor(
    readonly stream: Stream,
    env: NodeJS.ProcessEnv,
    private readonly wrap?: Wrap,
  ) {
    this.isLive = Boolean(stream.isTTY) && env.TERM !== 'dumb';
    const isWanted = env.FORCE_COLOR ? !['0', 'false'].includes(env.FORCE_COLOR) : this.isLive;
    this.#colors = picocolors.createColors(isWanted && !env.NO_COLOR);
    stream.on('error', (error) => this.#closed.abort(error));
  }

  /** Undefined for a pipe, and for a terminal that does not know its size. */
  get columns(): number | undefined {
    return (this.stream.isTTY && this.stream.columns) || undefined;
  }

  /** Why some of what was written is lost, as on a full disk. A reader that chose to go, as `head` does, is no failure. */
  get failure(): string | undefined {
    const error: NodeJS.ErrnoException | undefined = this.closed.reason;
    return error && error.code !== 'EPIPE' ? error.message : undefined;
  }

  /** One line, escaped and coloured, but not wrapped. */
  paint({ indent, spans }: Line): string {
    const plain = spans.map(textOf).join('');
    const defused = defuseCommands(plain);
    // Colours would hide from this check a command that a runner sees once it has stripped them.
    const painted =
      defused === plain
        ? spans.map((span) => (typeof span === 'string' ? textOf(span) : this.#colors[span.style](textOf(span))))
        : [defused];
    return (' '.repeat(indent) + painted.join('')).trimEnd();
  }

  print(lines: readonly Line[]): void {
    this.write(lines.map((line) => `${this.#fit(line)}\n`).join(''));
  }

  write(text: string): void {
    if (text && !this.closed.aborted) this.stream.write(text, (error) => error && this.#closed.abort(error));
  }

  flushed(): Promise<void> {
    return new Promise((resolve) => (this.closed.aborted ? resolve() : this.stream.write('', () => resolve())));
  }

  #fit(line: Line): string {
    const { columns, wrap } = this;
    const whole = this.paint(line);
    // Wrapping could move a `::` to the start of a line.
    if (!line.wraps || !columns || !wrap || /(^|\s|\dm)::/.test(whole)) return whole;
    if (line.indent + line.spans.map(textOf).join('').length <= columns) return whole;
    const margin = ' '.repeat(line.indent);
    const rows = wrap(whole.slice(line.indent), Math.max(columns - line.indent - HANGING_INDENT, 10));
    return margin + rows.replaceAll('\n', `\n${margin}${' '.repeat(HANGING_INDENT)}`);
  }
}

export async function openScreen(stream: Stream, env = process.env): Promise<Screen> {
  return new Screen(stream, env, stream.isTTY ? (await import('wrap-ansi')).default : undefined);
}
