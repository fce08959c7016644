import type { ProgressEvent } from '../../rollout/run.js';
import type { Invocation } from '../command.js';
import { ProgressLog } from './log.js';

/**
 * In a log, stdout gets each change as it is made, as from kubectl, and the result does not list them again. Undefined
 * for a terminal, whose progress is wiped at the end, and where stdout is kept for a report.
 */
export function changeLog({ stdout, json, onProgress }: Invocation): ((event: ProgressEvent) => void) | undefined {
  if (json || stdout.isLive) return undefined;
  const log = new ProgressLog();
  return (event) => {
    if (event.type === 'change') stdout.print(log.linesFor(event));
    onProgress(event, { quietly: event.type === 'change' });
  };
}
