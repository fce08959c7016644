import { enumerate } from '../../base/wording.js';
import { imagesOf } from '../../rollout/history.js';
import type { UpgradeState } from '../../rollout/run.js';
import { verdictOn } from '../../rollout/server-errors.js';
import type { Preflight } from '../preflight/preflight.js';
import { isFinal, type Upgrade } from '../resource/upgrade.js';
import type { MovedService, UpgradeSpec } from '../resource/schema.js';
import { conditionIn, isAtRest } from '../step/status.js';
import { describeVerdict } from '../../verdict/summary.js';
import type { Cause, Verdict } from '../../verdict/types.js';
import type { UpgradeOptions } from '../../api/options.js';
import type { Report, UpgradeReport } from '../../api/reports.js';

export function stateOf({ metadata: { namespace, name }, status }: Upgrade): UpgradeState {
  return {
    namespace,
    name,
    phase: status?.phase ?? 'Checking',
    message: status?.message ?? 'not begun yet',
    serving: status?.serving ?? name,
    rollbackAvailable: status?.rollbackAvailable ?? true,
    rollbackObstacle: status?.rollbackObstacle ?? null,
    bytesCopied: status?.progress?.bytesCopied ?? null,
    bytesTotal: status?.progress?.bytesTotal ?? null,
    lagBytes: status?.progress?.lagBytes ?? null,
  };
}

export function nextCommands(
  { namespace, name, phase, rollbackAvailable }: UpgradeState,
  managedBy: string | undefined,
): UpgradeReport['next'] {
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
          : run('rollback', 'go back, and lose writes', ' --force'),
      ];
    default:
      return [run('status', 'go on with it')];
  }
}

export function planOf({ record, blueprint, copiesAfter }: Preflight, { state }: UpgradeSpec): string[] {
  const [blue, green] = [record.blue, record.green].map((side) => `statefulset/${side?.name}`);
  const listed = (services: readonly MovedService[]) =>
    enumerate(
      services.map(({ name }) => `service/${name}`),
      10,
    );
  const { services = [] } = record;
  const moved = listed(services.filter(({ staysWith }) => !staysWith));
  const copies = (blueprint?.configMaps ?? []).map(({ metadata }) => `configmap/${metadata?.name}`);
  const volumes = record.green?.claimTemplates.length ? ['new volumes'] : [];
  return [
    `pin ${listed(services)} to ${blue}`,
    `create ${green} with ${[...imagesOf(blueprint?.statefulSet.spec?.template), ...volumes, ...copies].join(', ')}`,
    copiesAfter
      ? `link ${green} to ${blue}, and copy what cannot be linked`
      : `copy the data from ${blue}, and follow its writes`,
    ...(state === 'Prepared'
      ? []
      : [`stop writes for a moment, move ${moved} to ${green}, and have ${blue} follow it`]),
    ...(copiesAfter && state !== 'Prepared' ? [`copy the rest from ${blue} while ${green} serves`] : []),
  ];
}

export function refusalOf(name: string, obstacles: readonly string[]): string {
  return obstacles.length === 1
    ? `${obstacles[0]}`
    : [`statefulset/${name} cannot be upgraded:`, ...obstacles.map((obstacle) => `- ${obstacle}`)].join('\n');
}

/** `failed` is the verdict on a green that has failed. */
export function outcomeOf(
  action: UpgradeOptions['action'],
  upgrade: Upgrade,
  failed: Verdict | undefined,
  isGreenDown: boolean,
): Pick<Report, 'outcome' | 'message'> {
  const { phase, message, serving, name } = stateOf(upgrade);
  const { refusal, record } = upgrade.status ?? {};
  const isOpen = !isFinal(upgrade.status?.phase);
  const standing = `upgrade ${name} is ${phase}: ${message}`;
  if (phase === 'Refused') return { outcome: 'invalid', message: refusalOf(name, record?.obstacles ?? []) };
  if (!isAtRest(upgrade) && isOpen) {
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
export function failedGreen({ metadata: { namespace }, status }: Upgrade, seen: Verdict | undefined): Verdict[] {
  if (!status?.failure) return [];
  if (seen?.outcome === 'failed') return [seen];
  const causes = status.failure.map((failure) => ({ ...failure, fatal: true }) as Cause);
  return [
    verdictOn(
      { kind: 'StatefulSet', metadata: { namespace, name: status.record.green?.name } },
      'failed',
      causes[0]?.message ?? 'failed',
      causes,
    ),
  ];
}
