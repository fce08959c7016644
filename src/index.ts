import type {
  ChangeOptions,
  DeployOptions,
  HistoryOptions,
  PodsOptions,
  StatusOptions,
  UndoOptions,
  UpgradeOptions,
} from './api/options.js';
import type { ChangeReport, DeployReport, HistoryReport, PodsReport, Report, UpgradeReport } from './api/reports.js';
import type { ConnectionOptions } from './kube/connection/options.js';

export type {
  ChangeOptions,
  DeployOptions,
  HistoryOptions,
  PodsOptions,
  StatusOptions,
  UndoOptions,
  UpgradeOptions,
} from './api/options.js';
export type { ChangeReport, DeployReport, HistoryReport, PodsReport, Report, UpgradeReport } from './api/reports.js';
export type { ConnectionOptions } from './kube/connection/options.js';
export type { Change, ProgressEvent } from './rollout/run.js';
export { type JudgeInput, judge } from './verdict/judge.js';
export { type PodStatus, podStatus } from './verdict/pod-status.js';
export type { Cause, CauseCode, Outcome, Verdict } from './verdict/types.js';

/** Each verb resolves to the report that `--json` prints, whatever the outcome. It rejects only when aborted or called wrongly. */
export interface Rollwright {
  status(options?: StatusOptions): Promise<Report>;
  pods(options?: PodsOptions): Promise<PodsReport>;
  history(options: HistoryOptions): Promise<HistoryReport>;
  undo(options: UndoOptions): Promise<ChangeReport>;
  restart(options: ChangeOptions): Promise<ChangeReport>;
  pause(options: ChangeOptions): Promise<ChangeReport>;
  resume(options: ChangeOptions): Promise<ChangeReport>;
  deploy(options: DeployOptions): Promise<DeployReport>;
  upgrade(options: UpgradeOptions): Promise<UpgradeReport>;
}

/** Takes kubectl's connection flags as options, or a kubeconfig's text. Each call connects anew, so there is nothing to close. */
export function connect(connection: ConnectionOptions | string = {}): Rollwright {
  const to = typeof connection === 'string' ? { kubeconfigText: connection } : { ...connection };
  return {
    status: async (options) => (await import('./api/status.js')).status(to, options),
    pods: async (options) => (await import('./api/pods.js')).pods(to, options),
    history: async (options) => (await import('./api/history.js')).history(to, options),
    undo: async (options) => (await import('./api/undo.js')).undo(to, options),
    restart: async (options) => (await import('./api/restart.js')).restart(to, options),
    pause: async (options) => (await import('./api/restart.js')).pause(to, options),
    resume: async (options) => (await import('./api/restart.js')).resume(to, options),
    upgrade: async (options) => (await import('./api/upgrade.js')).upgrade(to, options),
    deploy: async (options) => {
      // The command prints the report of an interrupted deploy, but a caller who aborts expects a rejection.
      const report = await (await import('./api/deploy.js')).deploy(to, options);
      options?.signal?.throwIfAborted();
      return report;
    },
  };
}
