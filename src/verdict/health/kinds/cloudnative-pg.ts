import { textAt } from '../conditions.js';
import type { HealthRules } from '../types.js';

/** A Cluster's phase is a sentence. These are from the ones in which the operator has stopped. */
const STOPPED = /unrecoverable|cannot|unable|invalid/i;

export const CLOUDNATIVE_PG: HealthRules = {
  'postgresql.cnpg.io/Cluster': (object) => {
    if (textAt(object, 'metadata', 'annotations', 'cnpg.io/hibernation') === 'on')
      return { state: 'suspended', message: 'it is hibernated' };
    if (textAt(object, 'metadata', 'annotations', 'cnpg.io/reconciliationLoop') === 'disabled')
      return { state: 'suspended', message: 'its reconciliation is disabled' };
    const [phase, why] = [textAt(object, 'status', 'phase'), textAt(object, 'status', 'phaseReason')];
    if (!phase) return undefined;
    const message = `${phase}${why && `: ${why}`}`;
    if (phase === 'Cluster in healthy state') return { state: 'ready', message };
    if (phase === 'Waiting for user action') return { state: 'suspended', message };
    return { state: STOPPED.test(phase) ? 'failed' : 'progressing', message };
  },
};
