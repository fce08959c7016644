import { diff } from '../../api/release/diff.js';
import type { ProgressEvent } from '../../rollout/run.js';
import type { Invocation, Result } from '../command.js';
import type { DIFF_FLAGS } from '../flags/verbs.js';
import { diffLines } from '../render/diff.js';
import { conclusion } from '../render/verdicts.js';
import { paragraphs } from '../terminal/line.js';

export async function run({
  connection,
  operands: targets,
  flags,
  signal,
  onProgress: tell,
}: Invocation<typeof DIFF_FLAGS>): Promise<Result> {
  const onProgress = (event: ProgressEvent) => {
    if (event.type !== 'change') tell(event);
  };
  const report = await diff(connection, { ...flags, targets, signal, onProgress });
  const diffs = report.changes.map((change) => diffLines(change.diff ?? ''));
  return { report, show: () => (report.outcome === 'unknown' ? [] : paragraphs([...diffs, conclusion(report)])) };
}
