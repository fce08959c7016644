import { formatDuration, formatTimestamp, SECOND } from '../../base/duration.js';
import { keyOf, nameOf } from '../../kube/identity.js';
import type { CanaryStep } from '../../locks/steering.js';
import { changesTemplate } from '../../release/content.js';
import { note } from '../../rollout/run.js';
import type { Plan, Stage, StageOf } from '../plan/types.js';
import { checkIntervalOf } from '../step/check.js';
import { finishStage } from '../step/progress.js';
import { toRead } from '../step/reads.js';
import { endWith } from '../step/stop.js';
import type { Action, Decision, Progress, State } from '../step/types.js';
import { stepText } from './parse-steps.js';

/** How soon a hold notices `promote`, `pause` and `abort`. Each round reads its pods afresh. */
const ROUND = 2 * SECOND;

function amountOf({ options: { steps } }: Plan, index: number): string {
  return steps
    .slice(index, index + 1)
    .map(stepText)
    .join();
}

export function stepName(plan: Plan, index: number): string {
  return `step ${index + 1} of ${plan.options.steps.length} (${amountOf(plan, index)})`;
}

/** Tells other terminals where the deploy is, and finds what they have asked. */
export function showingStep(
  plan: Plan,
  progress: Progress,
  index: number,
  state: CanaryStep['state'],
  until?: number,
): Action {
  const checks = [...progress.checks.values()].map(({ name, result, message }) => ({ name, result, message }));
  const holdUntil = state === 'holding' && until ? formatTimestamp(until) : null;
  return {
    type: 'show-step',
    step: {
      step: index + 1,
      steps: plan.options.steps.length,
      amount: amountOf(plan, index),
      state,
      holdUntil,
      checks,
    },
  };
}

export function nextInShowStep({ index, state }: StageOf<'show-step'>, { plan, progress }: State): Decision {
  const action: Action =
    index === undefined ? { type: 'show-step', step: null } : showingStep(plan, progress, index, state ?? 'checking');
  return { progress: finishStage(progress), action };
}

function beginHold(stage: StageOf<'hold'>, { plan, progress, seen }: State): Decision {
  const { hold } = plan.options;
  const { name, namespace } = plan.release;
  const until = hold === 'manual' ? Number.POSITIVE_INFINITY : seen.now + hold;
  const doing =
    hold === 'manual'
      ? `waiting for: rollwright promote release/${name} -n ${namespace}`
      : `holding for ${formatDuration(hold)}`;
  return {
    progress: finishStage(progress, { ...stage, round: { until, checkAt: seen.now, isPaused: false } }),
    events: hold === 0 ? [] : [note(`${stepName(plan, stage.index)}: ${doing}`)],
  };
}

/** One round after another, each with the checks that are due. It ends with all the checks, unless it is paused. */
export function nextInHold(stage: StageOf<'hold'>, state: State): Decision {
  const { plan, progress, seen } = state;
  const { index, addresses, owners, round } = stage;
  if (!round) return beginHold(stage, state);
  const shown = round.isPaused ? 'paused' : plan.options.hold === 'manual' ? 'manual' : 'holding';
  if (!seen.steering)
    return { progress, action: showingStep(plan, progress, index, round.hasPassed ? 'checking' : shown, round.until) };
  if (round.hasPassed && !seen.steering.isPaused) return { progress: finishStage(progress) };
  const read = toRead(seen, owners);
  if (read) return { progress, action: read };
  // A route knows the old pods by their template's hash, so it would soon lead nowhere.
  const moved = owners.filter((address) =>
    changesTemplate(progress.known.get(keyOf(address)), seen.objects.get(keyOf(address))),
  );
  if (moved.length > 0)
    return endWith(state, 'superseded', {
      type: 'changed-by-hand',
      changes: moved.map((address) => `${nameOf(address)} got another pod template`),
    });

  const { isPaused, promotion } = seen.steering;
  const isPromoted = promotion !== undefined && (promotion.step === index + 1 || promotion.full);
  const events =
    isPaused === round.isPaused ? [] : [note(`${stepName(plan, index)}: ${isPaused ? 'paused' : 'resumed'}`)];
  if (!isPaused && (isPromoted || seen.now >= round.until)) {
    const gate: Stage[] = [
      { type: 'show-step', index, state: 'checking' },
      { type: 'check', addresses, isFinal: false, round: 1, step: index },
      { type: 'judge', addresses },
      // The checks can take minutes, in which someone may pause.
      { ...stage, round: { ...round, isPaused, hasPassed: true } },
    ];
    return { progress: finishStage(progress, ...(plan.options.checks.length > 0 ? gate : [])), events };
  }
  const isCheckDue = seen.now >= round.checkAt;
  const checkAt = isCheckDue ? seen.now + checkIntervalOf(plan) : round.checkAt;
  const holdUntil = Math.min(seen.now + ROUND, checkAt, isPaused ? Number.POSITIVE_INFINITY : round.until);
  return {
    progress: finishStage(
      progress,
      ...(isCheckDue ? [{ type: 'check', addresses, isFinal: false, isInHold: true, round: 1 } as const] : []),
      { type: 'judge', addresses, holdUntil },
      { ...stage, round: { until: round.until, checkAt, isPaused } },
    ),
    events,
  };
}
