import type { ProgressEvent } from '../../rollout/run.js';
import type { Screen } from '../terminal/screen.js';
import { ProgressLog } from './log.js';

export interface Progress {
  report(event: ProgressEvent): void;
  /** Leaves the screen ready for the result. */
  close(): void;
}

export async function openProgress(screen: Screen): Promise<Progress> {
  if (screen.isLive) return new (await import('./live.js')).LiveProgress(screen);
  const log = new ProgressLog();
  return { report: (event) => screen.print(log.linesFor(event)), close() {} };
}
