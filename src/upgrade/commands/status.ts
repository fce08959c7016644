import type { Run } from '../../rollout/run.js';
import { findUpgrade } from '../resource/requests.js';
import type { UpgradeName } from '../resource/upgrade.js';
import { followUpgrade } from './follow.js';
import type { UpgradeResult } from './report.js';
import { reportOn } from './report.js';

/** With `watch`, it carries the upgrade on if nobody else does. */
export async function upgradeStatus(
  run: Run,
  name: UpgradeName,
  watch: boolean,
  interrupt: AbortSignal,
): Promise<UpgradeResult> {
  const upgrade = await findUpgrade(run.client, name);
  return reportOn(run, 'status', upgrade, watch ? await followUpgrade(run, upgrade, interrupt) : { upgrade });
}
