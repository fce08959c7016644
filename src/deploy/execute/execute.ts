import { allDone } from '../../base/all-done.js';
import { InvalidError } from '../../kube/errors.js';
import { keyOf } from '../../kube/identity.js';
import type { LeaseLock } from '../../kube/lease.js';
import { LeaseLostError } from '../../kube/lease.js';
import type { Run } from '../../rollout/run.js';
import { isServerError } from '../../rollout/server-errors.js';
import { AbortRequest } from '../lock.js';
import type { Plan } from '../plan/types.js';
import { next } from '../step/next.js';
import { afterWrites } from '../step/progress.js';
import { NO_ANSWERS } from '../step/reads.js';
import { fail } from '../step/stop.js';
import type { Decision, Failure, Progress, Settings, State, StoredProgress, Write } from '../step/types.js';
import { observe } from './observe.js';
import { executeWrite } from './write.js';

export interface Execution {
  plan: Plan & Settings;
  /** Puts the progress in the journal. */
  store?: ((stored: StoredProgress) => Promise<void>) | undefined;
  lease?: LeaseLock | undefined;
  /** Ends the reads and waits of the way forward, but no write: one that is cut off may still land after the restore. */
  interrupt?: AbortSignal | undefined;
}

function interruptionBy({ reason }: AbortSignal): Failure {
  return reason instanceof AbortRequest ? { type: 'aborted', by: reason.by } : { type: 'interrupted' };
}

function failureOf(error: unknown, interrupt: AbortSignal | undefined): Failure {
  if (interrupt?.aborted && error === interrupt.reason) return interruptionBy(interrupt);
  if (error instanceof LeaseLostError) return { type: 'lease-lost', message: error.message };
  if (error instanceof InvalidError) return { type: 'invalid', message: error.message };
  if (isServerError(error)) return { type: 'server', error };
  throw error;
}

/** The loop of a deploy and of a restore: ask `next`, store the progress, carry out the action. It decides nothing. */
export async function execute(given: Run, start: Progress, execution: Execution): Promise<Progress> {
  const { plan, store, lease, interrupt } = execution;
  const client = lease?.fence(given.client) ?? given.client;
  let progress = start;
  let answers = NO_ANSWERS;
  const state = (): State => {
    const moment = {
      now: client.now(),
      elapsed: client.clock.monotonic(),
      interruption: interrupt?.aborted ? interruptionBy(interrupt) : undefined,
    };
    return { plan, progress, seen: { ...answers, ...moment } };
  };
  const accept = ({ progress: decided, events = [] }: Decision) => {
    if (decided.stages[0] !== progress.stages[0]) answers = NO_ANSWERS;
    progress = decided;
    for (const event of events) given.emit(event);
  };

  async function write(run: Run, writes: readonly Write[]): Promise<void> {
    const options = { fieldManager: plan.options.fieldManager, dryRun: plan.mode === 'dry-run' };
    const send = async (write: Write) => {
      const result = await executeWrite(
        run,
        write,
        progress.attempts.get(keyOf(write.address))?.conflicts ?? 0,
        options,
      );
      if (result.status === 'done' && write.event) run.emit(write.event);
      return { write, result };
    };
    const results = await allDone(writes.map(send));
    [progress, answers] = [afterWrites(progress, results), NO_ANSWERS];
    for (const { result } of results) if (result.status === 'error') throw result.error;
  }

  let stored = start.stored;
  for (let [stage] = progress.stages; stage; [stage] = progress.stages) {
    try {
      const decision = next(stage, state());
      if (decision.progress.stored !== stored) {
        stored = decision.progress.stored;
        await store?.(stored);
      }
      accept(decision);
      const run = { ...given, client, deadline: progress.deadline };
      const interruptible =
        interrupt && !progress.result ? { ...run, client: client.with({ signal: interrupt }) } : run;
      if (decision.action?.type === 'write') await write(run, decision.action.writes);
      else if (decision.action) answers = await observe(interruptible, decision.action, answers, execution);
    } catch (error) {
      stored = progress.stored;
      accept(fail(state(), failureOf(error, interrupt)));
    }
  }
  return progress;
}
