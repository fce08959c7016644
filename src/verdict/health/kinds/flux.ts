import { conditionIn, textAt, when } from '../conditions.js';
import type { HealthRules } from '../types.js';

/** While Flux works, Ready is unknown. False is a failure that it will try again, unless it only waits for another object. */
export const FLUX: HealthRules = {
  'toolkit.fluxcd.io': (object) => {
    if (textAt(object, 'kind') === 'HelmRepository' && textAt(object, 'spec', 'type') === 'oci')
      return { state: 'ready', message: 'an OCI repository needs no reconciling' };
    const isWaiting = /NotReady$|^Progressing$/.test(conditionIn(object, 'Ready')?.reason ?? '');
    return (
      when(object, 'Ready', 'False', isWaiting ? 'progressing' : 'failed') ?? when(object, 'Ready', 'True', 'ready')
    );
  },
};
