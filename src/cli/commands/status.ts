import { status } from '../../api/status.js';
import { hasFiles } from '../../api/targets.js';
import type { ProgressEvent } from '../../rollout/run.js';
import type { Invocation, Result } from '../command.js';
import type { STATUS_FLAGS } from '../flags/verbs.js';
import { overviewLines, statusLines } from '../render/status.js';

export async function run(invocation: Invocation<typeof STATUS_FLAGS>): Promise<Result> {
  const { connection, operands: targets, flags, signal } = invocation;
  const onProgress = (event: ProgressEvent) => {
    if ((event.type !== 'workload' && event.type !== 'resource') || flags.watch !== false) invocation.onProgress(event);
  };
  const report = await status(connection, { ...flags, targets, signal, onProgress });
  const { allNamespaces = false } = flags;
  const isOverview = allNamespaces || (targets.length === 0 && !hasFiles(flags));
  return { report, show: () => (isOverview ? overviewLines(report, allNamespaces) : statusLines(report)) };
}
