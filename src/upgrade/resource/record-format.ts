// Between the record and its fields in `v1alpha1`, whose names are fixed.
import { InvalidError } from '../../kube/errors.js';
import { type Switchover, switchoverIn, type Task, type UpgradeRecord } from './record.js';
import type { StoredRecord } from './schema.js';

const STORED_TASKS = {
  provision: 'provision',
  compare: 'compare',
  saveBlueManifest: 'saveHome',
  cleanUp: 'tidy',
} as const satisfies Record<Task, string>;

const TASKS = Object.keys(STORED_TASKS) as Task[];

function decodeSwitchover(stored: NonNullable<StoredRecord['handover']>): Switchover {
  const { fromIncarnation, toIncarnation, isTouched, ...same } = stored;
  return { ...same, fromRunId: fromIncarnation, toRunId: toIncarnation, hasBumpedServices: isTouched };
}

function encodeSwitchover({ fromRunId, toRunId, hasBumpedServices, ...same }: Switchover): StoredRecord['handover'] {
  return { ...same, fromIncarnation: fromRunId, toIncarnation: toRunId, isTouched: hasBumpedServices };
}

/** Throws an `InvalidError` for a record that lacks what its stage needs. */
export function decodeRecord(stored: StoredRecord = { stage: 'Checking' }): UpgradeRecord {
  const { stage, obstacles: errors = [], rehearsedAt, attempts, notBefore } = stored;
  const required = <Field extends keyof StoredRecord>(field: Field): NonNullable<StoredRecord[Field]> => {
    const value = stored[field];
    if (value === undefined)
      throw new InvalidError(`status.record.${field} is missing, which the stage ${stage} needs`);
    return value;
  };
  const started = () => ({
    blue: required('blue'),
    green: required('green'),
    port: required('port'),
    leader: required('leader'),
    services: required('services'),
    podSelector: stored.podSelector,
    managedBy: stored.managedBy,
    needsCleanup: stored.needsTidy,
    notes: stored.notes ?? {},
    done: TASKS.filter((task) => stored.done?.includes(STORED_TASKS[task])),
    hasMisroutedClients: stored.hasStrays,
    isRenaming: stored.isSecond,
    commit: stored.commit,
  });
  const trying = () => ({ ...started(), rehearsedAt, attempts, notBefore });
  const promoted = () => ({ promotedRunId: required('promotedIncarnation'), loss: stored.loss });
  switch (stage) {
    case 'Checking':
    case 'Refused':
      return { stage, errors };
    case 'Provisioning':
    case 'Replicating':
    case 'Prepared':
      return { stage, ...trying(), errors };
    case 'Switching':
      return { stage, ...trying(), switchover: decodeSwitchover(required('handover')) };
    case 'Switched':
      return { stage, ...trying(), ...promoted() };
    case 'Committing':
      return { stage, ...started(), ...promoted(), commit: required('commit') };
    case 'RollingBack':
      return stored.handover
        ? { stage, ...trying(), ...promoted(), switchover: decodeSwitchover(stored.handover) }
        : { stage, ...started(), promotedRunId: stored.promotedIncarnation };
    case 'Committed':
      return { stage, ...started() };
    case 'RolledBack':
      return stored.port === undefined ? { stage } : { stage, ...started() };
  }
}

export function encodeRecord(record: UpgradeRecord): StoredRecord {
  const { stage, blue, green, podSelector, port, leader, services, managedBy, notes, commit } = record;
  const switchover = switchoverIn(record);
  const tries: Pick<StoredRecord, 'stage' | 'rehearsedAt' | 'attempts' | 'notBefore' | 'loss'> = record;
  const { rehearsedAt, attempts, notBefore, loss } = tries;
  return {
    ...{ stage, blue, green, podSelector, port, leader, services, managedBy, notes, commit },
    ...{ rehearsedAt, attempts, notBefore, loss },
    needsTidy: record.needsCleanup,
    done: record.done?.map((task) => STORED_TASKS[task]),
    hasStrays: record.hasMisroutedClients,
    isSecond: record.isRenaming,
    obstacles: 'errors' in record ? record.errors : undefined,
    handover: switchover && encodeSwitchover(switchover),
    promotedIncarnation: 'promotedRunId' in record ? record.promotedRunId : undefined,
  };
}
