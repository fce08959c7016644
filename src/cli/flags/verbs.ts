import { parseDuration } from '../../base/duration.js';
import { commaList, count, duration, type Flag, readBoolean, readCount, repeated, text, toggle } from './flag.js';
import { CHART, dryRun, FIELD_MANAGER, FILES, OUTPUT, TARGETS, WAITING } from './groups.js';

const diff: Flag<boolean | { from: number | undefined; to: number | undefined }> = {
  about: 'Show what changed between two revisions (default: the last two)',
  inline: 'FROM..TO',
  expects: 'two revisions, as in --diff=2..5',
  read(given) {
    const [, from, to] = /^(\d{0,15})\.\.(\d{0,15})$/.exec(given) ?? [];
    if (from || to) return { from: readCount(from ?? ''), to: readCount(to ?? '') };
    // --diff=1 looks like a revision, so it must not pass for true.
    return /^\d/.test(given) ? undefined : readBoolean(given);
  },
};

const hold: Flag<number | string> = {
  ...duration('How long to watch the pods at each of --steps, or manual to wait for promote (default: 30s)'),
  expects: 'a duration such as 90s or 5m, or manual',
  read: (given) => (given === 'manual' ? given : parseDuration(given)),
};

const ifRevision = count('Change nothing, and end as superseded, unless the release is at this revision');

export const STATUS_FLAGS = {
  watch: toggle('Wait for the rollout to end; false reports its state right now (default: true)', { short: 'w' }),
  failFast: toggle('End at the first failure, without waiting for the other targets'),
  revision: count('Follow this revision, and end as superseded if another replaces it'),
  ...TARGETS,
  ...WAITING,
};

export const PODS_FLAGS = {
  watch: toggle('Keep running, and print each change', { short: 'w' }),
  timeout: duration('How long to watch (default: no limit)'),
  grace: duration('How long to keep trying while the API server is unreachable (default: 60s)'),
  ...TARGETS,
};

export const HISTORY_FLAGS = {
  revision: count('Show this revision, with its pod template; for a release, -o prints its objects'),
  diff,
  ...TARGETS,
  ...OUTPUT,
};

export const UNDO_FLAGS = {
  toRevision: count('The revision to go back to (default: the last good one)'),
  ifRevision,
  force: toggle('For a release: overwrite what was changed by hand, and go on past objects that are refused'),
  keep: commaList('KIND/NAME', 'For a release: an object to leave as it is; can be repeated'),
  dryRun: dryRun(
    'Change nothing; with server (the default) the API server checks the change, and with client it is not sent',
  ),
  wait: toggle('Wait for the rollout to end (default: true)'),
  ...TARGETS,
  ...WAITING,
  ...OUTPUT,
};

export const CHANGE_FLAGS = {
  wait: toggle('Wait for the rollout to end'),
  fieldManager: FIELD_MANAGER,
  ...TARGETS,
  ...WAITING,
  ...OUTPUT,
};

export const DEPLOY_FLAGS = {
  ...FILES,
  ...CHART,
  release: text(
    'NAME',
    "The release's name (default: the release that the workloads belong to, otherwise the first workload's name)",
  ),
  dryRun: dryRun('Have the API server check every object, show the diffs, and change nothing'),
  rollback: toggle('Go back if the deploy fails; false leaves the failed version in place (default: true)'),
  prune: toggle("Delete the release's objects that the files no longer hold (default: only for a chart)"),
  forceReplace: toggle('Delete and make again an object whose immutable field changes, unless it holds data'),
  createNamespace: toggle("Create the release's namespace if it is missing"),
  ifRevision,
  failOnDrift: toggle('Change nothing if the deploy would take back a change made by hand'),
  changeCause: text('TEXT', 'Why this revision is made, as history shows it'),
  fieldManager: FIELD_MANAGER,
  steps: commaList('STEPS', 'Roll out in canary steps, each a number or percentage of pods, as in 1,50%'),
  hold,
  route: text('httproute/NAME', "Make each step a share of this Gateway API route's requests"),
  check: repeated(
    'COMMAND',
    'A shell command that must exit 0; ROLLWRIGHT_PODS names the updated pods; can be repeated',
  ),
  checkHttp: repeated(
    'PORT/PATH',
    'A port and path at which each updated pod must answer 2xx, as in 8080/healthz; can be repeated',
  ),
  checkMetric: repeated(
    "'QUERY < N'",
    'A PromQL query and its limit; $pods, $stablePods and $namespace are filled in; can be repeated',
  ),
  prometheus: text('URL', 'Where to ask for metrics: a URL, or NAMESPACE/SERVICE:PORT'),
  checkInterval: duration(
    'How often checks run during a hold; --check commands do only if this is given (default: 10s)',
  ),
  checkTimeout: duration('How long one check may take (default: 60s)'),
  ...WAITING,
};

export const DIFF_FLAGS = {
  ...FILES,
  ...CHART,
  release: DEPLOY_FLAGS.release,
  prune: toggle('Also show the objects that the files no longer hold'),
  forceReplace: toggle('Show an object whose immutable field changes as replaced'),
  fieldManager: FIELD_MANAGER,
};

export const REMOVE_FLAGS = {
  dryRun: dryRun('Show what would be deleted, and change nothing'),
  ifRevision,
  changeCause: DEPLOY_FLAGS.changeCause,
  ...WAITING,
};

export const RELEASES_FLAGS = { allNamespaces: TARGETS.allNamespaces };

export const ABORT_FLAGS = { force: UNDO_FLAGS.force, keep: UNDO_FLAGS.keep, ...WAITING };

export const PROMOTE_FLAGS = { full: toggle('Skip the remaining steps too') };
