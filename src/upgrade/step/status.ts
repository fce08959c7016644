import { formatTimestamp } from '../../base/duration.js';
import type { Upgrade } from '../resource/upgrade.js';
import type { Failure, Phase, State, UpgradeRecord, UpgradeStatus } from '../resource/schema.js';
import { rollbackObstacle } from './switched.js';
import type { Observed, Outlook } from './types.js';

type Condition = NonNullable<UpgradeStatus['conditions']>[number];

export interface News {
  record: UpgradeRecord;
  /** None while there is more to do at once. */
  outlook?: Outlook | undefined;
  failure?: Failure[] | undefined;
  warnings: readonly string[];
}

const WARNINGS_KEPT = 30;
const BEFORE_SWITCH: readonly Phase[] = ['Checking', 'Provisioning', 'Replicating', 'Prepared'];
/** The phases in which each wish is met. */
const MET: Readonly<Record<State, readonly Phase[]>> = {
  Prepared: ['Prepared', 'Switched'],
  Switched: ['Switched'],
  Committed: ['Committed'],
  RolledBack: ['RolledBack'],
};
const DOING: Readonly<Partial<Record<Phase, string>>> = {
  Checking: 'checking',
  Provisioning: 'creating green',
  Replicating: 'copying the data',
  Prepared: 'green is ready',
  Switching: 'switching',
  Switched: 'green serves',
  Committing: 'removing the old StatefulSet',
  RollingBack: 'rolling back',
};

/** The second switchover of `--keep-name` is part of the commit, however it ends. */
function phaseOf({ stage, isSecond }: UpgradeRecord): Phase {
  if (!isSecond) return stage;
  return stage === 'Committed' || stage === 'RolledBack' ? 'Committed' : 'Committing';
}

function servingOf({ stage, handover, blue, green }: UpgradeRecord): string | undefined {
  const isGreen = handover
    ? (handover.to === 'green') === (handover.stage === 'Promoting')
    : ['Switched', 'Committing', 'Committed'].includes(stage);
  return (isGreen ? green : blue)?.name;
}

export function conditionIn({ status }: Upgrade, type: 'Ready' | 'Progressing'): Condition['status'] | undefined {
  return status?.conditions?.find((condition) => condition.type === type)?.status;
}

/** Whether the reconciler has come to rest on the spec as it is now. */
export function isAtRest(upgrade: Upgrade): boolean {
  const { metadata, status } = upgrade;
  return status?.observedGeneration === metadata.generation && conditionIn(upgrade, 'Progressing') === 'False';
}

/** The status that goes with a record: the same facts, for people and for `kubectl wait`. */
export function statusOf(
  { metadata, spec, status: old }: Upgrade,
  observed: Pick<Observed, 'now' | 'blue' | 'green'>,
  news: News,
): UpgradeStatus {
  const { record, outlook, failure = old?.failure } = news;
  const phase = phaseOf(record);
  const isGoingOn = old?.record.stage === record.stage && old.refusal === undefined;
  const opening = phase === 'Refused' ? record.obstacles?.join('\n') : DOING[record.stage];
  const message = outlook?.message ?? (isGoingOn ? old.message : (opening ?? phase));
  const obstacle = phase === 'Switched' ? rollbackObstacle({ ...observed, record }) : undefined;
  const rollbackAvailable =
    BEFORE_SWITCH.includes(phase) || phase === 'Switching' || (phase === 'Switched' && !obstacle);
  const isResting = outlook?.isAtRest ?? false;
  const isFailed = failure !== undefined || phase === 'Refused';
  const follower = observed[record.stage === 'Switched' ? 'blue' : 'green'].view?.progress;
  const copy = BEFORE_SWITCH.includes(record.stage) ? follower : undefined;
  const copied = copy ?? old?.progress;

  const condition = (type: string, holds: boolean, detail = message): Condition => {
    const status = holds ? 'True' : 'False';
    const before = old?.conditions?.find((one) => one.type === type && one.status === status);
    const lastTransitionTime = before?.lastTransitionTime ?? formatTimestamp(observed.now);
    return {
      type,
      status,
      reason: phase,
      message: detail,
      lastTransitionTime,
      observedGeneration: metadata.generation,
    };
  };
  return {
    observedGeneration: metadata.generation,
    phase,
    message,
    serving: servingOf(record) ?? metadata.name,
    rollbackAvailable,
    rollbackObstacle: obstacle,
    refusal: outlook?.refusal,
    failure,
    progress: copied && {
      bytesCopied: copied.bytesCopied,
      bytesTotal: copied.bytesTotal,
      lagBytes: follower?.lagBytes,
    },
    warnings: [...new Set([...(old?.warnings ?? []), ...news.warnings])].slice(-WARNINGS_KEPT),
    conditions: [
      condition(
        'Ready',
        isResting &&
          MET[spec.state].includes(phase) &&
          !outlook?.refusal &&
          !outlook?.isUnwell &&
          (!isFailed || spec.state === 'RolledBack'),
      ),
      condition('Progressing', !isResting),
      condition('RollbackAvailable', rollbackAvailable, obstacle ?? ''),
      condition('Failed', isFailed, isFailed ? (failure?.[0]?.message ?? message) : ''),
    ],
    record,
  };
}
