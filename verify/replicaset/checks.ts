import type { Check } from '../model.js';
export const REPLICA_SET_CHECKS: readonly Check[] = [];
