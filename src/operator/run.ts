import type { Logger } from 'pino';
import { inCluster, SERVICE_ACCOUNT_FOLDER } from '../kube/connection/in-cluster.js';
import type { Transport } from '../kube/connection/transport.js';
import { hasCode, InvalidError, messageOf } from '../kube/errors.js';
import { Election } from './leader-election.js';
import { type ListenAddress, serveEndpoints } from './endpoints.js';
import { openMetrics } from './metrics.js';
import { Roster } from './upgrade-cache.js';
import { openClient, type Station } from './context.js';
import { Term } from './controller.js';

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
export async function operate({ transport, requestTimeout, listen, log, signal }: OperatorSetup): Promise<void> {
  const namespace = transport.namespaceIsExplicit ? transport.namespace : undefined;
  const roster = new Roster(namespace);
  let term: Term | undefined;
  const metrics = openMetrics({
    leading: () => term && { queueDepth: term.queueDepth, upgrades: roster.entries.values() },
  });
  const station: Station = { transport, requestTimeout, isInCluster: servesOwnCluster(transport), log, metrics };
  const lifetime = new AbortController();
  const client = openClient(station, lifetime.signal);
  const election = new Election(station, client);
  const server = await serveEndpoints(listen, metrics.registry, () => {
    if (signal.aborted) return 'shutting down';
    if (!roster.isCurrent) return 'cannot watch Upgrades';
    return election.isSound ? undefined : "cannot read or write the leader's Lease";
  });
  signal.addEventListener('abort', () => log.info('shutting down'), { once: true });
  try {
    const watching = client.with({ signal });
    await roster.load(watching).catch((error: unknown) => {
      if (!hasCode(error, 404)) throw error;
      throw new InvalidError('the cluster does not know Upgrades; run "rollwright install --crd-only --apply"');
    });
    const reachesPods = station.isInCluster ? 'directly' : 'by port-forward';
    log.info({ watches: namespace ?? 'all namespaces', reachesPods, listen: server.address() }, 'started');
    await Promise.all([
      roster.follow(watching, (error) => log.error(`cannot watch Upgrades: ${messageOf(error)}`)),
      election.stand(signal, () => {
        const begun = new Term(station, roster);
        term = begun;
        return () => {
          term = undefined;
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
