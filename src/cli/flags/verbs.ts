import { commaList, count, duration, type Flag, readBoolean, readCount, repeated, text, toggle } from './flag.js';
import { dryRun, FIELD_MANAGER, FILES, OUTPUT, TARGETS, WAITING } from './groups.js';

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

export const STATUS_FLAGS = {
  watch: toggle('Wait for the verdict; false gives that of this moment (default: true)', { short: 'w' }),
  revision: count('Follow this revision, and end as superseded if another replaces it'),
  ...TARGETS,
  ...WAITING,
};

export const PODS_FLAGS = {
  watch: toggle('Go on printing each change', { short: 'w' }),
  timeout: duration('How long to watch (default: no limit)'),
  grace: duration('How long an outage of the API server is ridden out (default: 60s)'),
  ...TARGETS,
};

export const HISTORY_FLAGS = {
  revision: count('Show this revision, with its pod template'),
  diff,
  ...TARGETS,
  ...OUTPUT,
};

export const UNDO_FLAGS = {
  toRevision: count('The revision to go back to (default: the last good one)'),
  dryRun: dryRun('Change nothing: server (the default) has the API server check it, client sends no write'),
  wait: toggle('Wait for the verdict (default: true)'),
  ...TARGETS,
  ...WAITING,
  ...OUTPUT,
};

export const CHANGE_FLAGS = {
  wait: toggle('Wait for the verdict'),
  fieldManager: FIELD_MANAGER,
  ...TARGETS,
  ...WAITING,
  ...OUTPUT,
};

export const DEPLOY_FLAGS = {
  ...FILES,
  release: text('NAME', "The release's name (default: the one its objects record, else its first workload's)"),
  dryRun: dryRun('Have the API server check every object, show the diffs, and change nothing'),
  rollback: toggle('Restore on failure; false leaves that to undo (default: true)'),
  prune: toggle("Delete the release's objects that the files no longer hold"),
  fieldManager: FIELD_MANAGER,
  steps: commaList('STEPS', 'How many pods get the new revision at each stop, as in 1,50%'),
  hold: duration('How long to stay at each of --steps (default: 30s)'),
  check: repeated('COMMAND', 'A shell command that must exit 0, with the pods in ROLLWRIGHT_PODS; can be repeated'),
  checkHttp: repeated('PORT/PATH', 'Must answer 2xx on each updated pod; can be repeated'),
  checkTimeout: duration('How long one check may take (default: 60s)'),
  ...WAITING,
};
