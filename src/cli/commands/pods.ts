import { pods } from '../../api/pods.js';
import type { PodRow, ProgressEvent } from '../../rollout/run.js';
import { latest } from '../../verdict/time.js';
import type { Invocation, Result } from '../command.js';
import type { PODS_FLAGS } from '../flags/verbs.js';
import { PodTable } from '../render/pods.js';

type PodsInvocation = Invocation<typeof PODS_FLAGS>;

async function list({ connection, operands: targets, flags, json, signal, onProgress }: PodsInvocation) {
  const report = await pods(connection, { ...flags, targets, signal, onProgress });
  if (report.pods.length === 0) {
    if (report.outcome === 'complete' && !json) onProgress({ type: 'note', message: 'there are no pods' });
    return { report };
  }
  const namespaces = Boolean(flags.allNamespaces) || new Set(report.pods.map((pod) => pod.namespace)).size > 1;
  return {
    report,
    show: () => new PodTable({ namespaces, streams: false }).lines(report.pods, latest(report.serverTime)),
  };
}

async function stream(invocation: PodsInvocation): Promise<Result> {
  const { connection, operands: targets, flags, stdout } = invocation;
  const table = new PodTable({ namespaces: Boolean(flags.allNamespaces), streams: true });
  const batch: PodRow[] = [];
  const onProgress = (event: ProgressEvent) => {
    if (event.type !== 'pod') return invocation.onProgress(event);
    // The pods of one change come together, and so can share their columns' widths.
    if (batch.length === 0) queueMicrotask(() => stdout.print(table.lines(batch.splice(0), latest(event.serverTime))));
    batch.push(event.deleted ? { ...event.pod, status: 'Deleted' } : event.pod);
  };
  const signal = AbortSignal.any([invocation.signal, stdout.closed]);
  try {
    return { report: await pods(connection, { ...flags, targets, signal, onProgress }) };
  } catch (error) {
    if (!stdout.closed.aborted) throw error;
    return {
      report: { outcome: 'complete', message: 'nobody reads the output', workloads: [], resources: [], warnings: [] },
    };
  }
}

export function run(invocation: PodsInvocation): Promise<Result> {
  return invocation.flags.watch && !invocation.json ? stream(invocation) : list(invocation);
}
