import type { Screen } from '../terminal/screen.js';
import { ProgressLog } from './log.js';
import type { Progress } from './progress.js';

export async function openProgress(screen: Screen): Promise<Progress> {
  if (screen.isLive) return new (await import('./live.js')).LiveProgress(screen);
  const log = new ProgressLog();
  return { report: (event) => screen.print(log.linesFor(event)), close() {} };
}
