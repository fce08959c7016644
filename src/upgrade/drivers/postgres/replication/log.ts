import type { DriverContext } from '../../driver.js';
import { engineContainer } from '../connection/container.js';
import type { Server } from '../connection/server.js';
import { withoutSecrets } from '../connection/session.js';

const TAIL_LINES = 200;
const TIME_LIMIT = 3000;
/** In milliseconds. A worker that has failed is started again after 5 s. */
const FRESH_FOR = 5000;

const EXIT = /background worker "logical replication[^"]*" \(PID (\d+)\) exited with exit code 1/;

/** The error with which a replication worker last ended. It goes into the status, so values are left out. */
export function workerErrorIn(log: string): string | undefined {
  const lines = log.split('\n');
  const end = lines.findLastIndex((line) => EXIT.test(line));
  const errors = lines.slice(0, Math.max(end, 0)).filter((line) => /\b(ERROR|FATAL): /.test(line));
  const pid = EXIT.exec(lines[end] ?? '')?.[1];
  const line = errors.findLast((one) => one.split(/ERROR|FATAL/)[0]?.includes(`[${pid}]`)) ?? errors.at(-1);
  const message = /(?:ERROR|FATAL): +(.*)/.exec(line ?? '')?.[1];
  return message && !/administrator command/.test(message)
    ? withoutSecrets(message.replace(/: ".*"$/, ': …'))
    : undefined;
}

/** Reads why a side does not apply the other's changes. Nothing where the user may not read its log, or that is a file. */
export class WorkerErrors {
  readonly #seen = new WeakMap<Server, { error: string | undefined; at: number }>();

  constructor(private readonly context: DriverContext) {}

  async of(server: Server): Promise<string | undefined> {
    const { client, namespace, clock } = this.context;
    const known = this.#seen.get(server);
    if (known && clock.monotonic() - known.at < FRESH_FOR) return known.error;
    const hasty = client.with({ retryTimeout: 0, signal: AbortSignal.timeout(TIME_LIMIT) });
    const query = { container: engineContainer(server.pod.spec)?.name ?? '', previous: false, tailLines: TAIL_LINES };
    const line = workerErrorIn(await hasty.logs(namespace, server.pod.metadata?.name ?? '', query).catch(() => ''));
    const error = line && `${server.where} logs: ${line}`;
    this.#seen.set(server, { error, at: clock.monotonic() });
    return error;
  }
}
