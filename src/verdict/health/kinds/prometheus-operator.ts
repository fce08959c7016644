import { valueAt } from '../../../base/json.js';
import { when } from '../conditions.js';
import type { HealthRules } from '../types.js';

/** `Available` is `Degraded` while some pods are not ready, and false while none is, as on every first start. */
export const PROMETHEUS_OPERATOR: HealthRules = {
  'monitoring.coreos.com': (object) => {
    if (valueAt(object, 'spec', 'replicas') === 0) return { state: 'suspended', message: 'it has no replicas' };
    return when(object, 'Reconciled', 'False', 'failed');
  },
};
