import type { Clock } from '../../base/clock.js';
import { EngineError } from './driver.js';

/** It cannot be aborted. A driver's waits are short, and some come while both sides are fenced. */
export function delay(clock: Clock, milliseconds: number): Promise<void> {
  return new Promise((resolve) => clock.after(milliseconds, resolve));
}

/** Rejects if the work is late, which goes on all the same. */
export function withTimeout<T>(clock: Clock, milliseconds: number, work: Promise<T>, what: string): Promise<T> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(milliseconds, () =>
      reject(new EngineError(`${what} did not answer in ${milliseconds} ms`)),
    );
    work.then(resolve, reject).finally(cancel);
  });
}
