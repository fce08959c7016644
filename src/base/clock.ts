import { setTimeout as sleep } from 'node:timers/promises';

/** This machine's time. It is passed in, so that tests and the model check can drive it. */
export interface Clock {
  /** Milliseconds from some moment. It never goes back, but stands still while the machine sleeps. */
  monotonic(): number;
  /** Milliseconds since 1970, which someone can set. */
  wall(): number;
  /** Calls back after some time, which may be infinite. Gives what cancels that. */
  after(milliseconds: number, callback: () => void): () => void;
  /** Rejects with the signal's own reason. */
  sleep(milliseconds: number, signal: AbortSignal): Promise<void>;
}

/** Node fires a timer that is longer than this at once. */
export const LONGEST_TIMER = 2 ** 31 - 1;

export const SYSTEM_CLOCK: Clock = {
  monotonic: () => performance.now(),
  wall: () => Date.now(),
  after(milliseconds, callback) {
    const timer = milliseconds <= LONGEST_TIMER ? setTimeout(callback, Math.max(milliseconds, 0)) : undefined;
    return () => clearTimeout(timer);
  },
  sleep: (milliseconds, signal) => sleep(milliseconds, undefined, { signal }).catch(() => signal.throwIfAborted()),
};
