import { type DestinationStream, pino } from 'pino';
import { toMilliseconds } from '../../base/duration.js';
import type { ConnectionOptions } from '../../kube/connection/options.js';
import { openTransport } from '../../kube/connection/transport.js';
import { InvalidError } from '../../kube/errors.js';
import type { ListenAddress } from '../../operator/endpoints.js';
import { runOperator } from '../../operator/run.js';
import { isServerError, serverErrorCause } from '../../rollout/server-errors.js';
import { checkNamespace } from '../call.js';
import type { Report } from '../reports.js';

export interface OperatorOptions {
  listen?: ListenAddress | undefined;
  /** Takes one JSON document a line. */
  logs: DestinationStream;
  /** Asks for a clean shutdown, after which the report is `complete`. */
  signal: AbortSignal;
}

const LOCAL = { host: '127.0.0.1', port: 8080 };

export async function operator(connection: ConnectionOptions, options: OperatorOptions): Promise<Report> {
  const { listen = LOCAL, logs, signal } = options;
  const report = (outcome: Report['outcome'], message: string) => ({
    outcome,
    message,
    workloads: [],
    resources: [],
    warnings: [],
  });
  const log = pino(
    { base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } },
    logs,
  );
  const requestTimeout = toMilliseconds('requestTimeout', connection.requestTimeout);
  const transport = await openTransport(connection);
  try {
    checkNamespace(transport.namespace);
    await runOperator({ transport, requestTimeout, listen, log, signal });
  } catch (error) {
    if (error instanceof InvalidError) return report('invalid', error.message);
    if (isServerError(error)) return report('unknown', serverErrorCause(error).message);
    if (error !== signal.reason) throw error;
  } finally {
    transport.close();
  }
  log.info('stopped');
  return report('complete', 'the operator has shut down');
}
