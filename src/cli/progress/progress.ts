import type { ProgressEvent } from '../../rollout/run.js';

export interface Progress {
  report(event: ProgressEvent): void;
  /** Leaves the screen ready for the result. */
  close(): void;
}
