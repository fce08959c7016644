import type { Check } from '../model.js';
export const DEPLOY_CHECKS: readonly Check[] = [];
