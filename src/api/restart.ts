import type { ConnectionOptions } from '../kube/connection/options.js';
import { refuseIfUpgrading } from '../locks/upgrade-lock.js';
import { attempt, type Edit } from '../rollout/edit.js';
import { OWN_MANAGER } from '../rollout/field-sets.js';
import { addressOf } from '../rollout/observer.js';
import { restartWorkload, setPaused } from '../rollout/restart.js';
import type { Workload } from '../verdict/types.js';
import { type Call, type ObjectSink, perform } from './call.js';
import { changesOf, reportEdits } from './edits.js';
import type { ChangeOptions } from './options.js';
import type { ChangeReport } from './reports.js';
import { REVISIONED, resolveTargets, type Verb } from './resolve.js';

type Change = (connection: ConnectionOptions, options?: ChangeOptions & ObjectSink) => Promise<ChangeReport>;

function changing(verb: Verb, edit: (call: Call, workload: Workload, fieldManager: string) => Promise<Edit>): Change {
  return (connection, options = {}) =>
    perform(connection, options, changesOf(false), async (call) => {
      const targets = await resolveTargets(call, verb, options);
      await refuseIfUpgrading(
        call.client,
        targets.map(({ workload }) => addressOf(workload)),
      );
      const fieldManager = options.fieldManager || OWN_MANAGER;
      const edits = targets.map(({ workload }) => attempt(workload, () => edit(call, workload, fieldManager)));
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
