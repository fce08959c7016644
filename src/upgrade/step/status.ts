import { formatTimestamp } from '../../base/duration.js';
import type { UpgradeRecord } from '../resource/record.js';
import { switchoverIn } from '../resource/record.js';
import { decodeRecord, encodeRecord } from '../resource/record-format.js';
import type { DesiredState, Failure, Phase, UpgradeStatus } from '../resource/schema.js';
import type { Upgrade } from '../resource/upgrade.js';
import { rollbackBlocker } from './blockers.js';
import type { Observed, StatusSummary } from './types.js';

type Condition = NonNullable<UpgradeStatus['conditions']>[number];

export interface StatusUpdate {
  record: UpgradeRecord;
  /** None while there is more to do at once. */
  summary?: StatusSummary | undefined;
  failure?: Failure[] | undefined;
  warnings: readonly string[];
}

const WARNINGS_KEPT = 30;
const BEFORE_SWITCH: readonly Phase[] = ['Checking', 'Provisioning', 'Replicating', 'Prepared'];
/** The phases in which each desired state is reached. */
const REACHED_IN: Readonly<Record<DesiredState, readonly Phase[]>> = {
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
function phaseOf({ stage, isRenaming }: UpgradeRecord): Phase {
  if (!isRenaming) return stage;
  return stage === 'Committed' || stage === 'RolledBack' ? 'Committed' : 'Committing';
}

function servingOf(record: UpgradeRecord): string | undefined {
  const switchover = switchoverIn(record);
  const isGreen = switchover
    ? (switchover.to === 'green') === (switchover.stage === 'Promoting')
    : ['Switched', 'Committing', 'Committed'].includes(record.stage);
  return (isGreen ? record.green : record.blue)?.name;
}

/** The status that goes with a record: the same facts, for people and for `kubectl wait`. */
export function statusOf(
  { metadata, spec, status: old }: Upgrade,
  observed: Pick<Observed, 'now' | 'blue' | 'green'>,
  update: StatusUpdate,
): UpgradeStatus {
  const { record, summary, failure = old?.failure } = update;
  const phase = phaseOf(record);
  const isGoingOn = old !== undefined && decodeRecord(old.record).stage === record.stage && old.refusal === undefined;
  const opening = record.stage === 'Refused' ? record.errors.join('\n') : DOING[record.stage];
  const message = summary?.message ?? (isGoingOn ? old.message : (opening ?? phase));
  const blocker =
    record.stage === 'Switched' && !record.isRenaming ? rollbackBlocker({ ...observed, record }) : undefined;
  const rollbackAvailable =
    BEFORE_SWITCH.includes(phase) || phase === 'Switching' || (phase === 'Switched' && !blocker);
  const isIdle = summary?.isIdle ?? false;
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
    rollbackObstacle: blocker,
    refusal: summary?.refusal,
    failure,
    progress: copied && {
      bytesCopied: copied.bytesCopied,
      bytesTotal: copied.bytesTotal,
      lagBytes: follower?.lagBytes,
    },
    warnings: [...new Set([...(old?.warnings ?? []), ...update.warnings])].slice(-WARNINGS_KEPT),
    conditions: [
      condition(
        'Ready',
        isIdle &&
          REACHED_IN[spec.state].includes(phase) &&
          !summary?.refusal &&
          !summary?.isDegraded &&
          (!isFailed || spec.state === 'RolledBack'),
      ),
      condition('Progressing', !isIdle),
      condition('RollbackAvailable', rollbackAvailable, blocker ?? ''),
      condition('Failed', isFailed, isFailed ? (failure?.[0]?.message ?? message) : ''),
    ],
    record: encodeRecord(record),
  };
}
