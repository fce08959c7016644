import type { Client } from '../kube/client.js';
import { LONGEST_TIMER, withChildSignal } from '../kube/http/retry.js';
import type { Run } from './run.js';

/** How long a read may ride out an outage, once the time is up. */
const LAST_RETRY_TIMEOUT = 2000;

/** A client for reads that must be tried even when the run's time is up, but must not outlast it by much. */
export function deadlineClient({ client, deadline }: Run): Client {
  return client.with({ giveUpAt: Math.max(deadline, performance.now() + LAST_RETRY_TIMEOUT) });
}

/** Runs some work with a client that stops when the run's time is up. False where it had to. */
export function withinDeadline({ client, deadline }: Run, work: (client: Client) => Promise<void>): Promise<boolean> {
  return withChildSignal(client.signal, async (limited) => {
    const left = Math.max(deadline - performance.now(), 0);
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
