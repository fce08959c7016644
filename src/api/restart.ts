import type { ConnectionOptions } from '../kube/connection/options.js';
import { UPDATE_MANAGER } from '../kube/managed-fields.js';
import { refuseIfUpgrading } from '../locks/upgrade-lock.js';
import { type Edit, tryEdit } from '../rollout/edit.js';
import { restartWorkload, setPaused } from '../rollout/restart.js';
import { addressOf } from '../rollout/workloads.js';
import type { Workload } from '../verdict/types.js';
import type { VerbResult } from './call.js';
import { type Call, type ObjectSink, runVerb } from './call.js';
import type { Changes } from './edits.js';
import { changesOf, reportEdits } from './edits.js';
import type { ChangeOptions } from './options.js';
import type { ChangeReport } from './reports.js';
import { REVISIONED, releaseOf, releaseVerbsFor, resolveTargets, type Verb } from './targets.js';

type Options = ChangeOptions & ObjectSink;
type WorkloadEdit = (workload: Workload, fieldManager: string) => Promise<Edit>;

async function findEditable(call: Call, verb: Verb, options: Options): Promise<Workload[]> {
  const workloads = (await resolveTargets(call, verb, options)).map(({ workload }) => workload);
  await refuseIfUpgrading(call.client, workloads.map(addressOf));
  return workloads;
}

async function editAll(
  call: Call,
  workloads: readonly Workload[],
  edit: WorkloadEdit,
  options: Options,
): Promise<VerbResult<Changes>> {
  await (await releaseVerbsFor(workloads))?.refuseIfDeploying(call.client, workloads);
  const edits = workloads.map((workload) =>
    tryEdit(workload, () => edit(workload, options.fieldManager || UPDATE_MANAGER)),
  );
  return reportEdits(call, await Promise.all(edits), options.wait ? 'wait' : 'accept', options);
}

export function restart(connection: ConnectionOptions, options: Options = {}): Promise<ChangeReport> {
  return runVerb(connection, options, changesOf(false), async (call) => {
    const workloads = await findEditable(call, { name: 'restart', kinds: REVISIONED }, options);
    return editAll(call, workloads, (workload, fieldManager) => restartWorkload(call, workload, fieldManager), options);
  });
}

function pausing(
  name: 'pause' | 'resume',
): (connection: ConnectionOptions, options?: Options) => Promise<ChangeReport> {
  const isPaused = name === 'pause';
  return (connection, options = {}) =>
    runVerb(connection, options, changesOf(false), async (call) => {
      const workloads = await findEditable(call, { name, kinds: ['Deployment'], takesAnyLeft: true }, options);
      const edit: WorkloadEdit = (workload, fieldManager) => setPaused(call, workload, isPaused, fieldManager);
      const release = releaseOf({ ...call, targets: [] }, options);
      if (!release) return editAll(call, workloads, edit, options);
      const running = await (await import('./release/release.js')).setReleasePaused(call, release, isPaused);
      if (running)
        return {
          outcome: 'complete',
          message: `release/${release.name} is ${isPaused ? `paused: ${running} stays at its canary step, if it has one to come, and no later deploy begins` : 'not paused'}`,
        };
      const result =
        workloads.length > 0 ? await editAll(call, workloads, edit, options) : { outcome: 'complete' as const };
      const message = `release/${release.name} is ${isPaused ? 'paused: no deploy or undo changes it until resume' : 'not paused'}`;
      return result.outcome === 'complete' ? { ...result, message } : result;
    });
}

export const pause = pausing('pause');
export const resume = pausing('resume');
