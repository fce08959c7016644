import type { ConnectionOptions } from '../kube/connection/options.js';
import { UPDATE_MANAGER } from '../kube/managed-fields.js';
import { refuseIfUpgrading } from '../locks/upgrade-lock.js';
import { type Edit, tryEdit } from '../rollout/edit.js';
import { restartWorkload, setPaused } from '../rollout/restart.js';
import { addressOf } from '../rollout/workloads.js';
import type { Workload } from '../verdict/types.js';
import { type Call, type ObjectSink, runVerb } from './call.js';
import { changesOf, reportEdits } from './edits.js';
import type { ChangeOptions } from './options.js';
import type { ChangeReport } from './reports.js';
import { REVISIONED, resolveTargets, type Verb } from './targets.js';

type Change = (connection: ConnectionOptions, options?: ChangeOptions & ObjectSink) => Promise<ChangeReport>;

function changing(verb: Verb, edit: (call: Call, workload: Workload, fieldManager: string) => Promise<Edit>): Change {
  return (connection, options = {}) =>
    runVerb(connection, options, changesOf(false), async (call) => {
      const targets = await resolveTargets(call, verb, options);
      await refuseIfUpgrading(
        call.client,
        targets.map(({ workload }) => addressOf(workload)),
      );
      const fieldManager = options.fieldManager || UPDATE_MANAGER;
      const edits = targets.map(({ workload }) => tryEdit(workload, () => edit(call, workload, fieldManager)));
      return reportEdits(call, await Promise.all(edits), options.wait ? 'wait' : 'accept', options);
    });
}

export const restart = changing({ name: 'restart', kinds: REVISIONED }, restartWorkload);

export const pause = changing({ name: 'pause', kinds: ['Deployment'] }, (call, workload, fieldManager) =>
  setPaused(call, workload, true, fieldManager),
);

export const resume = changing({ name: 'resume', kinds: ['Deployment'] }, (call, workload, fieldManager) =>
  setPaused(call, workload, false, fieldManager),
);
