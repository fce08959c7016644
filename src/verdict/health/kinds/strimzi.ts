import { conditionIn, when } from '../conditions.js';
import type { HealthRules } from '../types.js';

/** In place of a false `Ready`, Strimzi sets `NotReady`: with the reason Creating at first, and else for an error. */
export const STRIMZI: HealthRules = {
  'strimzi.io': (object) =>
    when(object, 'ReconciliationPaused', 'True', 'suspended') ??
    when(object, 'NotReady', 'True', conditionIn(object, 'NotReady')?.reason === 'Creating' ? 'progressing' : 'failed'),
};
