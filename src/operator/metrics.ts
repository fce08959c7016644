import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import { type CachedUpgrade, isOpen } from './upgrade-cache.js';

export interface MetricSources {
  /** Undefined unless it leads, so that a sum over the replicas counts each Upgrade once. */
  leading(): { queueDepth: number; upgrades: Iterable<CachedUpgrade> } | undefined;
}

export type Metrics = ReturnType<typeof openMetrics>;

export function openMetrics({ leading }: MetricSources) {
  const registry = new Registry();
  const metric = (name: string, help: string) => ({ name: `rollwright_${name}`, help, registers: [registry] });
  const gauge = (name: string, help: string, read: () => number) =>
    new Gauge({
      ...metric(name, help),
      collect() {
        this.set(read());
      },
    });
  const perUpgrade = (
    name: string,
    help: string,
    read: (entry: CachedUpgrade) => number | undefined,
    withPhase = false,
  ) =>
    new Gauge({
      ...metric(name, help),
      labelNames: ['namespace', 'upgrade', 'phase'],
      collect() {
        this.reset();
        for (const entry of leading()?.upgrades ?? []) {
          const { metadata, status } = entry;
          const value = read(entry);
          const labels = { namespace: metadata.namespace, upgrade: metadata.name };
          if (status && value !== undefined) this.set(withPhase ? { ...labels, phase: status.phase } : labels, value);
        }
      },
    });

  collectDefaultMetrics({ register: registry });
  gauge('leader', 'Whether this replica leads.', () => (leading() ? 1 : 0));
  gauge('queue_depth', 'Upgrades that wait to be reconciled.', () => leading()?.queueDepth ?? 0);
  perUpgrade('upgrade_phase', 'The phase that an Upgrade is in.', () => 1, true);
  perUpgrade('upgrade_rollback_available', 'Whether a rollback of an open Upgrade would keep every write.', (entry) =>
    isOpen(entry) ? Number(entry.status?.rollbackAvailable) : undefined,
  );
  perUpgrade('upgrade_lag_bytes', 'How far the side that follows is behind.', (entry) =>
    isOpen(entry) ? entry.status?.progress?.lagBytes : undefined,
  );
  return {
    registry,
    errors: new Counter(metric('reconcile_errors_total', 'Reconciles that ended in an error, and are tried again.')),
    turns: new Histogram(metric('reconcile_duration_seconds', "How long an Upgrade's reconcile took.")),
    stalls: new Histogram({
      ...metric('write_stall_seconds', 'For how long a switch held up writes, as the operator saw it.'),
      buckets: [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30],
    }),
  };
}
