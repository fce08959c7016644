import type { Client } from '../kube/client.js';
import { withChildSignal } from '../kube/retry.js';
import type { Run } from './run.js';

const LONGEST_TIMER = 2 ** 31 - 1;

/** Runs some work with a client that stops when the run's time is up. False where it had to. */
export function withinTime({ client, endsAt }: Run, work: (client: Client) => Promise<void>): Promise<boolean> {
  return withChildSignal(client.signal, async (limited) => {
    const left = Math.max(endsAt - performance.now(), 0);
    const timer = left <= LONGEST_TIMER ? setTimeout(() => limited.abort(), left) : undefined;
    try {
      await work(client.with({ signal: limited.signal }));
      return true;
    } catch (error) {
      client.signal.throwIfAborted();
      if (limited.signal.aborted) return false;
      throw error;
    } finally {
      clearTimeout(timer);
    }
  });
}
