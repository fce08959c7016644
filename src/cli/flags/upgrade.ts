import { DRIVER_NAMES } from '../../upgrade/drivers/names.js';
import { repeated, text, toggle } from './flag.js';
import { dryRun, WAITING } from './groups.js';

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
