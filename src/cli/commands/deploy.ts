import type { DeployOptions } from '../../api/options.js';
import { deploy, remove } from '../../api/release/deploy.js';
import type { DeployReport } from '../../api/reports.js';
import type { Release } from '../../release/release.js';
import type { ProgressEvent } from '../../rollout/run.js';
import type { Invocation, Result } from '../command.js';
import type { DEPLOY_FLAGS, REMOVE_FLAGS } from '../flags/verbs.js';
import { changeLog } from '../progress/change-log.js';
import { deployLines } from '../render/changes.js';

type Shipping = Pick<DeployOptions, 'signal' | 'onProgress'> & { onRelease(release: Release): void };

async function runShipping(
  invocation: Invocation<typeof DEPLOY_FLAGS>,
  ship: (options: Shipping) => Promise<DeployReport>,
): Promise<Result> {
  const { program, connection, flags, signal } = invocation;
  let release = { name: flags.release ?? 'NAME', namespace: connection.namespace };
  const onRelease = (chosen: { name: string; namespace: string }) => {
    release = chosen;
  };
  const undoCommand = () => {
    // Without these, the same words could mean another cluster.
    const where = { '-n': release.namespace, '--context': connection.context, '--kubeconfig': connection.kubeconfig };
    const words = Object.entries(where).flatMap(([flag, value]) => (value ? [flag, quoted(value)] : []));
    return [program.name, 'undo', `release/${release.name}`, ...words].join(' ');
  };
  if (!flags.dryRun) {
    const plan = flags.rollback === false ? 'stopping' : 'restoring what was changed';
    invocation.outlastSignal(`interrupted, ${plan}; a second signal ends this at once`, () => ({
      outcome: 'rollback-incomplete',
      message: `interrupted again, so the old state may not be back; "${undoCommand()}" finishes the restore`,
      workloads: [],
      resources: [],
      warnings: [],
    }));
  }
  const log = flags.dryRun ? undefined : changeLog(invocation);
  const onProgress = (event: ProgressEvent) => {
    if (event.type !== 'change' || !flags.dryRun) (log ?? invocation.onProgress)(event);
  };
  const report = await ship({ signal, onProgress, onRelease });
  return { report, show: () => deployLines(report, !log) };
}

function quoted(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

export function run(invocation: Invocation<typeof DEPLOY_FLAGS>): Promise<Result> {
  return runShipping(invocation, (options) => deploy(invocation.connection, { ...invocation.flags, ...options }));
}

export function runRemove(invocation: Invocation<typeof REMOVE_FLAGS>): Promise<Result> {
  const { connection, flags, operands: targets } = invocation;
  return runShipping(invocation, (options) => remove(connection, { ...flags, ...options, targets }));
}
