import { InvalidError } from '../kube/errors.js';
import { identify } from '../verdict/judge.js';
import type { Workload } from '../verdict/types.js';
import { reference } from '../verdict/wording.js';
import type { Edit } from './edit.js';
import { RESTARTED_AT } from './last-applied.js';
import { addressOf } from './observer.js';
import type { Action, Run } from './run.js';

/** A merge patch with fixed values can be sent twice, and the UID keeps it from a workload made again meanwhile. */
async function change(run: Run, workload: Workload, action: Action, spec: object, fieldManager: string): Promise<Edit> {
  const body = { metadata: { uid: workload.metadata?.uid }, spec };
  const result = await run.client.patch<Workload>(addressOf(workload), { type: 'merge', body }, { fieldManager });
  run.emit({ type: 'change', change: { action, ...identify(workload) } });
  return { type: 'accepted', workload: result, done: action };
}

export async function restartWorkload(run: Run, workload: Workload, fieldManager: string): Promise<Edit> {
  if (workload.kind === 'Deployment' && workload.spec?.paused) {
    const name = reference(workload);
    throw new InvalidError(
      `${name} is paused, so it would not restart; first run: rollwright resume ${name} -n ${workload.metadata?.namespace}`,
    );
  }
  // With whole seconds, a second restart within the same one would change nothing.
  const last = Date.parse(workload.spec?.template?.metadata?.annotations?.[RESTARTED_AT] ?? '');
  const now = Math.floor(run.client.now());
  const annotations = { [RESTARTED_AT]: new Date(now === last ? now + 1 : now).toISOString() };
  return change(run, workload, 'restarted', { template: { metadata: { annotations } } }, fieldManager);
}

export async function setPaused(run: Run, workload: Workload, paused: boolean, fieldManager: string): Promise<Edit> {
  if (workload.kind === 'Deployment' && Boolean(workload.spec?.paused) === paused) {
    return { type: 'accepted', workload, done: paused ? 'is already paused' : 'is not paused' };
  }
  return change(run, workload, paused ? 'paused' : 'resumed', { paused: paused || null }, fieldManager);
}
