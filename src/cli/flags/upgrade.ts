import { DRIVER_NAMES } from '../../upgrade/drivers/names.js';
import { duration, repeated, text, toggle } from './flag.js';
import { CHART, dryRun, FILES, WAITING } from './groups.js';

export const maxPause = duration('How long writes may stand still before a try is called off (default: 1s)');

export const START_FLAGS = {
  driver: text('ENGINE', `What the StatefulSet runs: ${DRIVER_NAMES.join(', ')}`, { completes: DRIVER_NAMES }),
  image: repeated('IMAGE', 'The new image, as IMAGE or CONTAINER=IMAGE; can be repeated'),
  patch: text(
    'PATCH',
    'A strategic merge patch for the new StatefulSet, as a file or as text; ConfigMaps for it can follow after ---',
    {
      completes: 'files',
    },
  ),
  ...FILES,
  ...CHART,
  chart: {
    ...CHART.chart,
    about: 'The Helm chart to build green from: a folder, a .tgz, REPO/NAME or an oci:// reference',
  },
  release: text('NAME', 'With --chart: the Helm release (default: the one that has the StatefulSet)'),
  allowRestart: toggle("Permit the one restart of blue that a setting needs, such as PostgreSQL's wal_level"),
  maxPause,
  authSecret: text(
    'NAME[:KEY]',
    'The Secret that holds the password, under KEY or "password" (default: look in the pod\'s own settings)',
  ),
  authUser: text('USER', 'The user to log in as'),
  until: text('PHASE', 'Where to stop: prepared, before the traffic moves, or switched (default: switched)', {
    completes: ['prepared', 'switched'],
  }),
  syncSuspended: toggle('Confirm that you have stopped Argo CD or Flux from syncing the StatefulSet and its Services'),
  dryRun: dryRun('Check that the upgrade is possible, print the plan, and change nothing'),
  ...WAITING,
};
