import { once } from 'node:events';
import type { Logger } from 'pino';
import { SYSTEM_CLOCK } from '../base/clock.js';
import { inCluster, SERVICE_ACCOUNT_FOLDER } from '../kube/connection/in-cluster.js';
import type { Transport } from '../kube/connection/transport.js';
import { hasCode, InvalidError, messageOf } from '../kube/errors.js';
import { type OperatorContext, openClient } from './context.js';
import { Controller } from './controller.js';
import { type ListenAddress, serveEndpoints } from './endpoints.js';
import { LeaderElection } from './leader-election.js';
import { openMetrics } from './metrics.js';
import { UpgradeCache } from './upgrade-cache.js';

export interface OperatorSetup {
  transport: Transport;
  requestTimeout: number | undefined;
  listen: ListenAddress;
  log: Logger;
  signal: AbortSignal;
}

/** A pod with a kubeconfig may serve another cluster, whose pod IPs mean something else here. */
function servesOwnCluster({ server }: Transport): boolean {
  const own = inCluster(process.env, SERVICE_ACCOUNT_FOLDER)?.settings.server;
  return own !== undefined && new URL(own).origin === server;
}

/** Serves Upgrades until the signal. It rejects only if it cannot begin. */
export async function runOperator({ transport, requestTimeout, listen, log, signal }: OperatorSetup): Promise<void> {
  const namespace = transport.namespaceIsExplicit ? transport.namespace : undefined;
  const upgrades = new UpgradeCache(namespace);
  let controller: Controller | undefined;
  const metrics = openMetrics({
    leading: () => controller && { queueDepth: controller.queueDepth, upgrades: upgrades.entries.values() },
  });
  const context: OperatorContext = {
    transport,
    clock: SYSTEM_CLOCK,
    requestTimeout,
    isInCluster: servesOwnCluster(transport),
    log,
    metrics,
  };
  const lifetime = new AbortController();
  const client = openClient(context, lifetime.signal);
  const election = new LeaderElection(context, client);
  const server = await serveEndpoints(listen, metrics.registry, () => {
    if (signal.aborted) return 'shutting down';
    if (!upgrades.isCurrent) return 'cannot watch Upgrades';
    return election.isHealthy ? undefined : "cannot read or write the leader's Lease";
  });
  void once(signal, 'abort').then(() => log.info('shutting down'));
  try {
    const watching = client.with({ signal });
    await upgrades.load(watching).catch((error: unknown) => {
      if (!hasCode(error, 404)) throw error;
      throw new InvalidError('the cluster does not know Upgrades; run "rollwright install --crd-only --apply"');
    });
    const reachesPods = context.isInCluster ? 'directly' : 'by port-forward';
    log.info({ watches: namespace ?? 'all namespaces', reachesPods, listen: server.address() }, 'started');
    await Promise.all([
      upgrades.follow(watching, (error) => log.error(`cannot watch Upgrades: ${messageOf(error)}`)),
      election.campaign(signal, () => {
        const begun = new Controller(context, upgrades);
        controller = begun;
        return () => {
          controller = undefined;
          return begun.end();
        };
      }),
    ]);
  } finally {
    lifetime.abort();
    server.close();
    server.closeAllConnections();
  }
}
