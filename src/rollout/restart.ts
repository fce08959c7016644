import { randomInt } from 'node:crypto';
import { reference } from '../base/wording.js';
import type { Client } from '../kube/client.js';
import { InvalidError } from '../kube/errors.js';
import { isRetriable, retryAfter } from '../kube/http/retry.js';
import { patchWithRetry } from '../kube/patch-with-retry.js';
import { identify } from '../verdict/judge.js';
import type { Workload } from '../verdict/types.js';
import { deletedEdit, type Edit } from './edit.js';
import { RESTARTED_AT } from './last-applied.js';
import type { Action, Run } from './run.js';
import { addressOf } from './workloads.js';

/** The UID keeps the patch from a workload that was made again meanwhile. */
function patchSpec(client: Client, workload: Workload, spec: object, fieldManager: string): Promise<Workload> {
  const body = { metadata: { uid: workload.metadata?.uid }, spec };
  return client.patch(addressOf(workload), { type: 'merge', body }, { fieldManager });
}

function accepted(run: Run, workload: Workload, action: Action): Edit {
  run.emit({ type: 'change', change: { action, ...identify(workload) } });
  return { type: 'accepted', workload, done: action };
}

function restartMarkOf({ spec }: Workload): string | undefined {
  return spec?.template?.metadata?.annotations?.[RESTARTED_AT];
}

/** The server tells its time only to the second, so random nanoseconds keep two restarts apart. */
function newRestartMark(now: number): string {
  return new Date(now).toISOString().replace('Z', `${randomInt(100_000, 1_000_000)}Z`);
}

/** After a write that may have been made: any new mark, ours or a later one, means that the pods are restarting. */
async function restartUnlessDone(client: Client, workload: Workload, mark: string, fieldManager: string) {
  const isSame = (live: Workload) => live.metadata?.uid === workload.metadata?.uid;
  const edit = (live: Workload) => {
    if (!isSame(live) || restartMarkOf(live) !== restartMarkOf(workload)) return undefined;
    const value = { ...live.spec?.template?.metadata?.annotations, [RESTARTED_AT]: mark };
    return [{ op: 'add' as const, path: '/spec/template/metadata/annotations', value }];
  };
  const result = await patchWithRetry(client, addressOf(workload), undefined, edit, { fieldManager });
  return result && isSame(result) ? result : undefined;
}

export async function restartWorkload(run: Run, workload: Workload, fieldManager: string): Promise<Edit> {
  if (workload.kind === 'Deployment' && workload.spec?.paused) {
    const name = reference(workload);
    throw new InvalidError(
      `${name} is paused, so it would not restart; first run: rollwright resume ${name} -n ${workload.metadata?.namespace}`,
    );
  }
  const { client } = run;
  const mark = newRestartMark(client.now());
  const spec = { template: { metadata: { annotations: { [RESTARTED_AT]: mark } } } };
  const result = await patchSpec(client.with({ retryTimeout: 0 }), workload, spec, fieldManager).catch(
    async (error) => {
      if (!isRetriable(error) || retryAfter(error) > run.limits.grace) throw error;
      await client.clock.sleep(retryAfter(error), client.signal);
      return restartUnlessDone(client, workload, mark, fieldManager);
    },
  );
  return result ? accepted(run, result, 'restarted') : deletedEdit(workload);
}

export async function setPaused(run: Run, workload: Workload, paused: boolean, fieldManager: string): Promise<Edit> {
  if (workload.kind === 'Deployment' && Boolean(workload.spec?.paused) === paused) {
    return { type: 'accepted', workload, done: paused ? 'is already paused' : 'is not paused' };
  }
  const result = await patchSpec(run.client, workload, { paused: paused || null }, fieldManager);
  return accepted(run, result, paused ? 'paused' : 'resumed');
}
