import { checkConnectionOptions, checkVerbOptions } from './api/option-names.js';
import type {
  AbortOptions,
  ChangeOptions,
  DeployOptions,
  DiffOptions,
  HistoryOptions,
  PodsOptions,
  PromoteOptions,
  ReleasesOptions,
  RemoveOptions,
  StatusOptions,
  UndoOptions,
  UpgradeOptions,
} from './api/options.js';
import type {
  ChangeReport,
  DeployReport,
  HistoryReport,
  PodsReport,
  ReleasesReport,
  Report,
  UpgradeReport,
} from './api/reports.js';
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
export type {
  ChangeReport,
  DeployReport,
  HistoryReport,
  PodsReport,
  ReleasesReport,
  Report,
  UpgradeReport,
} from './api/reports.js';
export type { ConnectionOptions } from './kube/connection/options.js';
export type { Change, Drift, ProgressEvent } from './rollout/run.js';
export { health } from './verdict/health/health.js';
export type { Health } from './verdict/health/types.js';
export { type JudgeInput, judge } from './verdict/judge.js';
export { type PodStatus, podStatus } from './verdict/pods/status.js';
export type { Cause, CauseCode, Outcome, ResourceVerdict, Verdict } from './verdict/types.js';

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
  abort(options: AbortOptions): Promise<ChangeReport>;
  promote(options: PromoteOptions): Promise<ChangeReport>;
  diff(options: DiffOptions): Promise<ChangeReport>;
  releases(options?: ReleasesOptions): Promise<ReleasesReport>;
  remove(options: RemoveOptions): Promise<DeployReport>;
  upgrade(options: UpgradeOptions): Promise<UpgradeReport>;
}

/** Takes kubectl's connection flags as options, or a kubeconfig's text. Each call connects anew, so there is nothing to close. */
export function connect(connection: ConnectionOptions | string = {}): Rollwright {
  if (typeof connection !== 'string') checkConnectionOptions(connection);
  const to = typeof connection === 'string' ? { kubeconfigText: connection } : { ...connection };

  function verb<Options, Result>(
    name: keyof Rollwright,
    load: () => Promise<(to: ConnectionOptions, options: Options) => Promise<Result>>,
  ) {
    return async (options: Options) => {
      checkVerbOptions(name, options);
      return (await load())(to, options);
    };
  }

  // The command prints the report of an interrupted deploy, but a caller who aborts expects a rejection.
  function rejectingOnAbort<Options extends DeployOptions>(ship: (options: Options) => Promise<DeployReport>) {
    return async (options: Options) => {
      const report = await ship(options);
      options.signal?.throwIfAborted();
      return report;
    };
  }
  return {
    status: verb('status', async () => (await import('./api/status.js')).status),
    pods: verb('pods', async () => (await import('./api/pods.js')).pods),
    history: verb('history', async () => (await import('./api/history.js')).history),
    undo: verb('undo', async () => (await import('./api/undo.js')).undo),
    restart: verb('restart', async () => (await import('./api/restart.js')).restart),
    pause: verb('pause', async () => (await import('./api/restart.js')).pause),
    resume: verb('resume', async () => (await import('./api/restart.js')).resume),
    upgrade: verb('upgrade', async () => (await import('./api/upgrade/upgrade.js')).upgrade),
    deploy: rejectingOnAbort(verb('deploy', async () => (await import('./api/release/deploy.js')).deploy)),
    remove: rejectingOnAbort(verb('remove', async () => (await import('./api/release/deploy.js')).remove)),
    abort: verb('abort', async () => (await import('./api/release/steer.js')).abort),
    promote: verb('promote', async () => (await import('./api/release/steer.js')).promote),
    diff: verb('diff', async () => (await import('./api/release/diff.js')).diff),
    releases: verb('releases', async () => (await import('./api/release/releases.js')).releases),
  };
}
