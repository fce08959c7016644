import { when } from '../conditions.js';
import type { HealthRules } from '../types.js';

/** While Knative works, Ready is unknown. It is false only for a failure. */
export const KNATIVE: HealthRules = {
  'knative.dev': (object) => when(object, 'Ready', 'False', 'failed'),
  // Its operator departs from that: Ready is false while its Deployments start.
  'operator.knative.dev': (object) => when(object, 'InstallSucceeded', 'False', 'failed'),
};
