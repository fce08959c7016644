import type { CommandResult } from '../../rollout/reports.js';
import type { Run, UpgradeState } from '../../rollout/run.js';
import { warning } from '../../rollout/run.js';
import { verdictOn } from '../../rollout/server-errors.js';
import { describeVerdict } from '../../verdict/summary.js';
import type { Cause, Verdict } from '../../verdict/types.js';
import { conditionIn, isFinal, isIdle, recordOf, type Upgrade } from '../resource/upgrade.js';
import { rollbackBlocker } from '../step/blockers.js';
import type { Command } from '../step/commands.js';
import { manifestsAfter } from './committed-manifests.js';
import type { Followed } from './follow.js';
import { observeSwitched } from './inspect.js';
import { stateOf } from './state.js';

type CommandName = 'start' | 'status' | Command['action'];

interface NextCommand {
  command: string;
  purpose: string;
}

export interface UpgradeResult extends CommandResult {
  upgrade?: UpgradeState;
  plan?: string[];
  next?: NextCommand[];
  manifests?: object[];
}

function nextCommands(
  { namespace, name, phase, rollbackAvailable }: UpgradeState,
  managedBy: string | undefined,
): NextCommand[] {
  const run = (verb: string, purpose: string, flags = '') => ({
    command: `rollwright upgrade ${verb} ${name} -n ${namespace}${flags}`,
    purpose,
  });
  const keepName = run('commit', "end under the old name, deleting blue's volumes", ' --keep-name --delete-volumes');
  switch (phase) {
    case 'Refused':
    case 'Committed':
    case 'RolledBack':
      return [];
    case 'Prepared':
      return [run('switch', 'move the traffic to green'), run('rollback', 'remove green')];
    case 'Switched':
      return [
        ...(managedBy ? [] : [run('commit', 'remove blue, and keep its volumes')]),
        keepName,
        rollbackAvailable
          ? run('rollback', 'go back, with every write')
          : run('rollback', 'go back, even if that loses writes', ' --force'),
      ];
    default:
      return [run('status', 'go on with it')];
  }
}

export function refusalOf(name: string, errors: readonly string[]): string {
  return errors.length === 1
    ? `${errors[0]}`
    : [`statefulset/${name} cannot be upgraded:`, ...errors.map((error) => `- ${error}`)].join('\n');
}

/** `failed` is the verdict on a green that has failed. */
function outcomeOf(
  action: CommandName,
  upgrade: Upgrade,
  failed: Verdict | undefined,
  isGreenDown: boolean,
): CommandResult {
  const { phase, message, serving, name } = stateOf(upgrade);
  const [refusal, record] = [upgrade.status?.refusal, recordOf(upgrade)];
  const isOpen = !isFinal(upgrade.status?.phase);
  const standing = `upgrade ${name} is ${phase}: ${message}`;
  if (record.stage === 'Refused') return { outcome: 'invalid', message: refusalOf(name, record.errors) };
  if (!isIdle(upgrade) && isOpen) {
    return failed && phase === 'RollingBack'
      ? { outcome: 'rollback-incomplete', message: `${describeVerdict(failed)}; ${standing}` }
      : { outcome: 'progressing', message: standing };
  }
  if (refusal)
    return { outcome: action === 'rollback' || action === 'commit' ? 'invalid' : 'blocked', message: refusal };
  const isMet = conditionIn(upgrade, 'Ready') === 'True';
  if (!isMet && isOpen && phase !== 'Switched') return { outcome: 'blocked', message: standing };
  if (failed && action !== 'rollback') {
    return {
      outcome: 'failed',
      message: `${describeVerdict(failed)}${phase === 'Switched' ? '' : `; statefulset/${serving} serves, with all the data`}`,
    };
  }
  if (isGreenDown) return { outcome: 'blocked', message: `statefulset/${serving} should serve, but takes no writes` };
  if (phase === 'Switched' && !isMet) return { outcome: 'blocked', message };
  if (phase === 'RolledBack' && (action === 'start' || action === 'switch'))
    return { outcome: 'superseded', message: `someone else rolled upgrade ${name} back` };
  return {
    outcome: 'complete',
    message: `upgrade ${name} is ${phase}: ${phase === 'Prepared' ? message : `statefulset/${serving} serves`}`,
  };
}

/** Green's verdict where it failed: as this process saw it, with its logs, or else from the status. */
function failedGreen({ metadata: { namespace }, status }: Upgrade, seen: Verdict | undefined): Verdict[] {
  if (!status?.failure) return [];
  if (seen?.outcome === 'failed') return [seen];
  const causes = status.failure.map((failure) => ({ ...failure, fatal: true }) as Cause);
  return [
    verdictOn(
      { kind: 'StatefulSet', metadata: { namespace, name: recordOf({ status }).green?.name } },
      'failed',
      causes[0]?.message ?? 'failed',
      causes,
    ),
  ];
}

/** How a command has left the Upgrade that it `found`. It only reads. */
export async function reportOn(
  { client, emit }: Run,
  action: CommandName,
  found: Upgrade,
  { upgrade, green }: Followed,
): Promise<UpgradeResult> {
  const { name, deletionTimestamp } = found.metadata;
  if (!upgrade)
    return {
      outcome: deletionTimestamp && action !== 'start' ? 'complete' : 'superseded',
      message: `upgrade ${name} was deleted`,
    };
  const { status } = upgrade;
  // What the status says of a rollback may be old, so the servers are asked.
  const sides = await observeSwitched(client, upgrade);
  const blocker = sides && rollbackBlocker(sides);
  for (const service of sides?.services.filter(({ leadsTo }) => !leadsTo.green) ?? [])
    emit(warning(`service/${service.name} no longer leads to statefulset/${status?.serving} alone`));
  const state = {
    ...stateOf(upgrade),
    ...(sides && { rollbackAvailable: !blocker, rollbackObstacle: blocker ?? null }),
  };
  const failing = sides?.green.health === 'failed' && sides.greenVerdict ? [sides.greenVerdict] : [];
  const workloads = [...failedGreen(upgrade, green), ...failing];
  const isRenamed = status?.phase === 'Committed' && status.serving !== name;
  const isGreenDown = sides !== undefined && !sides.green.view?.acceptsWrites;
  return {
    ...outcomeOf(action, upgrade, workloads[0], isGreenDown),
    workloads,
    upgrade: state,
    next: nextCommands(state, recordOf(upgrade).managedBy),
    ...(isRenamed && action === 'commit' && { manifests: await manifestsAfter(client, upgrade) }),
  };
}
