import { createLogUpdate } from 'log-update';
import wrapAnsi from 'wrap-ansi';
import { formatDuration } from '../../base/duration.js';
import type { ProgressEvent } from '../../rollout/run.js';
import type { Shown } from '../render/verdicts.js';
import { withNamespace } from '../render/verdicts.js';
import { type Line, line, styled, textOf } from '../terminal/line.js';
import type { Screen } from '../terminal/screen.js';
import { ProgressLog } from './log.js';
import type { Progress } from './progress.js';
import { progressTable } from './table.js';

const FRAME_MS = 200;

/** Progress as a table that is redrawn in place. Notes and warnings stay above it. */
export class LiveProgress implements Progress {
  readonly #log = new ProgressLog();
  readonly #verdicts = new Map<string, Shown>();
  readonly #draw: ReturnType<typeof createLogUpdate>;
  #lastChange = '';
  #tableHeight = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly screen: Screen) {
    // To hide the cursor, the library would take over the signals.
    this.#draw = createLogUpdate(screen.stream, { showCursor: true });
  }

  report(event: ProgressEvent): void {
    if (event.type === 'workload') {
      this.#verdicts.set(withNamespace(event.workload), event.workload);
    } else if (event.type === 'resource') {
      this.#verdicts.set(`${event.resource.apiVersion} ${withNamespace(event.resource)}`, event.resource);
    } else if (event.type === 'change') {
      this.#lastChange = this.#log
        .linesFor(event)
        .flatMap(({ spans }) => spans.map(textOf))
        .join('');
    } else {
      if (this.#timer) this.#draw.clear();
      this.screen.print(this.#log.linesFor(event));
      return;
    }
    this.#timer ??= setInterval(() => this.#frame(), FRAME_MS);
  }

  close(): void {
    if (this.#timer) this.#draw.clear();
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  #frame(): void {
    if (this.screen.closed.aborted) return;
    const width = this.screen.columns ?? 80;
    // One row goes to the footer, and one to the cursor.
    const height = Math.max((this.screen.stream.rows || 24) - 2, 1);
    const elapsed = formatDuration(Math.ceil(process.uptime()) * 1000);
    const table = this.#verdicts.size > 0 ? progressTable([...this.#verdicts.values()], width, height) : [];
    const footer = line(2, styled('dim', `${elapsed}  ${this.#lastChange}`));
    // The library redraws only the lines that differ, and leaves a stale one behind when their number changes.
    if (table.length !== this.#tableHeight) this.#draw.clear();
    this.#tableHeight = table.length;
    this.#draw([...table, footer].map((row) => this.#cut(row, width)).join('\n'));
  }

  #cut(row: Line, width: number): string {
    const rowsOf = (most: number) =>
      wrapAnsi(this.screen.paint(row), most, { hard: true, wordWrap: false, trim: false }).split('\n');
    const [whole = '', overflow] = rowsOf(width);
    return overflow === undefined ? whole : `${rowsOf(Math.max(width - 1, 1))[0]}…`;
  }
}
