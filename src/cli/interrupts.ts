import type { Report } from '../api/reports.js';

const EXIT_CODES = { SIGINT: 130, SIGTERM: 143 };
type SignalName = keyof typeof EXIT_CODES;

/** npm and timeout(1) pass on a signal that the whole process group got, so one Ctrl-C can arrive twice. */
const ECHO_MS = 50;

interface Reactions {
  notify(message: string): void;
  /** End now, without the command's own result. */
  abandon(report: Report | undefined): void;
}

/** The first SIGINT or SIGTERM asks the command to end, and the second ends it. */
export class Interrupts {
  first: { name: SignalName; exitCode: number; at: number } | undefined;
  readonly #controller = new AbortController();
  readonly signal = this.#controller.signal;
  #windUp: { notice: string; abandoned(): Report } | undefined;

  constructor(private readonly reactions: Reactions) {
    process.on('SIGINT', this.#receive).on('SIGTERM', this.#receive);
  }

  outlast(notice: string, abandoned: () => Report): void {
    this.#windUp = { notice, abandoned };
  }

  /** Gives the signals back to the system, so that they can end a write to a pipe that nobody reads. */
  release(): void {
    const release = () => process.off('SIGINT', this.#receive).off('SIGTERM', this.#receive);
    setTimeout(release, ECHO_MS);
  }

  readonly #receive = (name: SignalName): void => {
    const at = performance.now();
    if (!this.first) {
      this.first = { name, exitCode: EXIT_CODES[name], at };
      if (this.#windUp) this.reactions.notify(this.#windUp.notice);
      this.#controller.abort(new Error(`interrupted by ${name}`));
    } else if (name !== this.first.name || at - this.first.at > ECHO_MS) {
      this.reactions.abandon(this.#windUp?.abandoned());
    }
  };
}
