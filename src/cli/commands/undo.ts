import { releaseTarget } from '../../api/targets.js';
import { undo } from '../../api/undo.js';
import type { ProgressEvent } from '../../rollout/run.js';
import type { Invocation, Result } from '../command.js';
import type { UNDO_FLAGS } from '../flags/verbs.js';
import { refuseOutputOfRelease, withOutput } from '../output/objects.js';
import { changeLog } from '../progress/change-log.js';
import { editLines } from '../render/changes.js';
import { confirmOnTerminal } from '../terminal/confirm.js';

export function run(invocation: Invocation<typeof UNDO_FLAGS>): Promise<Result> {
  const { connection, operands: targets, flags, signal } = invocation;
  refuseOutputOfRelease(invocation, releaseTarget({ targets }));
  const waits = flags.wait !== false && !flags.dryRun;
  const log = waits && !flags.output ? changeLog(invocation) : undefined;
  const onProgress = (event: ProgressEvent) => {
    if (log) log(event);
    else if (event.type !== 'change') invocation.onProgress(event);
    else if (!flags.dryRun) invocation.onProgress(event, { quietly: !waits });
  };
  return withOutput(
    invocation,
    (sink) => undo(connection, { ...flags, ...sink, targets, signal, onProgress, confirm: confirmOnTerminal(signal) }),
    (report) => editLines(report, waits, !log),
  );
}
