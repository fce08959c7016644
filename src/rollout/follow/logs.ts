import type { Pod } from 'kubernetes-types/core/v1.js';
import { withChildSignal } from '../../base/abort.js';
import type { Client } from '../../kube/client.js';
import { LOG_BYTES } from '../../kube/client.js';
import { containersOf } from '../../verdict/pods/pod.js';
import type { Cause, Verdict } from '../../verdict/types.js';

const TAIL_LINES = 10;
/** The verdict is in, so a node that does not answer must not hold it up. */
const TIME_LIMIT = 3000;

async function readLogs(client: Client, cause: Cause, pod: Pod): Promise<string[]> {
  const container = cause.container ?? '';
  const state = containersOf(pod).find(({ status }) => status.name === container)?.status.state;
  // The run that crashed is the previous one once the container is running again, which it may be by now.
  const choices = cause.exitCode === undefined ? [false] : state?.running ? [true, false] : [false, true];
  for (const previous of choices) {
    const query = { container, previous, tailLines: TAIL_LINES };
    const text = await client.logs(pod.metadata?.namespace ?? '', pod.metadata?.name ?? '', query).catch(() => '');
    // The kubelet says this with a 200, for a container that it has just removed.
    if (text.trim() === '' || text.startsWith('unable to retrieve container logs')) continue;
    // The limit may have cut a Secret's value so short that it is no longer known for one.
    const whole = Buffer.byteLength(text) < LOG_BYTES ? text : text.replace(/\n[^\n]{0,500}$/, '');
    return client.redactor.lastLines(whole, TAIL_LINES);
  }
  return client.redactor.lastLines(cause.logs?.join('\n') ?? '', TAIL_LINES);
}

/** Fills in the log lines of the causes that have a place for them, as far as the user may read them. */
export function withLogs(client: Client, verdict: Verdict, pods: readonly Pod[]): Promise<Verdict> {
  if (!verdict.causes.some(({ logs }) => logs)) return Promise.resolve(verdict);
  return withChildSignal(client.signal, async (reading) => {
    const timer = setTimeout(() => reading.abort(), TIME_LIMIT);
    const hasty = client.with({ signal: reading.signal, retryTimeout: 1000 });
    const fill = async (cause: Cause): Promise<Cause> => {
      const pod = cause.logs && pods.find(({ metadata }) => metadata?.name === cause.pod);
      return pod ? { ...cause, logs: await readLogs(hasty, cause, pod) } : cause;
    };
    const causes = await Promise.all(verdict.causes.map(fill)).finally(() => clearTimeout(timer));
    client.signal.throwIfAborted();
    return { ...verdict, causes };
  });
}
