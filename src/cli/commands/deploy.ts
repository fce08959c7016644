import { deploy } from '../../api/deploy.js';
import type { ProgressEvent } from '../../rollout/run.js';
import type { Invocation, Result } from '../command.js';
import type { DEPLOY_FLAGS } from '../flags/verbs.js';
import { deployLines } from '../render/changes.js';

export async function run(invocation: Invocation<typeof DEPLOY_FLAGS>): Promise<Result> {
  const { program, connection, flags, signal } = invocation;
  if (!flags.dryRun) {
    invocation.outlastSignal('interrupted: winding up; a second signal ends this at once', () => ({
      outcome: 'rollback-incomplete',
      message: `interrupted again before the restore was done; finish it with: ${program.name} undo release/${flags.release ?? 'NAME'}`,
      workloads: [],
      warnings: [],
    }));
  }
  const onProgress = (event: ProgressEvent) => {
    if (event.type !== 'change' || !flags.dryRun) invocation.onProgress(event);
  };
  const report = await deploy(connection, { ...flags, signal, onProgress });
  return { report, show: () => deployLines(report) };
}
