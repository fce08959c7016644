// Whether a command is allowed, and what it changes in the Upgrade's spec. `step` acts only on the spec.

import { sameJson } from '../../base/equality.js';
import { isFinal } from '../../locks/upgrade-objects.js';
import type { CommitOptions, SwitchedRecord } from '../resource/record.js';
import type { UpgradeSpec } from '../resource/schema.js';
import type { Upgrade } from '../resource/upgrade.js';
import { isIdle } from '../resource/upgrade.js';
import { commitBlocker, mayRefill, permanentRollbackBlocker } from './blockers.js';
import type { UpgradeObservation } from './types.js';

export type Command =
  | { action: 'switch' }
  | { action: 'rollback'; force: boolean; deleteVolumes: boolean }
  | ({ action: 'commit' } & CommitOptions);

export type CommandDecision =
  | { type: 'refuse'; message: string }
  | { type: 'update'; spec: Partial<UpgradeSpec> }
  /** The Upgrade is on that way already. */
  | { type: 'follow' };

/** What went with an earlier desired state must not apply to the next. */
const NO_OPTIONS = { force: false, keepName: false, deleteVolumes: false, deleteGreenVolumes: false };

const FOLLOW: CommandDecision = { type: 'follow' };
const refuse = (message: string) => ({ type: 'refuse', message }) as const;
const update = (spec: Partial<UpgradeSpec>) => ({ type: 'update', spec }) as const;

/** A `start` while an Upgrade is open resumes it, unless that is to another green or is already ending. */
export function decideResume(
  { metadata: { name, namespace }, spec, status }: Upgrade,
  wanted: UpgradeSpec,
): Exclude<CommandDecision, { type: 'follow' }> {
  const green = ({ images = [], patch, configMaps, files, auth }: UpgradeSpec) => ({
    images,
    patch,
    configMaps,
    files,
    auth,
  });
  const isEnding = (spec.state === 'Committed' || spec.state === 'RolledBack') && !status?.refusal;
  if (!isEnding && sameJson(green(spec), green(wanted)))
    return update({ ...NO_OPTIONS, state: status?.phase === 'Switched' ? 'Switched' : wanted.state });
  const problem = isEnding ? `is on its way to ${spec.state}` : 'was started with other arguments';
  return refuse(
    `an upgrade of statefulset/${name} is open, and ${problem}; see: rollwright upgrade status ${name} -n ${namespace}`,
  );
}

/** Refusing a commit would leave the writes stopped, if the switch was cut short. So that is finished first. */
export function waitsForSwitch({ action }: Command, { status }: Upgrade): boolean {
  return action === 'commit' && status?.phase === 'Switching';
}

/** Whether `decideCommand` must be shown how the two sides stand. */
export function needsObservation(command: Command, { status }: Upgrade): boolean {
  return (
    status?.phase === 'Switched' && (command.action === 'commit' || (command.action === 'rollback' && !command.force))
  );
}

function whatForceDoes(switched: UpgradeObservation<SwitchedRecord>): string {
  if (mayRefill(switched)) return ". --force first copies green's data to blue, which can lengthen the pause";
  return switched.blue.view?.isWiped ? '' : '. --force goes back all the same';
}

export function decideCommand(
  command: Command,
  { metadata: { name, namespace }, spec, status }: Upgrade,
  switched: UpgradeObservation<SwitchedRecord> | undefined,
): CommandDecision {
  const phase = status?.phase ?? 'Checking';
  const isCommitting = phase === 'Committing' || phase === 'Committed';
  const isGoingBack = phase === 'RollingBack' || phase === 'RolledBack' || phase === 'Refused';
  const standing = `upgrade ${name} is ${phase}`;
  if (command.action !== 'rollback' && isGoingBack)
    return refuse(`${standing}, so there is nothing to ${command.action}`);
  switch (command.action) {
    case 'switch':
      return isCommitting || (spec.state === 'Committed' && !status?.refusal)
        ? FOLLOW
        : update({ ...NO_OPTIONS, state: 'Switched' });
    case 'rollback': {
      const { force, deleteVolumes: deleteGreenVolumes } = command;
      if (isCommitting)
        return refuse(`${standing}, so blue is gone or going; to go back, start an upgrade to the old image`);
      if (isFinal(phase) && deleteGreenVolumes && !spec.deleteGreenVolumes)
        return refuse(`${standing} already; delete any claims that green has left with kubectl`);
      const asked = { ...(force && { force }), ...(deleteGreenVolumes && { deleteGreenVolumes }) };
      if (isGoingBack) return Object.keys(asked).length > 0 && !isFinal(phase) ? update(asked) : FOLLOW;
      const blocker = switched && permanentRollbackBlocker(switched);
      return blocker
        ? refuse(`a rollback would lose writes: ${blocker}${whatForceDoes(switched)}`)
        : update({ state: 'RolledBack', force, deleteGreenVolumes });
    }
    case 'commit': {
      const options = { keepName: command.keepName, deleteVolumes: command.deleteVolumes };
      const begun = (status?.record.version2 ?? status?.record)?.commit;
      const differs = begun && (options.keepName || options.deleteVolumes) && !sameJson(begun, options);
      if (isCommitting) return differs ? refuse(`${standing} already, with other flags`) : FOLLOW;
      if (!switched)
        return refuse(
          `${standing}, and only one that is Switched can be committed; run: rollwright upgrade switch ${name} -n ${namespace}`,
        );
      const blocker = commitBlocker({ ...switched, desired: { ...switched.desired, ...options } });
      return blocker ? refuse(blocker) : update({ state: 'Committed', ...options });
    }
  }
}

/** Left in the spec, a rollback or commit that the reconciler has refused would happen whenever the reason went away. */
export function withdrawal({ action }: Command, upgrade: Upgrade): Partial<UpgradeSpec> | undefined {
  const isRefused = action !== 'switch' && isIdle(upgrade) && upgrade.status?.refusal !== undefined;
  return isRefused ? { ...NO_OPTIONS, state: 'Switched' } : undefined;
}
