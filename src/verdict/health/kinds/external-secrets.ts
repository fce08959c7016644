import { conditionsOf, healthFrom, when } from '../conditions.js';
import type { HealthRules } from '../types.js';

export const EXTERNAL_SECRETS: HealthRules = {
  // It has no state in between: Ready is set once a sync has worked or failed.
  'external-secrets.io': (object) => when(object, 'Ready', 'False', 'failed'),
  // Older versions add a condition for each change, so the last one counts.
  'external-secrets.io/ClusterExternalSecret': (object) => {
    const last = conditionsOf(object).at(-1);
    return last && healthFrom(last.type === 'Ready' && last.status === 'True' ? 'ready' : 'failed', last);
  },
};
