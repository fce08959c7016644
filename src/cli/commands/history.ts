import { history } from '../../api/history.js';
import type { Invocation, Result } from '../command.js';
import type { HISTORY_FLAGS } from '../flags/verbs.js';
import { historyLines } from '../render/history.js';

export async function run(invocation: Invocation<typeof HISTORY_FLAGS>): Promise<Result> {
  const { connection, operands: targets, flags, signal, onProgress } = invocation;
  const report = await history(connection, { ...flags, targets, signal, onProgress });
  const toYaml = flags.revision ? (await import('yaml')).stringify : undefined;
  return { report, show: () => historyLines(report, Date.now(), toYaml) };
}
