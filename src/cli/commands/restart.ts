import { pause, restart, resume } from '../../api/restart.js';
import type { ProgressEvent } from '../../rollout/run.js';
import type { Invocation, Result } from '../command.js';
import type { CHANGE_FLAGS } from '../flags/verbs.js';
import { withOutput } from '../output/objects.js';
import { editLines } from '../render/changes.js';

const VERBS = { restart, pause, resume };

export function run(verb: keyof typeof VERBS, invocation: Invocation<typeof CHANGE_FLAGS>): Promise<Result> {
  const { connection, operands: targets, flags, signal } = invocation;
  const waits = flags.wait === true;
  // With no wait, the result follows at once and says the same.
  const onProgress = (event: ProgressEvent) =>
    invocation.onProgress(event, { quietly: event.type === 'change' && !waits });
  return withOutput(
    invocation,
    (sink) => VERBS[verb](connection, { ...flags, ...sink, targets, signal, onProgress }),
    (report) => editLines(report, waits),
  );
}
