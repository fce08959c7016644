// Between the record and its two stored versions, whose names are fixed. docs/formats.md says when each is written.

import { InvalidError } from '../../kube/errors.js';
import type { Switchover, Task, UpgradeRecord } from './record.js';
import type { RecordFields, StoredRecord } from './schema.js';

const VERSION_1_TASKS = {
  provision: 'provision',
  compare: 'compare',
  saveBlueManifest: 'saveHome',
  cleanUp: 'tidy',
} as const satisfies Partial<Record<Task, string>>;

const TASKS = Object.keys(VERSION_1_TASKS) as (keyof typeof VERSION_1_TASKS)[];

function fromVersion1({ stage, version2: _, done, handover, ...stored }: StoredRecord): RecordFields {
  if (stage === 'Version2') throw new InvalidError('status.record.version2 is missing');
  const { isSecond, needsTidy, obstacles, hasStrays, promotedIncarnation, ...same } = stored;
  const switchoverOf = ({ fromIncarnation, toIncarnation, isTouched, ...rest }: NonNullable<typeof handover>) => ({
    ...rest,
    ...{ fromRunId: fromIncarnation, toRunId: toIncarnation, hasBumpedServices: isTouched },
  });
  return {
    ...same,
    ...{ stage, isRenaming: isSecond, needsCleanup: needsTidy, errors: obstacles },
    ...{ hasMisroutedClients: hasStrays, promotedRunId: promotedIncarnation },
    done: TASKS.filter((task) => done?.includes(VERSION_1_TASKS[task])),
    switchover: handover && switchoverOf(handover),
  };
}

function toVersion1({ done, switchover, clonesFollowers: _, ...fields }: RecordFields): StoredRecord {
  const { isRenaming, needsCleanup, errors, hasMisroutedClients, promotedRunId, ...same } = fields;
  const handoverOf = ({ fromRunId, toRunId, hasBumpedServices, ...rest }: Switchover) => ({
    ...rest,
    ...{ fromIncarnation: fromRunId, toIncarnation: toRunId, isTouched: hasBumpedServices },
  });
  return {
    ...same,
    ...{ isSecond: isRenaming, needsTidy: needsCleanup, obstacles: errors },
    ...{ hasStrays: hasMisroutedClients, promotedIncarnation: promotedRunId },
    done: done && TASKS.filter((task) => done.includes(task)).map((task) => VERSION_1_TASKS[task]),
    handover: switchover && handoverOf(switchover),
  };
}

/** Throws an `InvalidError` for a record that lacks what its stage needs. */
export function decodeRecord(stored: StoredRecord = { stage: 'Checking' }): UpgradeRecord {
  const fields = stored.version2 ?? fromVersion1(stored);
  const { stage, errors = [], rehearsedAt, attempts, notBefore, switchover, promotedRunId } = fields;
  const required = <Field extends keyof RecordFields>(field: Field): NonNullable<RecordFields[Field]> => {
    const value = fields[field];
    if (value === undefined) throw new InvalidError(`status.record lacks ${field}, which the stage ${stage} needs`);
    return value;
  };
  const started = () => ({
    ...{ blue: required('blue'), green: required('green'), services: required('services') },
    ...{ port: required('port'), leader: required('leader'), notes: fields.notes ?? {}, done: fields.done ?? [] },
    ...{ podSelector: fields.podSelector, managedBy: fields.managedBy, needsCleanup: fields.needsCleanup },
    ...{ hasMisroutedClients: fields.hasMisroutedClients, isRenaming: fields.isRenaming, commit: fields.commit },
    ...(stored.version2 && { version: 2 as const, clonesFollowers: fields.clonesFollowers }),
  });
  const trying = () => ({ ...started(), rehearsedAt, attempts, notBefore });
  const promoted = () => ({ promotedRunId: required('promotedRunId'), loss: fields.loss });
  switch (stage) {
    case 'Checking':
    case 'Refused':
      return { stage, errors };
    case 'Provisioning':
    case 'Replicating':
    case 'Prepared':
      return { stage, ...trying(), errors };
    case 'Switching':
      return { stage, ...trying(), switchover: required('switchover') };
    case 'Switched':
      return { stage, ...trying(), ...promoted() };
    case 'Committing':
      return { stage, ...started(), ...promoted(), commit: required('commit') };
    case 'RollingBack':
      return switchover ? { stage, ...trying(), ...promoted(), switchover } : { stage, ...started(), promotedRunId };
    case 'Committed':
      return { stage, ...started() };
    case 'RolledBack':
      return fields.port === undefined ? { stage } : { stage, ...started() };
  }
}

export function encodeRecord({ version, ...fields }: UpgradeRecord): StoredRecord {
  return version === 2 ? { stage: 'Version2', version2: fields } : toVersion1(fields);
}
