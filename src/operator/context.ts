import type { Logger } from 'pino';
import type { Clock } from '../base/clock.js';
import { Client } from '../kube/client.js';
import type { Transport } from '../kube/connection/transport.js';
import { Requester } from '../kube/http/requester.js';
import type { Metrics } from './metrics.js';

/** What every part of the operator works with. */
export interface OperatorContext {
  transport: Transport;
  clock: Clock;
  requestTimeout: number | undefined;
  /** Whether it runs in a pod of the cluster that it serves. */
  isInCluster: boolean;
  log: Logger;
  metrics: Metrics;
}

/** Longer faults are left to the queue, so that they hold no slot. */
const RETRY_TIMEOUT = 5000;

/** Each client has request slots of its own, so that a slow webhook in one namespace delays no other's Lease. */
export function openClient({ transport, requestTimeout, log }: OperatorContext, signal: AbortSignal): Client {
  const link = new Requester(transport, { requestTimeout, onWarning: (message) => log.warn(message) });
  return new Client(link, { signal, retryTimeout: RETRY_TIMEOUT });
}
