import { InvalidError } from '../../kube/errors.js';
import type { Run } from '../../rollout/run.js';
import { requireCurrentCrd } from '../resource/crd-install.js';
import { findUpgrade, updateSpec } from '../resource/requests.js';
import type { UpgradeSpec } from '../resource/schema.js';
import type { UpgradeName } from '../resource/upgrade.js';
import type { Command } from '../step/commands.js';
import { decideCommand, needsObservation, waitsForSwitch, withdrawal } from '../step/commands.js';
import type { Followed } from './follow.js';
import { followUpgrade } from './follow.js';
import { observeSwitched } from './inspect.js';
import type { UpgradeResult } from './report.js';
import { reportOn } from './report.js';

/** `switch`, `rollback` and `commit`: each updates the Upgrade's spec, if that is allowed, and follows its status. */
export async function updateUpgrade(
  run: Run,
  name: UpgradeName,
  command: Command & Pick<UpgradeSpec, 'limits' | 'maxPause'>,
  interrupt: AbortSignal,
): Promise<UpgradeResult> {
  const { client } = run;
  let upgrade = await findUpgrade(client, name);
  if (waitsForSwitch(command, upgrade)) {
    const followed = await followUpgrade(run, upgrade, interrupt);
    if (followed.upgrade?.status?.phase !== 'Switched') return reportOn(run, command.action, upgrade, followed);
    upgrade = followed.upgrade;
  }
  const conclude = async (followed: Followed) => {
    const spec = followed.upgrade && withdrawal(command, followed.upgrade);
    if (spec) await updateSpec(client, upgrade, spec);
    return reportOn(run, command.action, upgrade, followed);
  };
  try {
    const sides = needsObservation(command, upgrade) ? await observeSwitched(client, upgrade) : undefined;
    const decision = decideCommand(command, upgrade, sides);
    if (decision.type === 'refuse') throw new InvalidError(decision.message);
    if (command.maxPause || (command.action === 'rollback' && command.deleteVolumes))
      await requireCurrentCrd(client, name.namespace);
    interrupt.throwIfAborted();
    const updated =
      decision.type === 'update'
        ? await updateSpec(client, upgrade, { ...decision.spec, limits: command.limits, maxPause: command.maxPause })
        : upgrade;
    return await conclude(await followUpgrade(run, updated, interrupt));
  } catch (error) {
    if (!(error instanceof InvalidError)) throw error;
    return { ...(await conclude({ upgrade })), outcome: 'invalid', message: error.message };
  }
}
