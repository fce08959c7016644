import { when } from '../conditions.js';
import type { HealthRules } from '../types.js';

/** `Active` says only whether there is load. `Fallback` means that a scaler keeps failing, though Ready may be true. */
export const KEDA: HealthRules = {
  'keda.sh': (object) =>
    when(object, 'Paused', 'True', 'suspended') ??
    when(object, 'Ready', 'False', 'failed') ??
    when(object, 'Fallback', 'True', 'failed'),
};
