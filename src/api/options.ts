import type { Duration } from '../base/duration.js';
import type { ChartOptions } from '../manifests/chart/values.js';
import type { ManifestSources } from '../manifests/read.js';
import type { ProgressEvent } from '../rollout/run.js';
import type { Selection } from '../rollout/targets/find.js';
import type { DriverName } from '../upgrade/drivers/names.js';
import type { LimitOptions } from '../verdict/types.js';

export interface CallOptions {
  /** Ends the call, which then rejects with the signal's reason. A deploy first restores what it changed. */
  signal?: AbortSignal | undefined;
  onProgress?: ((event: ProgressEvent) => void) | undefined;
  /** In place of the connection's namespace. */
  namespace?: string | undefined;
}

export interface WaitOptions extends CallOptions, LimitOptions {
  /** How long to wait for a verdict. Default, or 0: no limit. */
  timeout?: Duration | undefined;
}

export interface TargetOptions extends ManifestSources, Selection {
  /** The words that the command takes: `['deploy/web', 'sts/db']`, `['deployment', 'web']` or `['release/shop']`. */
  targets?: readonly string[] | undefined;
}

export interface StatusOptions extends WaitOptions, TargetOptions {
  /** False for the verdict of this moment, with no waiting. Default: true. */
  watch?: boolean | undefined;
  /** End at the first failure, without waiting for the other targets. */
  failFast?: boolean | undefined;
  /** The revision to follow. If another has replaced it, the outcome is `superseded`. */
  revision?: number | undefined;
}

export interface PodsOptions extends CallOptions, TargetOptions {
  /** Go on reporting each change as a `pod` event, until `timeout` or `signal` ends it. */
  watch?: boolean | undefined;
  timeout?: Duration | undefined;
  /** How long an outage of the API server is ridden out. Default: 60 s. */
  grace?: Duration | undefined;
}

export interface HistoryOptions extends CallOptions, TargetOptions {
  /** Only this revision, with its pod template. */
  revision?: number | undefined;
  /** What changed between two revisions. `to` defaults to `revision`, else the newest; `from` to the one before `to`. */
  diff?: boolean | { from?: number | undefined; to?: number | undefined } | undefined;
}

/** `client` sends no write at all. `server`, or true, has the API server check each one. */
export type DryRun = boolean | 'client' | 'server';

export interface UndoOptions extends WaitOptions, TargetOptions {
  toRevision?: number | undefined;
  /** End as `superseded`, before any change, unless the release is at this revision. 0 is for one that does not exist. */
  ifRevision?: number | undefined;
  /** For a release: overwrite what was changed by hand. */
  force?: boolean | undefined;
  /** For a release: objects to leave as they are, such as `secret/db`. */
  keep?: readonly string[] | undefined;
  dryRun?: DryRun | undefined;
  /** Default: true. */
  wait?: boolean | undefined;
}

/** For `restart`, `pause` and `resume`. */
export interface ChangeOptions extends WaitOptions, TargetOptions {
  /** Default: false. */
  wait?: boolean | undefined;
  fieldManager?: string | undefined;
}

/** What green is to be. */
export interface UpgradeStartOptions extends WaitOptions, ManifestSources, ChartOptions {
  action: 'start';
  /** `statefulset/NAME`, or just the name. */
  name: string;
  driver: DriverName;
  /** Each `IMAGE` or `CONTAINER=IMAGE`. */
  image?: readonly string[] | undefined;
  /** YAML or JSON: a strategic merge patch of the StatefulSet, and any ConfigMaps for green as further documents. */
  patch?: string | undefined;
  /** With `chart`. Default: the Helm release that has the StatefulSet. */
  release?: string | undefined;
  /** Permits the one restart of blue that a setting needs. */
  allowRestart?: boolean | undefined;
  /** How long writes may stand still before a try is called off. Default: 1s. */
  maxPause?: Duration | undefined;
  /** `NAME` or `NAME:KEY`. The key is `password` by default. */
  authSecret?: string | undefined;
  authUser?: string | undefined;
  /** Default: `switched`. */
  until?: 'prepared' | 'switched' | undefined;
  syncSuspended?: boolean | undefined;
  /** Runs the preflight, and reports the plan. */
  dryRun?: DryRun | undefined;
}

export type UpgradeOptions =
  | UpgradeStartOptions
  | (WaitOptions & { name: string; maxPause?: Duration | undefined } & (
        | { action: 'status'; watch?: boolean | undefined }
        | { action: 'switch' }
        | { action: 'rollback'; force?: boolean | undefined; deleteVolumes?: boolean | undefined }
        | { action: 'commit'; keepName?: boolean | undefined; deleteVolumes?: boolean | undefined }
      ));

export interface DeployOptions extends WaitOptions, ManifestSources, ChartOptions {
  /** Default: the name that the objects already record, else that of the first workload. A chart needs one. */
  release?: string | undefined;
  /** Always checked by the API server, whichever kind is given. */
  dryRun?: DryRun | undefined;
  /** False leaves a failed deploy as it is, for `undo` to restore later. Default: true. */
  rollback?: boolean | undefined;
  /** Delete the objects that the files no longer hold. */
  prune?: boolean | undefined;
  /** Delete and make again an object whose immutable field changes, unless it holds data. */
  forceReplace?: boolean | undefined;
  /** Create the release's namespace if it is missing. */
  createNamespace?: boolean | undefined;
  /** End as `superseded`, before any change, unless the release is at this revision. 0 is for one that does not exist. */
  ifRevision?: number | undefined;
  /** End as `invalid`, before any change, if the deploy would take back a change made by hand. */
  failOnDrift?: boolean | undefined;
  /** Why this revision was made, for `history`. */
  changeCause?: string | undefined;
  /** Default: `rollwright`. */
  fieldManager?: string | undefined;
  /** How many pods of each workload get the new revision at each stop: `[1, '50%']`. */
  steps?: readonly (number | string)[] | undefined;
  /** How long to stay at each step, or `manual` to wait for `promote`. Default: 30 s. */
  hold?: Duration | undefined;
  /** Shell commands that must exit 0. `ROLLWRIGHT_PODS` holds the updated pods' names. */
  check?: readonly string[] | undefined;
  /** `PORT/PATH`s that must answer 2xx on each updated pod. */
  checkHttp?: readonly string[] | undefined;
  /** PromQL queries, each with a limit: `sum(rate(errors{pod=~"$pods"}[1m])) < 0.01`. */
  checkMetric?: readonly string[] | undefined;
  /** Where to ask: a URL, or `NAMESPACE/SERVICE:PORT`. */
  prometheus?: string | undefined;
  /** How often checks run during a hold. Commands do so only if this is given. Default: 10 s. */
  checkInterval?: Duration | undefined;
  /** `httproute/NAME`. A step is then a share of its requests. */
  route?: string | undefined;
  /** How long one check may take. Default: 60 s. */
  checkTimeout?: Duration | undefined;
}

/** Files, a chart, or with `targets: ['release/NAME']` that release's current revision. */
export interface DiffOptions
  extends CallOptions,
    ManifestSources,
    ChartOptions,
    Pick<DeployOptions, 'release' | 'prune' | 'forceReplace' | 'fieldManager'> {
  targets?: readonly string[] | undefined;
}

export interface RemoveOptions extends WaitOptions, Pick<DeployOptions, 'dryRun' | 'ifRevision' | 'changeCause'> {
  /** `['release/NAME']`. */
  targets: readonly string[];
}

export interface ReleasesOptions extends CallOptions {
  allNamespaces?: boolean | undefined;
}

export interface AbortOptions
  extends WaitOptions,
    Pick<RemoveOptions, 'targets'>,
    Pick<UndoOptions, 'force' | 'keep'> {}

export interface PromoteOptions extends CallOptions, Pick<RemoveOptions, 'targets'> {
  /** Skip the remaining steps too. */
  full?: boolean | undefined;
}
