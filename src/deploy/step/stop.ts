// How the way forward ends, and what follows: a restore, or only the clean-up.

import { formatDuration } from '../../base/duration.js';
import type { ApiError } from '../../kube/errors.js';
import { identityOf, sameAddress } from '../../kube/identity.js';
import type { Address } from '../../kube/resources.js';
import { rejectionCause, unknownVerdict, verdictOn } from '../../rollout/server-errors.js';
import { isJobType } from '../../rollout/workloads.js';
import { overall } from '../../verdict/outcome.js';
import type { Cause, Outcome, Verdict } from '../../verdict/types.js';
import { Refusal } from '../apply/refusal.js';
import { isFromOwnWebhook } from '../plan/prerequisites.js';
import type { Stage } from '../plan/types.js';
import { finishStage, verdictKey, withStored, withVerdicts } from './progress.js';
import type { Decision, Failure, Progress, RestoreProgress, State, StoredProgress } from './types.js';

export function verdictAt(
  { resource, namespace, name }: Address,
  outcome: Outcome,
  message: string,
  causes: Cause[] = [],
): Verdict {
  return verdictOn({ kind: resource.kind, metadata: { namespace, name } }, outcome, message, causes);
}

export function rejectedVerdict(address: Address, message: string): Verdict {
  return verdictAt(address, 'failed', message, [rejectionCause(message)]);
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

/** The hooks whose delete policy applies to how they have ended, where no restore takes them away. */
function spentHooks({ plan, progress }: Pick<State, 'plan' | 'progress'>): Address[] {
  return plan.objects.flatMap(({ file: { address, timing } }) => {
    if (timing.deleteOn.length === 0 || !progress.stored.entries.some((entry) => sameAddress(entry.address, address)))
      return [];
    const outcome = isJobType(address.resource)
      ? progress.verdicts.get(verdictKey(identityOf(address)))?.outcome
      : 'complete';
    return timing.deleteOn.some((end) => outcome === (end === 'failed' ? 'failed' : 'complete')) ? [address] : [];
  });
}

/** Sets the result, and puts the stages that it calls for in place of the rest. */
export function endWith({ plan, progress, seen }: State, outcome: Outcome, reason?: Failure): Decision {
  const ended = {
    ...progress,
    result: { outcome, reason },
    attempts: new Map(),
    deadline: seen.elapsed + plan.timeout,
  };
  const then = (...stages: Stage[]): Progress => ({ ...ended, stages: [...stages, { type: 'check-namespace' }] });
  // With no word from the server there is no reason to go back, and the journal stays open for the next run.
  if (outcome === 'unknown' || reason?.type === 'lease-lost') return { progress: then() };
  if (outcome === 'failed' && plan.options.rollback) {
    if (progress.stored.entries.length === 0) return { progress: then({ type: 'confirm-lease' }, { type: 'close' }) };
    return { progress: then({ type: 'confirm-lease' }, { type: 'begin-restore' }, { type: 'close' }) };
  }
  const ending: Stage[] =
    outcome === 'complete'
      ? [{ type: 'write-helm-record' }]
      : [
          { type: 'release-partitions' },
          { type: 'delete', purpose: 'hook', addresses: spentHooks({ plan, progress }) },
        ];
  return {
    progress: then({ type: 'confirm-lease' }, { type: 'remove-canaries' }, { type: 'await-deletion' }, ...ending, {
      type: 'close',
    }),
  };
}

/** Ends the way forward for what the verdicts say. One that is still `progressing` has run out of time. */
export function stop(state: State): Decision {
  const verdicts = [...state.progress.verdicts.values()];
  const outcome = overall(verdicts);
  const isLate = verdicts.some((one) => one.outcome === 'progressing') && ['progressing', 'blocked'].includes(outcome);
  if (!isLate) return endWith(state, outcome);
  const progress = withVerdicts(
    state.progress,
    verdicts.map((verdict) => timedOut(verdict, state.plan.timeout)),
  );
  return endWith({ ...state, progress }, 'failed');
}

/** What follows when an action could not be carried out. */
export function fail(state: State, failure: Failure): Decision {
  const { plan, progress } = state;
  if (progress.result) {
    const stages: Stage[] = progress.failure ? [] : [{ type: 'check-namespace' }];
    return {
      progress: { ...progress, stages, failure: progress.failure ?? { failure, stage: progress.stages[0]?.type } },
    };
  }
  const release = { kind: 'Release', metadata: plan.release };
  const stopFor = (verdict: Verdict) => stop({ ...state, progress: withVerdicts(progress, [verdict]) });
  const rejected = (message: string) => stopFor(verdictOn(release, 'failed', message, [rejectionCause(message)]));
  switch (failure.type) {
    case 'interrupted':
      return endWith(state, 'failed', failure);
    case 'aborted': {
      const message = `aborted by ${failure.by}`;
      const cause: Cause = {
        code: 'Aborted',
        message,
        hint: 'Ask whoever stopped it before you deploy again.',
        fatal: true,
      };
      return endWith(
        { ...state, progress: withVerdicts(progress, [verdictOn(release, 'failed', message, [cause])]) },
        'failed',
        failure,
      );
    }
    case 'changed-by-hand':
    case 'lease-lost':
      return endWith(state, 'superseded', failure);
    case 'invalid':
      return rejected(failure.message);
    case 'server': {
      const isOurFault = isFromOwnWebhook(
        failure.error,
        plan.objects.map(({ file }) => file),
      );
      return isOurFault ? rejected(failure.error.message) : stopFor(unknownVerdict(release, failure.error));
    }
  }
}

export function stopForError(state: State, error: Refusal | ApiError): Decision {
  if (!(error instanceof Refusal)) return fail(state, { type: 'server', error });
  return stop({ ...state, progress: withVerdicts(state.progress, [rejectedVerdict(error.address, error.message)]) });
}

/** Whether running the restore again could bring more back. A StatefulSet on its way may yet need a stuck pod deleted. */
export function isRestorePending({ problems, verdicts }: RestoreProgress): boolean {
  return (
    problems.some(({ isPending }) => isPending) ||
    verdicts.some(({ outcome }) => outcome === 'unknown' || outcome === 'progressing')
  );
}

/** Gives the journal its last word. */
export function nextInClose({ plan, progress }: State): Decision {
  const { result, restore, stored } = progress;
  const close = (change: Partial<StoredProgress>) => ({ progress: finishStage(withStored(progress, change)) });
  if (restore && isRestorePending(restore)) return close({});
  if (restore || (result?.outcome === 'failed' && plan.options.rollback))
    return close({ state: 'restored', exposedPods: undefined, serving: undefined });
  if (result?.outcome === 'failed' || result?.outcome === 'blocked' || result?.outcome === 'superseded')
    return close({ state: result.outcome });
  return close({ state: 'complete', entries: stored.entries.filter(({ temporary }) => !temporary), unsent: new Map() });
}
