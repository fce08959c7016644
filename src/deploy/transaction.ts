import { InvalidError } from '../kube/errors.js';
import { type LeaseLock, LeaseLostError } from '../kube/lease.js';
import type { Address } from '../kube/resources.js';
import type { Journal } from '../release/journal/journal.js';
import { isRejection, rejectionCause } from '../rollout/edit.js';
import type { Run } from '../rollout/run.js';
import { isServerError, serverErrorCause, unknownVerdict, verdictOn } from '../rollout/server-errors.js';
import { overall } from '../verdict/outcome.js';
import { formatDuration } from '../verdict/time.js';
import type { Cause, Identified, Outcome, Verdict } from '../verdict/types.js';
import { Refusal } from './apply/refusal.js';
import { Applier, Overtaken } from './apply.js';
import { Halt, Judging } from './judging.js';
import { Ledger } from './ledger.js';
import { isNamespaceDeleted } from './lock.js';
import { leavePartitions } from './partitions.js';
import type { Dropped, Plan, Situation } from './plan/plan.js';
import { isFromOwnWebhook } from './plan/prerequisites.js';
import { leaveShared, prune } from './prune.js';
import { type Restoration, restore } from './restore.js';
import { type Pace, Stages } from './stages.js';
import { Temporaries } from './temporaries.js';

export interface Terms extends Pace {
  rollback: boolean;
  /** For the deploy, and once more for the restore. */
  timeout: number;
}

export interface Ending {
  /** Of the way forward. */
  outcome: Outcome;
  /** Where no verdict says why it ended. */
  reason?: string | undefined;
  verdicts: Verdict[];
  revision: number | null;
  /** Whether the cluster may differ from the restore point. */
  hasWritten: boolean;
  restoration?: Restoration;
  /** The release's own, which has taken the journal along. */
  deletedNamespace?: string;
  dropped: Dropped[];
}

function identified({ resource, namespace, name }: Address): Identified {
  return { kind: resource.kind, metadata: { namespace, name } };
}

function timedOut(verdict: Verdict, timeout: number): Verdict {
  const message = `not complete when --timeout (${formatDuration(timeout)}) ran out`;
  const cause: Cause = {
    code: 'ProgressDeadlineExceeded',
    message,
    hint: 'Fix what holds the pods up, or raise --timeout if they are only slow.',
    fatal: true,
  };
  return verdict.outcome === 'progressing'
    ? { ...verdict, outcome: 'failed', causes: [...verdict.causes, cause] }
    : verdict;
}

/** One deploy under its Lease: the journal, the way forward and, if that fails, the way back. */
export class Transaction {
  readonly #run: Run;
  readonly #steady: Run;
  readonly #ledger: Ledger;
  readonly #applier: Applier;
  readonly #temporaries: Temporaries;
  readonly #judging: Judging;
  readonly #stages: Stages;
  #dropped: Dropped[];

  /** An interrupt aborts the signal of `run`, and not that of `steady`. */
  constructor(
    run: Run,
    steady: Run,
    private readonly journal: Journal,
    private readonly tenure: LeaseLock,
    private readonly situation: Situation,
    private readonly plan: Plan,
    private readonly terms: Terms,
  ) {
    this.#dropped = plan.dropped;
    this.#run = { ...run, client: tenure.fence(run.client) };
    this.#steady = { ...steady, client: tenure.fence(steady.client) };
    this.#ledger = new Ledger(steady.client, journal, tenure.identity, plan, situation.past);
    this.#applier = new Applier(this.#steady, this.#ledger, situation.fieldManager);
    this.#temporaries = new Temporaries(this.#steady, this.#ledger);
    const parts = { run: this.#run, plan, applier: this.#applier, ledger: this.#ledger };
    this.#judging = new Judging({ ...parts, release: situation.release });
    this.#stages = new Stages({ ...parts, pace: terms, temporaries: this.#temporaries, judging: this.#judging });
  }

  async perform(): Promise<Ending> {
    for (const { preview } of this.plan.tasks) if (preview) this.#applier.prepare(preview);
    await this.#ledger.save();
    const forward = await this.#goForward().catch((error: unknown) => this.#explain(error));
    const hasWritten = this.#ledger.written.length > 0;
    const ending = { ...forward, hasWritten, dropped: this.#dropped };
    const closing = await this.#close(forward.outcome, hasWritten).catch((error: unknown) =>
      this.#explainUnclosed(error, forward.outcome, hasWritten),
    );
    const result = { ...ending, ...closing, revision: this.#ledger.revision };
    const { namespace } = this.situation.release;
    if (result.outcome === 'complete' || !(await isNamespaceDeleted(this.#steady.client, namespace))) return result;
    return { ...result, outcome: 'failed', deletedNamespace: namespace };
  }

  #explainUnclosed(error: unknown, outcome: Outcome, hasWritten: boolean): Partial<Ending> {
    // Whoever holds the release now goes on from the same restore point, so there is nothing for us to advise.
    if (error instanceof LeaseLostError) return { outcome: 'superseded', reason: `lost its Lease: ${error.message}` };
    if (!isServerError(error) && !(error instanceof InvalidError)) throw error;
    const problem = isServerError(error) ? serverErrorCause(error).message : error.message;
    if (outcome === 'failed' && this.terms.rollback && hasWritten)
      return { restoration: { remains: [problem], verdicts: [], isPending: true } };
    // The next deploy would take this one for unfinished, and go back too far if it failed.
    if (outcome === 'complete')
      return { outcome: 'unknown', reason: `the pods are complete, but the journal could not be closed: ${problem}` };
    this.#run.emit({ type: 'warning', message: `the journal could not be closed: ${problem}` });
    return {};
  }

  async #goForward(): Promise<Pick<Ending, 'outcome' | 'verdicts' | 'reason'>> {
    const { release, fieldManager } = this.situation;
    await this.#temporaries.remove();
    await this.#temporaries.awaitRemoval();
    await this.#stages.perform();
    this.#run.client.signal.throwIfAborted();
    await leaveShared(this.#steady, this.#ledger, this.plan, release);
    if (this.situation.prune) this.#dropped = await prune(this.#steady, this.#ledger, this.plan, release, fieldManager);
    this.#run.client.signal.throwIfAborted();
    return { outcome: 'complete', verdicts: this.#judging.verdicts };
  }

  #explain(error: unknown): Pick<Ending, 'outcome' | 'verdicts' | 'reason'> {
    const release = { kind: 'Release', metadata: this.situation.release };
    const reject = (object: Identified, message: string) =>
      this.#judging.record(verdictOn(object, 'failed', message, [rejectionCause(message)]));
    const { signal } = this.#run.client;
    if (signal.aborted && error === signal.reason)
      return { outcome: 'failed', reason: 'was interrupted', verdicts: this.#judging.verdicts };
    if (error instanceof LeaseLostError)
      return { outcome: 'superseded', reason: `lost its Lease: ${error.message}`, verdicts: this.#judging.verdicts };

    if (error instanceof Refusal) reject(identified(error.address), error.message);
    else if (error instanceof InvalidError || isFromOwnWebhook(error, this.situation.items))
      reject(release, error.message);
    else if (error instanceof Overtaken)
      this.#judging.record(verdictOn(identified(error.address), 'superseded', error.message));
    else if (isServerError(error)) this.#judging.record(unknownVerdict(release, error));
    else if (!(error instanceof Halt)) throw error;

    const { verdicts } = this.#judging;
    if (
      !verdicts.some(({ outcome }) => outcome === 'progressing') ||
      !['progressing', 'blocked'].includes(overall(verdicts))
    ) {
      return { outcome: overall(verdicts), verdicts };
    }
    return { outcome: 'failed', verdicts: verdicts.map((verdict) => timedOut(verdict, this.terms.timeout)) };
  }

  async #close(outcome: Outcome, hasWritten: boolean): Promise<Pick<Ending, 'restoration'>> {
    // With no word from the server there is no reason to go back, and the journal stays open for the next run.
    if (outcome === 'unknown') return {};
    const again = { ...this.#steady, endsAt: performance.now() + this.terms.timeout };
    let restoration: Restoration | undefined;
    await this.tenure.confirm();
    if (outcome === 'failed' && this.terms.rollback) {
      restoration = hasWritten ? await this.#restore(again) : undefined;
      await this.#ledger.setState(restoration?.isPending ? 'restoring' : 'restored').catch((error: unknown) => {
        // All is back, and the point that stays open leads to the same state.
        if (!isServerError(error)) throw error;
        again.emit({ type: 'warning', message: `the journal could not be closed: ${serverErrorCause(error).message}` });
      });
    } else {
      const temporaries = new Temporaries(again, this.#ledger);
      await temporaries.remove();
      await temporaries.awaitRemoval();
      if (outcome !== 'complete') await leavePartitions(again, this.plan, this.#applier);
      await this.#ledger.setState(
        outcome === 'failed' || outcome === 'blocked' || outcome === 'superseded' ? outcome : 'complete',
      );
    }
    await this.journal.sweep().catch(() => {});
    return restoration ? { restoration } : {};
  }

  async #restore(run: Run): Promise<Restoration> {
    run.emit({ type: 'note', message: `restoring release/${this.situation.release.name}` });
    // The journal has all that the restore needs already, so a server that refuses this must not prevent it.
    await this.#ledger.setState('restoring').catch((error: unknown) => {
      if (!isRejection(error)) throw error;
    });
    return restore(run, this.#ledger.written, {
      release: this.situation.release,
      failed: true,
      how: 'wait',
      intended: this.#ledger.intended,
    });
  }
}
