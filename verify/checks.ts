import { DEPLOY_CHECKS } from './deploy/checks.js';
import type { Check } from './model.js';
import { REPLICA_SET_CHECKS } from './replicaset/checks.js';
import { UPGRADE_CHECKS } from './upgrade/checks.js';

export const CHECKS: readonly Check[] = [...REPLICA_SET_CHECKS, ...DEPLOY_CHECKS, ...UPGRADE_CHECKS];
