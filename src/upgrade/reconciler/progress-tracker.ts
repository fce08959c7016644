import type { Clock } from '../../base/clock.js';
import { PermanentError, type SideView } from '../drivers/driver.js';
import { isPreparing, switchoverIn } from '../resource/record.js';
import type { Observed } from '../step/types.js';

const STREAMS = ['none', 'connecting', 'copying', 'behind', 'close'];
/** After this long without a repeat an error is forgotten, and what met it may be tried again. */
const ERROR_LASTS = 10_000;
/** A stream that breaks sooner than this after it has caught up has got nowhere. */
const RECOVERED_AFTER = 10_000;

/**
 * Ways to tell how far a side has come, each a number that grows. The bytes that it has received are not among them,
 * because live writes and a copy that starts over raise those for ever.
 */
function measuresOf({ stream, progress, copyPosition, backlog }: SideView): [name: string, value: number][] {
  const measures: [string, number][] = [['stream', STREAMS.indexOf(stream)]];
  if (copyPosition !== undefined) measures.push(['position', copyPosition]);
  else if (stream === 'copying' && progress) measures.push(['left', progress.bytesCopied - progress.bytesTotal]);
  if (stream === 'behind' && progress?.lagBytes !== undefined) measures.push(['lag', -progress.lagBytes]);
  // Its words say where a pass has got to, so a pass that starts over repeats them.
  if (backlog) measures.push([`backlog ${backlog}`, 0]);
  return measures;
}

/**
 * For how long this process has seen an upgrade get no further than it had got before. One that takes over starts
 * afresh, so a pause costs no rollback.
 */
export class ProgressTracker {
  readonly #best = new Map<string, number>();
  #place = '';
  #desired = '';
  #runId: string | undefined;
  #stalledFor = 0;
  #wellSince: number | undefined;
  /** The last look, unless the time since does not count. */
  #countsFrom: number | undefined;
  #error: { message: string; isPermanent: boolean; at: number } | undefined;

  constructor(private readonly clock: Pick<Clock, 'monotonic'>) {}

  noteError(error: Error | undefined): void {
    this.#error = error && {
      message: error.message,
      isPermanent: error instanceof PermanentError,
      at: this.clock.monotonic(),
    };
  }

  measure({
    record,
    desired,
    blue,
    green,
  }: Pick<Observed, 'record' | 'desired' | 'blue' | 'green'>): Pick<Observed, 'stalledFor' | 'lastError'> {
    const now = this.clock.monotonic();
    const asked = [desired.state, desired.force].join();
    // What was refused may be allowed now.
    if (asked !== this.#desired && this.#error?.isPermanent) this.#error = undefined;
    this.#desired = asked;
    const error = this.#error && now - this.#error.at < ERROR_LASTS ? this.#error : undefined;

    const view = (record.stage === 'Switched' ? blue : green).view;
    const isBeforeSwitch = isPreparing(record);
    // Green's pods have a deadline of their own, and green is not to blame for blue.
    const isTurnedAway = error !== undefined && !record.done?.includes('provision');
    const isStarting = green.health === 'starting' && view?.stream !== 'copying';
    const isExcused = isBeforeSwitch && !isTurnedAway && (isStarting || !blue.view);
    const isWell =
      (record.stage === 'Switched' || (isBeforeSwitch && !view?.backlog)) &&
      !error &&
      view?.stream === 'close' &&
      view.replicas === 'inSync';

    // A side that has restarted begins anew, and the limit on restarts sees to it that this ends.
    this.#runId = view?.runId ?? this.#runId;
    const isHeldUp = view?.awaits !== undefined && !view.progress;
    // A stream that keeps breaking goes back and forth between these two.
    const stage = record.stage === 'Prepared' ? 'Replicating' : record.stage;
    const place = [stage, record.done, switchoverIn(record)?.stage, asked, isHeldUp, this.#runId].join();
    const hasRecovered = now - (this.#wellSince ?? now) >= RECOVERED_AFTER;
    this.#wellSince = isWell ? (this.#wellSince ?? now) : undefined;

    this.#stalledFor += now - (this.#countsFrom ?? now);
    this.#countsFrom = isExcused || isWell ? undefined : now;
    if (place !== this.#place || hasRecovered) {
      this.#best.clear();
      this.#stalledFor = 0;
    }
    this.#place = place;
    for (const [name, value] of view ? measuresOf(view) : []) {
      if (value <= (this.#best.get(name) ?? Number.NEGATIVE_INFINITY)) continue;
      this.#best.set(name, value);
      this.#stalledFor = 0;
    }

    if (error?.isPermanent) return { stalledFor: Number.POSITIVE_INFINITY, lastError: error.message };
    return { stalledFor: isExcused || isWell ? 0 : this.#stalledFor, lastError: error?.message };
  }
}
