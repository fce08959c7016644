import { withChildSignal } from '../base/abort.js';
import type { Client } from '../kube/client.js';
import { PROGRESS_DEADLINE } from '../verdict/limits.js';
import type { Run } from './run.js';

/** How long a read may ride out an outage, once the time is up. */
const LAST_RETRY_TIMEOUT = 2000;

/** A client for reads that must be tried even when the run's time is up, but must not outlast it by much. */
export function deadlineClient({ client, deadline }: Run): Client {
  return client.with({ giveUpAt: Math.max(deadline, client.clock.monotonic() + LAST_RETRY_TIMEOUT) });
}

/** Runs some work with a client that stops when the run's time is up. False where it had to. */
export function withinDeadline({ client, deadline }: Run, work: (client: Client) => Promise<void>): Promise<boolean> {
  return withChildSignal(client.signal, async (limited) => {
    const cancel = client.clock.after(deadline - client.clock.monotonic(), () => limited.abort());
    try {
      await work(client.with({ signal: limited.signal }));
      return true;
    } catch (error) {
      client.signal.throwIfAborted();
      if (limited.signal.aborted) return false;
      throw error;
    } finally {
      cancel();
    }
  });
}

/** For a wait that no verdict ends: from now, it may last up to the timeout or the progress deadline. */
export function withProgressDeadline(run: Run): Run {
  const { progressDeadline = PROGRESS_DEADLINE } = run.limits;
  return { ...run, deadline: Math.min(run.deadline, run.client.clock.monotonic() + progressDeadline) };
}
