import { setTimeout as sleep } from 'node:timers/promises';

/** This machine's time. It is passed in, so that tests and the model check can drive it. */
export interface Clock {
  /** Milliseconds from some moment. It never goes back, but stands still while the machine sleeps. */
  monotonic(): number;
  /** Milliseconds since 1970, which someone can set. */
  wall(): number;
  /** Rejects with the signal's own reason. */
  sleep(milliseconds: number, signal: AbortSignal): Promise<void>;
}

export const SYSTEM_CLOCK: Clock = {
  monotonic: () => performance.now(),
  wall: () => Date.now(),
  sleep: (milliseconds, signal) => sleep(milliseconds, undefined, { signal }).catch(() => signal.throwIfAborted()),
};
