import { DRIVER_NAMES } from '../../upgrade/drivers/names.js';
import { repeated, text, toggle } from './flag.js';
import { dryRun, WAITING } from './groups.js';

export const START_FLAGS = {
  driver: text('ENGINE', `What the StatefulSet runs: ${DRIVER_NAMES.join(', ')}`, { completes: DRIVER_NAMES }),
  image: repeated('IMAGE', "Green's image, as IMAGE or CONTAINER=IMAGE; can be repeated"),
  patch: text('PATCH', 'A strategic merge patch for green, and any ConfigMaps of its own: a file, or the text itself', {
    completes: 'files',
  }),
  authSecret: text('NAME[:KEY]', "The Secret with the password (default: the pod's usual variables; key: password)"),
  authUser: text('USER', 'The user to log in as'),
  until: text('PHASE', 'Where to stop: prepared or switched (default: switched)', {
    completes: ['prepared', 'switched'],
  }),
  syncSuspended: toggle('Your word that Argo CD or Flux leaves the StatefulSet and its Services alone'),
  dryRun: dryRun('Run the preflight, print the plan, and change nothing'),
  ...WAITING,
};
