import type { Report } from '../api/reports.js';
import type { Clock } from '../base/clock.js';

const EXIT_CODES = { SIGHUP: 129, SIGINT: 130, SIGTERM: 143 };
type SignalName = keyof typeof EXIT_CODES;
const SIGNALS = Object.keys(EXIT_CODES) as SignalName[];

/** npm and timeout(1) pass on a signal that the whole process group got, so one Ctrl-C can arrive twice. */
const ECHO_MS = 50;

interface Reactions {
  notify(message: string): void;
  /** End now, without the command's own result. */
  abandon(report: Report | undefined): void;
}

/** The first signal asks the command to end, and a second SIGINT or SIGTERM ends it. */
export class Interrupts {
  first: { name: SignalName; exitCode: number; at: number } | undefined;
  readonly #controller = new AbortController();
  readonly signal = this.#controller.signal;
  #windUp: { notice: string; abandoned(): Report } | undefined;

  constructor(
    private readonly reactions: Reactions,
    private readonly clock: Clock,
  ) {
    for (const name of SIGNALS) process.on(name, this.#receive);
  }

  outlast(notice: string, abandoned: () => Report): void {
    this.#windUp = { notice, abandoned };
  }

  /** Gives the signals back to the system, so that they can end a write to a pipe that nobody reads. */
  release(): void {
    setTimeout(() => {
      for (const name of SIGNALS) process.off(name, this.#receive);
    }, ECHO_MS);
  }

  readonly #receive = (name: SignalName): void => {
    const at = this.clock.monotonic();
    if (!this.first) {
      this.first = { name, exitCode: EXIT_CODES[name], at };
      if (this.#windUp) this.reactions.notify(this.#windUp.notice);
      this.#controller.abort(new Error(`interrupted by ${name}`));
    } else if (name !== 'SIGHUP' && (name !== this.first.name || at - this.first.at > ECHO_MS)) {
      // A terminal that closes sends SIGHUP more than once, and nobody is there to insist.
      this.reactions.abandon(this.#windUp?.abandoned());
    }
  };
}
