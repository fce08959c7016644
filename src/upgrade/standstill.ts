import type { Observed } from './step/types.js';

const STREAMS = ['none', 'connecting', 'copying', 'behind', 'close'];
/** After this long without a repeat an error is forgotten, and what met it may be tried again. */
const ERROR_LASTS = 10_000;

/** For how long this host has seen an upgrade get no further. A host that takes over starts afresh, so a pause costs no rollback. */
export class Standstill {
  #since = performance.now();
  #place = '';
  #best = 0;
  #error: { message: string; at: number } | undefined;

  noteError(message: string | undefined): void {
    this.#error = message === undefined ? undefined : { message, at: performance.now() };
  }

  measure({
    record,
    wish,
    blue,
    green,
  }: Pick<Observed, 'record' | 'wish' | 'blue' | 'green'>): Pick<Observed, 'stalledFor' | 'lastError'> {
    const now = performance.now();
    const lastError = this.#error && now - this.#error.at < ERROR_LASTS ? this.#error.message : undefined;
    const view = (record.stage === 'Switched' ? blue : green).view;
    const isHeldUp = view?.awaits !== undefined && !view.progress;
    const place = [record.stage, record.done, record.handover?.stage, wish.state, isHeldUp].join();
    const reach = view ? STREAMS.indexOf(view.stream) * 2 ** 48 + (view.progress?.bytesCopied ?? 0) : 0;
    const isPreparing = ['Provisioning', 'Replicating', 'Prepared'].includes(record.stage);
    // Green's pods have a deadline of their own, and green is not to blame for blue.
    const isTurnedAway = lastError !== undefined && !record.done?.includes('provision');
    const isExcused = isPreparing && !isTurnedAway && (green.health === 'starting' || !blue.view);
    const isWell =
      (isPreparing || record.stage === 'Switched') &&
      !lastError &&
      view?.stream === 'close' &&
      view.members === 'together';
    if (place !== this.#place || isExcused || isWell) this.#best = -1;
    if (reach > this.#best) [this.#since, this.#place, this.#best] = [now, place, isWell ? -1 : reach];
    return { stalledFor: now - this.#since, lastError };
  }
}
