import { withEntries } from '../../base/collections.js';
import { SECOND } from '../../base/duration.js';
import { keyOf } from '../../kube/identity.js';
import type { Address } from '../../kube/resources.js';
import { ownerOfCanary } from '../../release/canary.js';
import { note } from '../../rollout/run.js';
import { verdictOn } from '../../rollout/server-errors.js';
import { asWorkload, templateOf } from '../../rollout/workloads.js';
import { PROGRESS_DEADLINE } from '../../verdict/limits.js';
import { sameTemplate } from '../../verdict/revisions.js';
import type { Verdict, Workload } from '../../verdict/types.js';
import type { Check } from '../checks/check.js';
import type { CheckOutcome, FailedCheck } from '../checks/run.js';
import { workloadsOf } from '../plan/stages.js';
import type { Plan, Stage, StageOf } from '../plan/types.js';
import { finishStage, verdictKey, withVerdicts } from './progress.js';
import { stop } from './stop.js';
import type { CheckRecord, Decision, State } from './types.js';

const MOST_ROUNDS = 3;

/** At the end a check is about the workloads that changed, unless it would then pass without anyone having been asked. */
function workloadsFor(check: Check, { addresses, isFinal }: StageOf<'check'>, { plan, progress }: State): Workload[] {
  const rolled = progress.stored.entries.filter(
    ({ before, after }) => !sameTemplate(templateOf(before), templateOf(after)),
  );
  const changedKeys = new Set(rolled.map(({ address }) => keyOf(address)));
  const known = (some: readonly Address[]) =>
    some.flatMap((address) => asWorkload(progress.known.get(keyOf(address))) ?? []);
  const changed = known(addresses.filter((address) => changedKeys.has(keyOf(address))));
  const all = workloadsOf(plan.objects);
  return isFinal && changed.some((workload) => check.appliesTo?.(workload, all) ?? true) ? changed : known(addresses);
}

function verdictFor({ plan, progress }: State, { cause }: FailedCheck, blamed: Workload | undefined): Verdict {
  const owner = blamed && ownerOfCanary(blamed);
  const blank = verdictOn(blamed ?? { kind: 'Release', metadata: plan.release }, 'failed', cause.message);
  const named = { ...blank, name: owner ?? blank.name };
  return { ...(progress.verdicts.get(verdictKey(named)) ?? named), outcome: 'failed', causes: [cause] };
}

const CHECK_INTERVAL = 10 * SECOND;

export function checkIntervalOf({ options }: Plan): number {
  return options.checkInterval ?? CHECK_INTERVAL;
}

function recordAfter(last: CheckRecord | undefined, { check, failure }: CheckOutcome, elapsed: number): CheckRecord {
  const { name } = check;
  if (!failure) return { name, result: 'passed', message: `the check ${name} passed`, failures: 0 };
  const message = check.runsCommand ? `the check ${name} failed` : failure.cause.message;
  if (!failure.isInconclusive) return { name, result: 'failed', message, failures: (last?.failures ?? 0) + 1 };
  return {
    name,
    result: 'inconclusive',
    message,
    failures: last?.failures ?? 0,
    inconclusiveSince: last?.inconclusiveSince ?? elapsed,
  };
}

/** One bad result is enough only at a gate, and only of a check without noise. */
function decides(
  { check, failure }: CheckOutcome,
  record: CheckRecord | undefined,
  { isInHold }: StageOf<'check'>,
  { plan, progress, seen }: State,
): boolean {
  if (!failure || !record) return false;
  if (record.inconclusiveSince === undefined)
    return record.failures >= (isInHold || check.isNoisy ? 2 : 1) || seen.elapsed >= progress.deadline;
  return (
    seen.elapsed >=
    Math.min(record.inconclusiveSince + (plan.limits.progressDeadline ?? PROGRESS_DEADLINE), progress.deadline)
  );
}

/** A gate opens only on results that pass, so it stays shut until the next ones. */
function untilNextResults(stage: StageOf<'check'>, { plan, seen }: State): Stage[] {
  const { addresses, isFinal, step } = stage;
  const milliseconds = checkIntervalOf(plan);
  const waiting: Stage = isFinal
    ? { type: 'sleep', milliseconds }
    : { type: 'judge', addresses, holdUntil: seen.now + milliseconds };
  return [
    ...(step === undefined ? [] : [{ type: 'show-step', index: step, state: 'checking' } as const]),
    waiting,
    { ...stage },
  ];
}

export function nextInCheck(stage: StageOf<'check'>, state: State): Decision {
  const { plan, progress, seen } = state;
  const due = plan.options.checks.filter(({ runsInHold }) => runsInHold || !stage.isInHold);
  const checks = due.map((check) => ({ check, workloads: workloadsFor(check, stage, state) }));
  if (checks.length > 0 && !seen.checks)
    return { progress, action: { type: 'check', checks, isGate: !stage.isInHold } };
  const outcomes = seen.checks ?? [];
  const records = withEntries(
    progress.checks,
    outcomes.map((one) => [one.check, recordAfter(progress.checks.get(one.check), one, seen.elapsed)]),
  );
  const failure = outcomes.find((one) => decides(one, records.get(one.check), stage, state))?.failure;
  if (!failure) {
    const open = outcomes.flatMap((one) => one.failure ?? []);
    const isNews = ({ check }: CheckOutcome) => records.get(check)?.message !== progress.checks.get(check)?.message;
    return {
      progress: finishStage(
        { ...progress, checks: records },
        ...(open.length > 0 && !stage.isInHold ? untilNextResults(stage, state) : []),
      ),
      events: outcomes
        .filter((one) => one.failure && isNews(one))
        .map((one) => note(`${one.failure?.cause.message}; it will be tried again`)),
    };
  }
  // A check says nothing about our release where someone has replaced it meanwhile, or the pods that were asked.
  const asked = [...new Set(checks.flatMap(({ workloads }) => workloads))];
  const targets = asked.map((workload) => ({ workload, standsFor: ownerOfCanary(workload) }));
  if (!seen.tracks) return { progress, action: { type: 'judge', targets, options: { watch: false, quiet: true } } };
  const excuses = seen.tracks
    .flatMap(({ report }) => report ?? [])
    .filter(({ outcome }) => outcome === 'superseded' || outcome === 'unknown');
  if (excuses.length > 0) return stop({ ...state, progress: withVerdicts(progress, excuses) });
  if (failure.podsChanged && !failure.isInconclusive && stage.round < MOST_ROUNDS) {
    return {
      progress: finishStage(
        progress,
        { type: 'judge', addresses: stage.addresses },
        { ...stage, round: stage.round + 1 },
      ),
      events: [note('pods came or went during the check, so it is run again')],
    };
  }
  const verdict = verdictFor(state, failure, failure.workload ?? checks.at(-1)?.workloads[0]);
  const { events = [], ...decision } = stop({ ...state, progress: withVerdicts(progress, [verdict]) });
  return { ...decision, events: [{ type: 'workload', workload: verdict }, ...events] };
}
